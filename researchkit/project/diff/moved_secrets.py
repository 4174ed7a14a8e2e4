"""A secret that a change moves or copies to an innocent name is still a secret. It is known by its lines."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from researchkit.project import secret_lines
from researchkit.project.diff.changes import Change, parse_raw
from researchkit.project.diff.span import Span
from researchkit.project.git import SUBMODULE, Git
from researchkit.project.secrets import Secrets
from researchkit.text.decoding import MIB

_LARGEST = 100_000  # bytes; secrets are small
_MOST = 500  # files compared


class MovedSecrets:
    def __init__(self, git: Git, span: Span, changes: Sequence[Change], secrets: Secrets) -> None:
        """`git` is at the top of the repository, and `changes` are of all of it."""
        self._renamed: set[str] = set()
        self._removed: list[set[str]] = []
        self._credentials: set[str] = set()
        self._present: list[set[str]] = []
        for step in (*_commit_by_commit(git, span), *changes):
            path = git.folder / step.old_path
            removes_a_file = step.status in ("D", "R") and step.old_mode != SUBMODULE
            if not removes_a_file or not (secrets.names(path) or step.old_path in self._renamed):
                continue
            content = git.blob(step.old_id, most=MIB) if len(self._removed) < _MOST else None
            is_all_secret = secrets.hides_by_choice(path)
            if content and not is_all_secret and secret_lines.is_plain_code(content):
                continue
            if step.status == "R":
                self._renamed.add(step.path)
            lines = secret_lines.long_lines(content or b"")
            self._removed.append(lines if is_all_secret else set(filter(secret_lines.holds_a_value, lines)) or lines)
            self._credentials.update(filter(secret_lines.holds_a_credential, lines))

    def add_present(self, files: Iterable[Path]) -> None:
        """Hidden files that are still there, of which only a whole copy counts."""
        for path in files:
            try:
                if len(self._present) < _MOST and path.is_file() and path.stat().st_size <= _LARGEST:
                    self._present.append(secret_lines.long_lines(path.read_bytes()))
            except OSError:
                continue

    def are_in(self, change: Change, patch: str) -> bool:
        if change.path in self._renamed:
            return True
        added = {line[1:].strip() for line in patch.split("\n") if line.startswith("+")}
        if not added.isdisjoint(self._credentials):
            return True
        if any(2 * len(lines & added) > len(lines) for lines in self._removed):
            return True
        return change.is_new and any(lines.issubset(added) for lines in self._present if lines)


def _commit_by_commit(git: Git, span: Span) -> list[Change]:
    """A secret may be added and renamed within the span, and so be in neither of its ends."""
    if span.commits is None:
        return []
    options = ("--reverse", "--format=", "--raw", "--no-abbrev", "-z", "--find-renames=100%", "--diff-filter=DR")
    return parse_raw(git.run("log", *options, span.commits, "--"))
