"""The vendor CLIs at the versions that the demo and the tests use, fetched into the cache folder."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import cache_dir
from researchkit.config.vendors import Vendor, vendors
from researchkit.drill.world import world
from researchkit.errors import Kind, ResearchKitError
from researchkit.process import programs
from researchkit.sessions import locks
from researchkit.text.wording import one_line

_VERSION_MANAGERS = ("mise", "asdf", "volta", "nodenv")


def node_version() -> int:
    """The major version on the PATH, or 0."""
    found = re.match(r"v(\d+)", programs.capture(["node", "--version"]).text)
    return int(found[1]) if found else 0


def fetch(name: str, version: str | None = None, say: Callable[[str], None] = print) -> Path:
    vendor = vendors()[name]
    version = version or vendor.pinned
    folder = cache_dir() / "pinned" / f"{name}-{version}"
    program = folder / "node_modules" / ".bin" / name
    completion_mark = folder / "complete"
    with locks.holding(private.make_dir(folder) / "lock"):
        if completion_mark.exists() and program.exists():
            return program
        _require_node_and_npm(vendor)
        package = f"{vendor.package}@{version}"
        say(f"Fetching {package} into {folder}")
        result = _npm_install(vendor.package, version, folder)
        if result.code or not program.exists():
            reason = one_line(result.stderr.decode(errors="replace"), 300)
            hint = f"Check the network, or install it with `{vendor.install}`."
            raise ResearchKitError(f"npm could not fetch {name}: {reason}", hint, kind=Kind.NETWORK, exit_code=1)
        completion_mark.touch()
    return program


def _require_node_and_npm(vendor: Vendor) -> None:
    if node_version() < vendor.node or not programs.find("npm"):
        message = f"{vendor.name} needs Node {vendor.node} or later."
        hint = "Install Node with npm, then try again."
        raise ResearchKitError(message, hint, kind=Kind.NOT_INSTALLED, exit_code=1)


def _npm_install(package: str, version: str, folder: Path) -> programs.Captured:
    """Install scripts write into the home folder and try the CLI, so they run apart: offline, in a throwaway one.

    Only the CLI's own script is run. Those of its dependencies build a terminal for a shell, which no member has.
    """
    npm = str(programs.find("npm"))
    quietly = ["--prefix", str(folder), "--no-audit", "--no-fund"]
    install = [npm, "install", "--ignore-scripts", *quietly, f"{package}@{version}"]
    fetched = programs.capture(install, cwd=folder, timeout=900)
    if fetched.code:
        return fetched
    node = with_tools({})["node"]
    env = {"HOME": str(private.make_dir(folder / "home")), "PATH": f"{node.parent}{os.pathsep}{os.defpath}"}
    real_npm = node.with_name("npm") if node.with_name("npm").exists() else npm  # a shim would need the real home
    argv = [*programs.helper("researchkit.drill.offline"), str(real_npm), "rebuild", "--offline", *quietly, package]
    return programs.capture(argv, cwd=folder, env=env, timeout=300)


def for_another_home(name: str, program: Path, say: Callable[[str], None]) -> Path:
    """The installed CLI, as a throwaway home can run it. A shim needs the user's home, so look behind it."""
    for candidate in chain([program], _behind_shims(name)):
        if not _is_shim(candidate) or _runs_in_an_empty_home(candidate):
            return candidate
    say(f"{program} does not run outside your home folder, so {name} {vendors()[name].pinned} stands in for it.")
    return fetch(name, say=say)


def _behind_shims(name: str) -> Iterator[Path]:
    for manager_name in _VERSION_MANAGERS:
        manager = programs.find(manager_name)
        if manager is None:
            continue
        found = programs.capture([str(manager), "which", name], timeout=20).text.strip()
        if os.path.isfile(found):
            yield Path(found)


def _is_shim(program: Path) -> bool:
    real = program.resolve()
    with real.open("rb") as file:
        is_shell_script = re.match(rb"#!.*sh\b", file.readline(200))
    return bool(is_shell_script) or real.name.startswith(_VERSION_MANAGERS)


def _runs_in_an_empty_home(program: Path) -> bool:
    with world(with_tools({})) as stage:
        done = programs.capture([str(program), "--version"], cwd=stage.project, env=stage.env, timeout=60)
    return done.code == 0


def with_tools(clis: dict[str, Path]) -> dict[str, Path]:
    """Everything that a throwaway PATH needs. A version manager's shim would not work in another home."""
    tools = dict(clis)
    for name in ("git", "rg", "bwrap"):
        if program := programs.find(name):
            tools[name] = program
    real_node = programs.capture(["node", "-p", "process.execPath"]).text.strip()
    if real_node:
        tools["node"] = Path(real_node)
    return tools
