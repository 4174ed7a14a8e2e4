import shlex

import pytest

from researchkit.drill.world import put
from tests.review.panel import INJECTION, Panel, by_the_diff
from tests.rig import FAKED_COMMAND


@pytest.fixture
def panel(rig):
    """Two seats of a fake claude, whose models are `one` and `two`."""
    rig.fake_clis(others=[])
    return Panel(rig, "claude:one,claude:two")


@pytest.fixture
def vendors(rig):
    """The default three, for a test marked `real` or `fake`."""
    return Panel(rig, "claude,codex,gemini")


@pytest.fixture
def hooked(panel):
    """The hooks find researchkit on the PATH. Its finders object while the query is unsafe."""
    put(panel.rig.root / "bin/researchkit", f'#!/bin/sh\nexec {shlex.join(map(str, FAKED_COMMAND))} "$@"\n').chmod(
        0o755
    )
    put(panel.rig.home / ".config/researchkit/presets/one.toml", 'members = ["claude:one"]')
    panel.rig.configure('sandbox = "off"\npreset = "one"')
    panel.script(lambda request: [INJECTION] if '+    return db.execute("SELECT' in request.text else [])
    panel.rig.git("init", "--bare", panel.rig.root / "remote.git")
    panel.rig.git("remote", "add", "origin", panel.rig.root / "remote.git")
    return panel


@pytest.fixture
def pushing(hooked):
    hooked.rig.git("push", "origin", "main")
    hooked.rig.run("install", "--git-hook")
    hooked.script(by_the_diff)
    return hooked
