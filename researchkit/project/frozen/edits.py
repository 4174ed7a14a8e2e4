"""What git says has happened between two trees: which files changed or moved, and where a line has gone."""

import os
import re
from functools import cache, cached_property
from typing import NamedTuple

from researchkit.project.diff import changes
from researchkit.project.diff.changes import Change
from researchkit.project.diff.span import Span
from researchkit.project.git import Git

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_EVERY_LINE = range(1, 10**9)
_TELLING = 12  # characters; a shorter line could have come from anywhere


class Hunk(NamedTuple):
    """An empty side begins at the line that comes after the edit."""

    old: range
    new: range


class Spot(NamedTuple):
    path: str
    line: int | None


class Followed(NamedTuple):
    spot: Spot
    is_intact: bool  # otherwise this is what has taken its place


class Edits:
    def __init__(self, git: Git, old: str, new: str) -> None:
        """Whatever is asked of it raises GitError if git no longer has one of the trees."""
        self._git = git
        self.span = Span(old, new, None)
        self._hunks = cache(self._read_hunks)

    @cached_property
    def changes(self) -> list[Change]:
        return [] if self.span.start == self.span.end else changes.tracked(self._git, self.span)

    @cached_property
    def by_old_name(self) -> dict[str, Change]:
        return {change.old_path: change for change in self.changes if change.status != "A"}

    @cached_property
    def by_new_name(self) -> dict[str, Change]:
        """A deleted file is here too."""
        return {change.path: change for change in self.changes}

    def new_name(self, path: str) -> str:
        return self.by_old_name[path].path if path in self.by_old_name else path

    def hunks_of(self, change: Change | None) -> list[Hunk]:
        return [] if change is None or change.is_submodule else self._hunks(change)

    def _read_hunks(self, change: Change) -> list[Hunk]:
        if change.status == "A":
            return [Hunk(range(1, 1), _EVERY_LINE)]
        if change.status == "D":
            return [Hunk(_EVERY_LINE, range(1, 1))]
        patch = self._git.run("diff", "--text", "--unified=0", change.old_id, change.new_id)
        return [Hunk(_side(*found[:2]), _side(*found[2:])) for found in _HUNK.findall(patch)]

    def adds(self, path: str | None, line: int | None) -> bool:
        """Whether these edits wrote this line of the new tree."""
        return line is not None and any(line in hunk.new for hunk in self.hunks_of(self.by_new_name.get(path or "")))

    def touches(self, path: str, lines: range) -> bool:
        """Whether they change these lines of the old tree, or put something right beside them."""
        hunks = self.hunks_of(self.by_old_name.get(path))
        return any(hunk.old.start <= lines.stop and lines.start <= hunk.old.stop for hunk in hunks)

    def follow(self, spot: Spot, text: str = "") -> Followed | None:
        """Where a place of the old tree is in the new. `text` is its line. None if its file is gone."""
        change = self.by_old_name.get(spot.path)
        if change is None:
            return Followed(spot, is_intact=True)
        if spot.line is None:
            return None if change.status == "D" else Followed(Spot(change.path, None), is_intact=True)
        shift = 0
        for hunk in self.hunks_of(change):
            if spot.line < hunk.old.start:
                break
            if spot.line in hunk.old:
                return self._pasted(text) or _replacement(change, hunk, spot.line)
            shift = hunk.new.stop - hunk.old.stop
        return Followed(Spot(change.path, spot.line + shift), is_intact=True)

    def _pasted(self, text: str) -> Followed | None:
        """The one line that the edits add with this text."""
        if len(text) < _TELLING:
            return None
        names = [change.path for change in self.changes if change.status != "D"]
        if not names:
            return None
        tree = str(self.span.end)
        found = self._git.attempt("grep", "-z", "-n", "-I", "-F", "-e", text, tree, "--", *names[:2000])
        rows = re.findall(rf"{tree}:([^\0]*)\0(\d+)\0(.*)", os.fsdecode(found.stdout))
        spots = [Spot(path, int(line)) for path, line, whole in rows if whole.strip() == text]
        added = [spot for spot in spots[:100] if self.adds(*spot)]
        return Followed(added[0], is_intact=True) if len(added) == 1 else None


def _side(start: bytes, count: bytes) -> range:
    length = int(count or 1)
    first = int(start) + (length == 0)
    return range(first, first + length)


def _replacement(change: Change, hunk: Hunk, line: int) -> Followed | None:
    if change.status == "D":
        return None
    nearest = min(hunk.new.start + line - hunk.old.start, hunk.new.stop - 1)
    return Followed(Spot(change.path, max(nearest, 1)), is_intact=False)
