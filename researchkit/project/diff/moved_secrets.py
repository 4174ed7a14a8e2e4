"""A secret that a change moves or copies to an innocent name is still a secret. It is known by its lines."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from researchkit.project.diff.changes import Change, parse_raw
from researchkit.project.diff.span import Span
from researchkit.project.git import SUBMODULE, Git

_SHORTEST_LINE = 8  # a shorter one could be in any file
_LARGEST = 100_000  # bytes; secrets are small
_MOST = 500  # files compared


class MovedSecrets:
    def __init__(self, git: Git, span: Span, changes: Sequence[Change], is_hidden: Callable[[str], bool]) -> None:
        """`changes` are of the whole repository, and `is_hidden` takes a path from its top."""
        steps = [*_commit_by_commit(git, span), *changes]
        self._renamed: set[str] = set()
        self._removed: list[set[str]] = []
        self._present: list[set[str]] = []
        for step in steps:
            was_secret = is_hidden(step.old_path) or step.old_path in self._renamed
            if not was_secret:
                continue
            if step.status == "R":
                self._renamed.add(step.path)
            removes_a_file = step.status in ("D", "R") and step.old_mode != SUBMODULE
            if removes_a_file and len(self._removed) < _MOST:
                content = git.run("cat-file", "blob", step.old_id)
                self._removed.append(_lines(content[:_LARGEST]))

    def add_present(self, files: Iterable[Path]) -> None:
        """Hidden files that are still there, of which only a whole copy counts."""
        for path in files:
            try:
                if len(self._present) < _MOST and path.is_file() and path.stat().st_size <= _LARGEST:
                    self._present.append(_lines(path.read_bytes()))
            except OSError:
                continue

    def are_in(self, change: Change, patch: str) -> bool:
        if change.path in self._renamed:
            return True
        added = {line[1:].strip() for line in patch.split("\n") if line.startswith("+")}
        for lines in self._removed:
            shared = len(lines & added)
            if change.is_new and shared > 0:
                return True
            if 2 * shared > len(lines):
                return True
        if not change.is_new:
            return False
        return any(lines.issubset(added) for lines in self._present if lines)


def _commit_by_commit(git: Git, span: Span) -> list[Change]:
    """A secret may be added and renamed within the span, and so be in neither of its ends."""
    if span.commits is None:
        return []
    options = ("--reverse", "--format=", "--raw", "--no-abbrev", "-z", "--find-renames=100%", "--diff-filter=DR")
    return parse_raw(git.run("log", *options, span.commits, "--"))


def _lines(content: bytes) -> set[str]:
    lines = (line.strip() for line in content.decode(errors="replace").split("\n"))
    return {line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith(("#", "-----"))}
