"""Fetches the pinned CLIs, then leaves the network for good, so that no test can reach a real vendor."""

import os
import signal
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from researchkit.config.vendors import vendors
from researchkit.process import network, sandbox
from researchkit.rehearsal.world import world
from researchkit.setup import pinned
from tests import tools
from tests.rig import FIVE, OLDEST, Rig

pytest.register_assert_rewrite("tests.engine.chaos")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
node_version = cache(pinned.node_version)


def pytest_configure(config):
    # Under nohup or in the background these are ignored, and every command that a test starts would inherit that.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):  # a worker inherits the namespace
        return
    if "not real" not in config.option.markexpr:
        wanted = [(name, row.pinned) for name, row in vendors().items() if node_version() >= row.node]
        for name, version in [*wanted, *OLDEST]:
            pinned.fetch(name, version)
        tools.fetch()
    if not network.leave() and os.environ.get("CI") and sys.platform == "linux":
        raise pytest.UsageError("CI needs network namespaces, to keep the CLIs on loopback.")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, because many tests spend part of their time waiting for a retry or a signal."""
    return (os.cpu_count() or 1) + 1


def unavailable(reason):
    """For a program that the README does not ask for. `.ci/run` installs those, and runs what was skipped."""
    (pytest.fail if os.environ.get("TESTS_SKIP_NOTHING") else pytest.skip)(reason)


def pytest_terminal_summary(terminalreporter):
    if path := os.environ.get("TESTS_SKIPPED_FILE"):
        skipped = terminalreporter.stats.get("skipped", [])
        Path(path).write_text("".join(f"{report.nodeid}\n" for report in skipped))


@cache
def programs(real):
    usable = [name for name, row in vendors().items() if real and node_version() >= row.node]
    return pinned.with_tools({name: pinned.fetch(name) for name in usable})


@pytest.fixture
def clis():
    return programs(True)


@pytest.fixture
def rig(request, tmp_path_factory):
    """A throwaway home and project. The vendor CLIs are on its PATH only in a test marked `real`."""
    with world(programs(request.node.get_closest_marker("real") is not None)) as stage:
        stage.env["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "cache")
        made = Rig(stage)
        yield made
        made.close()
        assert not stage.server.refusals, "a real API would have refused a request"


def pytest_generate_tests(metafunc):
    """A test that takes a `vendor` runs on the five of the preset `all`, or if it is marked so, on every harness."""
    is_chosen = any("vendor" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "vendor" in metafunc.fixturenames and not is_chosen:
        on_all = metafunc.definition.get_closest_marker("every_harness")
        metafunc.parametrize("vendor", list(vendors()) if on_all else FIVE, indirect=True)


def require_node(version):
    if node_version() < version:
        unavailable(f"it needs Node {version}")


@pytest.fixture
def vendor(request):
    require_node(vendors()[request.param].node)
    return request.param


@pytest.fixture
def os_layer():
    if problem := sandbox.probe().problem:
        unavailable(problem)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """For tests that call the package in this process."""
    for name in [name for name in os.environ if name.startswith(("RESEARCHKIT_", "CLAUDE", "CODEX", "GEMINI", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home/.config"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def project(tmp_path, home, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"
