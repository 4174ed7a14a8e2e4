"""The small project that the recorded conversations are about. Its defects are meant."""

from pathlib import Path
from typing import Literal

from researchkit.config.paths import bundled_dir
from researchkit.drill.world import World, put

Version = Literal["base", "change", "fix"]  # each holds the files that differ from the one before it

_COMMITTED_AT = "2026-12-29T05:37:37+00:00"  # fixed, because a recorded answer cites the commit by its id


def begin(stage: World, folder: Path) -> None:
    """The base, as the repository's first commit. `folder` is the top of that repository, or a folder in it."""
    write("base", folder)
    stage.git("add", "--all")
    stage.git("commit", "--message", "Deliver webhooks from an outbox", date=_COMMITTED_AT)


def write(version: Version, folder: Path) -> None:
    source = bundled_dir() / "demo" / "project" / version
    for path in (*source.rglob("*.py"), *source.rglob("*.md")):
        put(folder / path.relative_to(source), path.read_text(encoding="utf-8"))
