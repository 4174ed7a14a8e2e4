"""Checks that each place that an answer cites exists. It cannot tell whether a claim is true.

Calling a true citation false is worse than not checking it. So one fails only if it holds in no version of any file
that its author could have meant.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from researchkit.project import contents
from researchkit.project.citing import quotations
from researchkit.project.citing.commits import CitedCommits, revisions_beside, split_off_revision
from researchkit.project.citing.forms import Mention, mentions
from researchkit.project.citing.paths import CitedPaths, Target
from researchkit.project.citing.quotations import Quotation
from researchkit.project.tree import Missing, OffLimits, Tree
from researchkit.text.wording import counted

MAX_CITATIONS = 300
_SLACK = 3  # lines by which a quotation, or the end of a range, may miss
_HUNK = re.compile(r"^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@", re.MULTILINE)

Source = str | Path  # a file's text, or where it is


class Shown(NamedTuple):
    """What the author was shown, which may no longer be what is on disk."""

    versions: Mapping[str, Sequence[str]] = {}  # by path
    read: Collection[str] = ()  # the paths for which one of those versions is of the project as it was
    seen: Collection[str] = ()  # the paths of which it saw anything
    attachments: Mapping[str, Source] = {}  # by the name that the author knows
    texts: Sequence[str] = ()  # its question, and the diffs that it was served


class CheckedPlace(NamedTuple):
    path: str
    line: int
    end_line: int | None
    problem: str | None
    is_sure: bool = True  # otherwise `problem` only says why it could not be checked
    commit: str | None = None  # as the answer named it


def check(answer: str, tree: Tree, shown: Shown | None = None) -> list[CheckedPlace]:
    checker = _Checker(tree, shown or Shown())
    found: dict[tuple[object, ...], CheckedPlace] = {}
    for mention in mentions(answer):
        checked = checker.check(mention)
        if checked is None:
            continue
        place = (checked.path, checked.commit, checked.line, checked.end_line)
        if place not in found or checked.problem:
            found[place] = checked
        if len(found) >= MAX_CITATIONS:
            break
    return list(found.values())


def attachments_meant(path: str, names: Collection[str]) -> list[str]:
    """The attachment with that name, or else those whose file is called the same."""
    if path in names:
        return [path]
    return [name for name in names if re.split("[/:]", name)[-1] == os.path.basename(path)]


class _Checker:
    def __init__(self, tree: Tree, shown: Shown) -> None:
        self._tree = tree
        self._shown = shown
        self._paths = CitedPaths(tree, shown.seen)
        self._commits = CitedCommits(tree)
        self._whole_lines = cache(_whole_lines)

    def check(self, mention: Mention) -> CheckedPlace | None:
        """None when it only looks like a citation."""
        targets = self._named_attachment(mention) or self._paths.targets(mention)
        names_a_file = any(target.refusal is None for target in targets)
        if not names_a_file and (at_a_commit := self._at_its_commit(mention)):
            return at_a_commit
        checked = _kindest([self._in_sources(mention, target, self._sources(target)) for target in targets])
        if checked is None or checked.problem is None:
            return checked
        return self._in_history(mention) or self._in_what_it_was_told(mention, checked, targets[0])

    def _named_attachment(self, mention: Mention) -> list[Target]:
        """An attachment that is cited by its whole name, prefix and all."""
        names = [name for name in self._shown.attachments if ":" in name and mention.before.endswith(name)]
        return [Target(spelt=name, path=name, refusal=Missing()) for name in names]

    def _sources(self, target: Target) -> list[Source]:
        shown = self._shown
        sources: list[Source] = list(shown.versions.get(target.path, ()))
        has_version_as_read = bool(sources) and target.path in shown.read
        if target.refusal:
            sources += [shown.attachments[name] for name in attachments_meant(target.path, shown.attachments)]
        elif not has_version_as_read:
            sources.insert(0, self._tree.file(target.path))
        return sources

    def _in_sources(self, mention: Mention, target: Target, sources: Sequence[Source]) -> CheckedPlace:
        place = CheckedPlace(target.path, mention.line, mention.end_line, problem=None)
        quotation = _quotation(mention, target)
        outcomes = []
        for source in sources:
            try:
                lines = self._whole_lines(source) or _streamed_lines(source)
                outcomes.append(place._replace(problem=_problem(lines, mention, quotation)))
            except (OffLimits, OSError):
                outcomes.append(place._replace(problem="not a text file that can be checked", is_sure=False))
        if outcome := _kindest(outcomes):
            return outcome
        problem = str(target.refusal or "its text cannot be had")
        return place._replace(problem=problem, is_sure=isinstance(target.refusal, Missing))

    def _at_its_commit(self, mention: Mention) -> CheckedPlace | None:
        """For `a.py@61b69e96:540`."""
        without_revision, revision = split_off_revision(mention)
        if revision is None:
            return None
        if self._commits.has(revision):
            return self._at(revision, without_revision)
        for target in self._paths.targets(without_revision):
            problem = "no such commit here"
            return CheckedPlace(target.path, mention.line, mention.end_line, problem, is_sure=False, commit=revision)
        return None

    def _at(self, revision: str, mention: Mention) -> CheckedPlace | None:
        files = self._commits.files_meant(revision, mention)
        checked = _kindest([self._in_sources(mention, target, sources) for target, sources in files])
        return checked._replace(commit=revision) if checked else None

    def _in_history(self, mention: Mention) -> CheckedPlace | None:
        """Where it holds at a commit that the same line of the answer names."""
        for revision in filter(self._commits.has, revisions_beside(mention)):
            checked = self._at(revision, mention)
            if checked and checked.problem is None:
                return checked
        return None

    def _in_what_it_was_told(self, mention: Mention, failed: CheckedPlace, target: Target) -> CheckedPlace:
        """Either side of a diff may be cited, and so may a place that a log or the question names."""
        last = mention.end_line or mention.line
        quotation = _quotation(mention, target)
        for patch in _patches_of(failed.path, self._shown.texts):
            if 1 <= mention.line <= last <= _reach(patch) and (quotation is None or quotation.is_in(patch)):
                return failed._replace(problem=None, is_sure=True)
        if isinstance(target.refusal, Missing) and any(failed.path in told for told in self._shown.texts):
            return failed._replace(problem="not in the project", is_sure=False)
        return failed


def _kindest(outcomes: Sequence[CheckedPlace]) -> CheckedPlace | None:
    """One that holds, else one that could not be checked, else the first."""
    return min(outcomes, key=lambda each: (each.problem is not None, each.is_sure), default=None)


def _quotation(mention: Mention, target: Target) -> Quotation | None:
    return quotations.beside(mention.before.removesuffix(target.spelt), mention.after)


def _patches_of(path: str, texts: Iterable[str]) -> Iterator[str]:
    for told in texts:
        for patch in told.split("diff --git ")[1:]:
            names = patch.partition("\n")[0]
            if f"/{path} " in f"{names} ":
                yield patch


def _reach(patch: str) -> int:
    """The last line that it shows of either version."""
    ends = [0]
    for old_start, old_count, new_start, new_count in _HUNK.findall(patch):
        ends.append(int(old_start) + int(old_count or 1) - 1)
        ends.append(int(new_start) + int(new_count or 1) - 1)
    return max(ends)


def _whole_lines(source: Source) -> list[str] | None:
    if isinstance(source, str):
        return contents.lines_of(source)
    content = contents.whole(source)
    if content is None:
        return None
    return contents.lines_of(contents.decoded(content))


def _streamed_lines(source: Source) -> Iterator[str]:
    if not isinstance(source, Path):
        return
    for block in contents.blocks(source):
        yield from contents.lines_of(block.text)


def _problem(lines: Iterable[str], mention: Mention, quotation: Quotation | None) -> str | None:
    first = mention.line
    last = mention.end_line or first
    if last < first:
        return "the range runs backwards"
    nearby = []
    found_at = None
    count = 0
    for count, line in enumerate(lines, 1):
        if quotation and first - _SLACK <= count <= last + _SLACK:
            nearby.append(line)
        if quotation and found_at is None and quotation.is_in(line):
            found_at = count
    if not 1 <= first <= count or last > count + _SLACK:
        return f"the file has {counted(count, 'line')}"
    return quotation.problem("\n".join(nearby), found_at) if quotation else None
