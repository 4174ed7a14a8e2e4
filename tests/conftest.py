"""Fetches the pinned CLIs, then leaves the network for good, so that no test can reach a real vendor."""

import os
import signal
import sys
from functools import cache

import pytest
from hypothesis import settings

from researchkit.config.vendors import vendors
from researchkit.drill import pinned
from researchkit.drill.world import world
from researchkit.process import network, sandbox
from tests import tools
from tests.model.server import StrictServer
from tests.rig import FIVE, OLDEST, THREE, Rig

pytest.register_assert_rewrite("tests.engine.chaos")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
node_version = cache(pinned.node_version)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also the other CLIs, their oldest releases, and Ollama")


def pytest_configure(config):
    # Under nohup or in the background these are ignored, and every command that a test starts would inherit that.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):  # a worker inherits the namespace
        return
    if "not real" not in config.option.markexpr:
        is_wide = config.getoption("all")
        for name, version in [*((name, None) for name in usable_clis(is_wide)), *(OLDEST if is_wide else ())]:
            pinned.fetch(name, version)
        tools.fetch_validators()
        if is_wide:
            tools.fetch_model()
            tools.fetch_githubs_schemas()
    if not network.leave() and os.environ.get("CI") and sys.platform == "linux":
        raise pytest.UsageError("CI needs network namespaces, to keep the CLIs on loopback.")


def pytest_xdist_auto_num_workers():
    """One more than there are cores, because many tests spend part of their time waiting for a retry or a signal."""
    return (os.cpu_count() or 1) + 1


def is_wide(item):
    """Whether only `--all` runs it: it is marked so, or it is a real CLI's row beyond those that run by default.

    Those are claude's and codex's. gemini starts slowly, so its rows run only where they are marked `with_gemini`.
    """
    if item.get_closest_marker("wide"):
        return True
    usual = THREE if item.get_closest_marker("with_gemini") else ["claude", "codex"]
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return is_real(item) and any(
        isinstance(value, str) and value in vendors() and value not in usual for value in values
    )


def is_real(item):
    return item.get_closest_marker("real") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    wide = [item for item in items if is_wide(item)]
    for item in wide:
        item.add_marker("wide")
    if not config.getoption("all"):
        config.hook.pytest_deselected(items=wide)
        items[:] = [item for item in items if not is_wide(item)]


def unavailable(reason):
    """For a program that is not installed. `.ci/run` installs them all, so there nothing may be skipped."""
    (pytest.fail if os.environ.get("TESTS_SKIP_NOTHING") else pytest.skip)(reason)


def usable_clis(is_wide):
    return [name for name in (vendors() if is_wide else THREE) if node_version() >= vendors()[name].node]


@cache
def programs(*names):
    return pinned.with_tools({name: pinned.fetch(name) for name in names})


@pytest.fixture
def clis(request):
    return programs(*(usable_clis(is_wide(request.node)) if is_real(request.node) else ()))


@pytest.fixture
def rig(request, clis, tmp_path_factory):
    """A throwaway home and project. A test marked `real` has the vendors' CLIs, and one marked `fake` has fakes."""
    with world(clis, model=StrictServer) as stage:
        stage.env["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "cache")
        made = Rig(stage)
        if request.node.get_closest_marker("fake"):
            made.fake_clis()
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
