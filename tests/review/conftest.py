import pytest

from tests.review.panel import RELAY, Panel


@pytest.fixture
def panel(rig):
    """Two seats of a stand-in for claude, whose models are `one` and `two`."""
    rig.stub("claude", RELAY)
    rig.configure('sandbox = "off"')
    return Panel(rig, "claude:one,claude:two")


@pytest.fixture
def vendors(rig):
    """The real CLIs, for a test marked `real`."""
    return Panel(rig, "claude,codex,gemini")
