"""A throwaway home and sample project in which the real CLIs talk to the scripted model."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from researchkit.config.vendors import vendors
from researchkit.drill.calls import SAMPLE
from researchkit.drill.server import ModelServer
from researchkit.harnesses import recipe_named
from researchkit.harnesses.recipe import DUMMY_KEY as DUMMY_KEY
from researchkit.harnesses.recipe import Files
from researchkit.process.programs import capture

SAMPLE_CODE = """\
import time

MAX_DELAY = 30


def delay(attempt):
    return min(2**attempt, MAX_DELAY)


def retry(call):
    attempt = 0
    while True:
        try:
            return call()
        except Exception:
            time.sleep(delay(attempt))
            attempt += 1
"""


def put(path: Path, content: str | Mapping[str, object]) -> Path:
    """Write text, or a mapping as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def put_all(folder: Path, files: Files) -> None:
    for name, content in files.items():
        put(folder / name, content)


@dataclass
class World:
    root: Path
    home: Path
    project: Path
    env: dict[str, str]
    server: ModelServer

    def git(self, *arguments: str, date: str | None = None) -> None:
        author = ["-c", "user.name=rehearsal", "-c", "user.email=rehearsal@example.com"]
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date} if date else {}
        capture(["git", *author, *arguments], cwd=self.project, env=self.env | dates)

    def configure(self, settings: str) -> Path:
        """Write researchkit's own config.toml."""
        return put(self.home / ".config/researchkit/config.toml", settings)


@contextmanager
def world(
    programs: Mapping[str, Path], project_name: str = "project", model: Callable[[], ModelServer] = ModelServer
) -> Iterator[World]:
    """`programs` go on the PATH. The environment is built from nothing, so no real login or key can reach them."""
    parent = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None  # codex will not set up in a home under /tmp
    with (
        tempfile.TemporaryDirectory(prefix="researchkit-", dir=parent, ignore_cleanup_errors=True) as made,
        model() as server,
    ):
        root = Path(made).resolve()
        home = root / "home"
        project = root / project_name
        _make_project(project)
        for folder in ("bin", "tmp", "home"):
            (root / folder).mkdir(exist_ok=True)
        for name, program in programs.items():
            (root / "bin" / name).symlink_to(program.resolve())
        env = _base_environment(root, home, proxy=server.url)
        for name in vendors():
            recipe = recipe_named(name)
            url = f"{server.url}/{name}"
            put_all(home, recipe.home_files(url))
            env |= recipe.environment(home, url)
        yield World(root=root, home=home, project=project, env=env, server=server)


def _make_project(project: Path) -> None:
    """The sample file, in a repository with no commits."""
    put(project / SAMPLE, SAMPLE_CODE)
    put(project / ".git/HEAD", "ref: refs/heads/main\n")
    (project / ".git/objects").mkdir()
    (project / ".git/refs").mkdir()


def _base_environment(root: Path, home: Path, *, proxy: str) -> dict[str, str]:
    return {
        "HOME": str(home),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "TMPDIR": str(root / "tmp"),
        "PATH": f"{root}/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        # The scripted server refuses to tunnel, which stops whatever honours a proxy from leaving the machine.
        "HTTPS_PROXY": proxy,
        "https_proxy": proxy,
        "NO_PROXY": "127.0.0.1,localhost",
        "no_proxy": "127.0.0.1,localhost",
    }
