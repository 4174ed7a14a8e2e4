"""Deciding what the operating system lets one member see and change."""

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from researchkit.config.paths import real_path
from researchkit.config.settings import Settings
from researchkit.engine.installed import Installed
from researchkit.engine.workspace import Workspace
from researchkit.errors import Kind, ResearchKitError
from researchkit.harnesses.contract import Launch, Request
from researchkit.process import programs, sandbox
from researchkit.process.sandbox import Confinement, Sandbox
from researchkit.project import git

# No program could start with one of these hidden.
_SYSTEM = tuple(
    map(Path, ("/usr/bin", "/usr/lib", "/usr/local/bin", "/etc/ssl", "/nix/store", "/opt/homebrew", "/run"))
)
_MOST_HIDDEN = 100  # folders of a home; macOS limits the size of a profile
_probing = threading.Lock()


def os_layer(settings: Settings) -> Sandbox:
    if settings.sandbox == "off":
        return Sandbox("sandbox", None, 'the config has sandbox = "off"', "Remove that setting to have it.")
    with _probing:  # members ask at once, and it is probed once
        return sandbox.probe()


def require_layers(settings: Settings) -> list[str]:
    """The layers that will hold a member, if they are enough."""
    layer = os_layer(settings)
    if layer.problem is None:
        return ["vendor", "os"]
    if settings.sandbox == "required":
        raise ResearchKitError(f"The config requires the OS layer, and {layer.problem}.", layer.fix, kind=Kind.UNSAFE)
    return ["vendor"]


def confinement(installed: Installed, request: Request, launch: Launch, workspace: Workspace) -> Confinement:
    """The project is hidden, but for what the CLI itself needs from it, such as its own files or a CA bundle."""
    hidden: list[Path] = []
    read_only: list[Path] = []
    folders = [workspace.root, *workspace.extra]
    repositories = [place for top in folders for place in git.metadata_dirs(top)]
    for folder in (*folders, *repositories):
        if _holds_the_users_set_up(folder):
            read_only.append(folder)
            hidden += _visible_folders_of_home(folder)
        else:
            hidden.append(folder)

    needed = _needed_by_the_cli(installed, request, launch, hidden)
    read_only += [path for path in _inside(needed, hidden) if path not in hidden]
    written = [request.state, request.scratch, request.cache, *launch.needs, *launch.links.values()]
    return Confinement(hidden, read_only, writable=_inside(written, [*hidden, *read_only]))


def _inside(paths: Iterable[Path], folders: list[Path]) -> list[Path]:
    real_paths = map(real_path, paths)
    return [path for path in real_paths if any(path.is_relative_to(folder) for folder in folders)]


def _needed_by_the_cli(installed: Installed, request: Request, launch: Launch, hidden: list[Path]) -> list[Path]:
    needed = [*_runtime(installed, launch.env), *launch.reads]
    needed += [picture.path for picture in request.pictures]
    settings = [*launch.env.values(), *installed.host.files.values()]
    for folder in hidden:
        needed += _files_named_in(settings, folder)
    if certificates := launch.env.get("SSL_CERT_DIR"):
        needed.append(Path(certificates))
    return needed


def _holds_the_users_set_up(folder: Path) -> bool:
    """The home folder, a dot-folder in it, or part of the system: logins, shims and libraries are there."""
    home = real_path(Path.home())
    is_dot_folder = folder.parent == home and folder.name.startswith(".") and folder.name != ".git"
    return is_dot_folder or any(path.is_relative_to(folder) for path in (home, *_SYSTEM))


def _visible_folders_of_home(folder: Path) -> list[Path]:
    home = real_path(Path.home())
    if not home.is_relative_to(folder):
        return []
    on_path = [real_path(entry) for entry in programs.search_path().split(os.pathsep)]
    folders = [path for path in sorted(home.glob("[!.]*")) if path.is_dir() and not path.is_symlink()]
    spare = [path for path in folders if path.name != "Library" and not any(e.is_relative_to(path) for e in on_path)]
    return spare[:_MOST_HIDDEN]


def _files_named_in(texts: Iterable[str], folder: Path) -> Iterator[Path]:
    for text in (text for text in texts if str(folder) in text):
        candidates = [text, *re.findall(rf"""{re.escape(str(folder))}/[^\s"':;]+""", text)]
        yield from (Path(path) for path in candidates if os.path.isfile(path))


def _runtime(installed: Installed, env: Mapping[str, str]) -> Iterator[Path]:
    """The CLI, Node and the Python that runs our relay, which a project may have installed in itself."""
    yield Path(sys.base_prefix)
    for program in filter(None, [installed.program, programs.find("node", env["PATH"]), Path(sys.executable)]):
        real = real_path(program)
        yield real
        yield program.parent
        # The outermost node_modules holds a package's dependencies too.
        yield from [folder for folder in real.parents if folder.name == "node_modules"][-1:]
        if real.parent.name == "bin":
            yield real.parents[1] / "lib"
