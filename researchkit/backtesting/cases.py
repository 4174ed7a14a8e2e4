"""Finding pairs of a commit and its later fix, and commits that nobody had to fix."""

import re
import time
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, islice
from typing import Literal

from researchkit.backtesting import commits
from researchkit.backtesting.commits import Commit, Edit
from researchkit.config.vendors import data
from researchkit.errors import ResearchKitError
from researchkit.project.git import Git
from researchkit.sessions.model import Stored
from researchkit.text.decoding import MIB
from researchkit.text.escaping import well_formed
from researchkit.text.wording import one_line

FoundBy = Literal["trailer", "revert", "blame", "named"]
SECONDS = 20  # of looking for cases. It then makes do with those that it has.
_SECONDS_FOR_QUIET = 4
_TRAILER = re.compile(r'(?im)^\s*fixes:?[ \t]+(?:commit[ \t]+|\S+/commit/)?([0-9a-f]{7,64})\b(?:[ \t]*\("(.+)"\))?')
_REVERT = re.compile(r"This reverts commit ([0-9a-f]{7,64})\b")
_BLAMED = re.compile(r"(?m)^([0-9a-f]{40,64}) \d+ \d+")
_SHORT = 7


class Case(Stored):
    commit: str
    subject: str
    fixed_by: str | None = None  # None for a commit that nobody had to fix
    fix_subject: str | None = None
    found_by: FoundBy | None = None


class Miner:
    def __init__(self, git: Git, *, since: float = 0, seconds: float = SECONDS) -> None:
        self._git = git
        self._deadline = time.monotonic() + seconds
        self.ran_out_of_time = False
        self.commits = commits.history(git)
        self._fixes = [commit for commit in self.commits if commit.has_one_parent and commit.time >= since]
        self._by_start: dict[str, list[Commit]] = {}
        self._by_subject: dict[str, list[Commit]] = {}
        for commit in self.commits:
            self._by_start.setdefault(commit.id[:_SHORT], []).append(commit)
            self._by_subject.setdefault(commit.subject, []).append(commit)
        self._edits = cache(partial(commits.code_edits, git))

    def cases(self, limit: int) -> list[Case]:
        """One for each commit. Those that a message names come first, and of each kind the newest fixes."""
        found: dict[str, Case] = {}
        for bug, fix, how in chain(self._by_messages(), self._by_blame()):
            if bug.id not in found and self.is_usable(bug, fix):
                found[bug.id] = _case(bug, fix, how)
            if len(found) == limit:
                break
        return list(found.values())

    def is_usable(self, bug: Commit, fix: Commit) -> bool:
        if not bug.has_one_parent or bug == fix or not self._edits(fix.id) or not self._edits(bug.id):
            return False
        if not self._git.is_ancestor(bug.id, fix.id):
            return False
        return not commits.are_only_prose(self._git, fix.id, self._edits(fix.id))

    def _in_time(self, candidates: list[Commit]) -> Iterator[Commit]:
        for commit in candidates:
            if time.monotonic() > self._deadline:
                self.ran_out_of_time = True
                return
            yield commit

    def _by_messages(self) -> Iterator[tuple[Commit, Commit, FoundBy]]:
        for fix in self._in_time(self._fixes):
            for bug, how in self.named_by(fix):
                yield bug, fix, how

    def named_by(self, fix: Commit) -> list[tuple[Commit, FoundBy]]:
        """After a rebase, only the subject in a trailer is still true. To revert a revert is to try again."""
        trailers = [self._one(name) or self._one_called(subject) for name, subject in _TRAILER.findall(fix.body)]
        reverted = [self._one(name) for name in _REVERT.findall(fix.body)]
        named: list[tuple[Commit, FoundBy]] = [(bug, "trailer") for bug in trailers if bug]
        return named + [(bug, "revert") for bug in reverted if bug and not _REVERT.search(bug.body)]

    def _one(self, name: str) -> Commit | None:
        fitting = [each for each in self._by_start.get(name[:_SHORT].lower(), ()) if each.id.startswith(name.lower())]
        return fitting[0] if len(fitting) == 1 else None

    def _one_called(self, subject: str) -> Commit | None:
        fitting = self._by_subject.get(subject, ()) if subject else ()
        return fitting[0] if len(fitting) == 1 else None

    def _by_blame(self) -> Iterator[tuple[Commit, Commit, FoundBy]]:
        for fix in self._in_time([commit for commit in self._fixes if says_fix(commit)]):
            if not self.named_by(fix) and not _REVERT.search(fix.body) and (bug := self.blamed_by(fix)):
                yield bug, fix, "blame"

    def blamed_by(self, fix: Commit) -> Commit | None:
        """The commit that wrote all the code that the fix changed, if one did."""
        by_file: dict[str, list[Edit]] = {}
        for edit in self._edits(fix.id):
            if edit.removed:
                by_file.setdefault(edit.old_path, []).append(edit)
        authors: set[str] = set()
        for path, edits in by_file.items():
            lines = [f"-L{number},{number}" for edit in edits for number in edit.removed]
            options = ("--porcelain", "-w", "--no-textconv", "--no-ignore-revs-file")
            blamed = self._git.attempt("blame", *options, *lines, f"{fix.id}^", "--", path)
            authors.update(_BLAMED.findall(blamed.text))
            if blamed.code or len(authors) > 1:
                return None
        return self._one(authors.pop()) if authors else None

    def quiet(self, near: list[Case], count: int) -> list[Case]:
        """Neighbours of the cases that no message names as faulty, and whose code all still stands."""
        self._deadline = time.monotonic() + _SECONDS_FOR_QUIET
        taken = {name for case in near for name in (case.commit, case.fixed_by)}
        taken |= {bug.id for fix in self.commits for bug, _ in self.named_by(fix)}
        bugs = {case.commit for case in near}
        places = [at for at, commit in enumerate(self.commits) if commit.id in bugs]
        by_distance = sorted(range(len(self.commits)), key=lambda at: min(abs(at - place) for place in places))
        candidates = [self.commits[at] for at in by_distance if self.commits[at].id not in taken]
        standing = (each for each in self._in_time(candidates) if each.has_one_parent and self._still_stands(each))
        return [Case(commit=each.id, subject=_subject(each)) for each in islice(standing, count)]

    def _still_stands(self, commit: Commit) -> bool:
        added: dict[str, set[str]] = {}
        for edit in self._edits(commit.id):
            added.setdefault(edit.path, set()).update(line.strip() for line in edit.added)
        for path, lines in added.items():
            now = (self._git.blob(f"HEAD:{path}", most=4 * MIB) or b"").decode(errors="replace")
            if not lines.issubset(line.strip() for line in now.split("\n")):
                return False
        return any(added.values())


def says_fix(commit: Commit) -> bool:
    words = data("history")
    subject = commit.subject.lower()
    return bool(re.search(words["says_fix"], subject)) and not re.search(words["says_cosmetic"], subject)


def _subject(commit: Commit) -> str:
    return one_line(well_formed(commit.subject), 120)


def _case(bug: Commit, fix: Commit, how: FoundBy) -> Case:
    return Case(commit=bug.id, subject=_subject(bug), fixed_by=fix.id, fix_subject=_subject(fix), found_by=how)


def named(git: Git, pair: str) -> Case:
    """From BUG:FIX."""
    names = pair.split(":")
    if len(names) != 2 or not all(names):
        raise ResearchKitError(f"--case cannot be {one_line(pair, 80)!r}.", "Give two commits, as BUG:FIX.")
    bug, fix = (_commit_named(git, name) for name in names)
    if bug.id == fix.id or not git.is_ancestor(bug.id, fix.id):
        raise ResearchKitError(f"{names[1]} does not come after {names[0]}.", "Give the faulty commit first.")
    return _case(bug, fix, "named")


def _commit_named(git: Git, name: str) -> Commit:
    found = git.commit(name)
    if found is None:
        raise ResearchKitError(f"{one_line(name, 80)!r} is not a commit.", "Give --case two commits, as BUG:FIX.")
    return commits.history(git, found, most=1)[0]
