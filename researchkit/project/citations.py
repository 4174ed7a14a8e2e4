"""Checks that each place that an answer cites exists. It cannot tell whether a claim is true."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from researchkit.config import text
from researchkit.project import contents
from researchkit.project.citation_forms import Mention, mentions
from researchkit.project.cited_paths import CitedPaths, Target
from researchkit.project.tree import OffLimits, Tree

MAX_CITATIONS = 300
_SLACK = 3  # lines by which a quotation may miss the place cited

_ANOTHER_CITATION = re.compile(r"\.\w+(:|#L)\d")
_QUOTE_AFTER = re.compile(r"`?\)?(?::| [-\u2013\u2014]| has| reads| says)? \(?`([^`\n]+)`")
_QUOTE_BEFORE = re.compile(r"(?:^|[\s(])`([^`\n]+)`(?: \(| at | in )`?\Z")
_BLOCK_AFTER = re.compile(r"`?\)?\**:\**\s*\n *```[^\n]*\n(.*?)\n *```", re.DOTALL)
_LEADS_TO_EDIT = re.compile(r"\b(change|replace|add|fix|use|rewrite|instead|should|could|try|suggest)", re.IGNORECASE)
_LINE_NUMBER = re.compile(r"(?m)^\s*\d+(?:\t|: | \| )")
_GAP_IN_QUOTE = re.compile(r"\n|\.\.\.|…|(?:^|\s)(?:#|//) .*")  # a line's end, an ellipsis or a comment

Source = str | Path  # a file's text, or where it is


class Shown(NamedTuple):
    """What the author was shown, which may no longer be what is on disk."""

    versions: Mapping[str, Sequence[str]] = {}  # by path
    read: Collection[str] = ()  # the paths for which one of those versions is of the project as it was
    attachments: Mapping[str, Source] = {}  # by the name that the author knows


class Checked(NamedTuple):
    path: str
    line: int
    end_line: int | None
    problem: str | None


class _Place(NamedTuple):
    path: str
    line: int
    end_line: int | None


def check(answer: str, tree: Tree, shown: Shown | None = None) -> list[Checked]:
    found: dict[_Place, Checked] = {}
    shown = shown or Shown()
    paths = CitedPaths(tree)
    whole_lines = cache(_whole_lines)
    for mention in mentions(answer):
        target = _named_attachment(mention, shown) or paths.target(mention)
        if target is None:
            continue
        sources = _sources(target, tree, shown)
        problem = _problem_in_all(sources, mention, target, whole_lines)
        place = _Place(target.path, mention.line, mention.end_line)
        if place not in found or problem:
            found[place] = Checked(place.path, place.line, place.end_line, problem)
        if len(found) >= MAX_CITATIONS:
            break
    return list(found.values())


def _named_attachment(mention: Mention, shown: Shown) -> Target | None:
    """An attachment that is cited by its whole name, prefix and all."""
    for name in shown.attachments:
        if ":" in name and mention.before.endswith(name):
            return Target(spelt=name, path=name, problem="not in the project")
    return None


def _problem_in_all(
    sources: list[Source], mention: Mention, target: Target, whole_lines: Callable[[Source], list[str] | None]
) -> str | None:
    """None if the citation holds in any source. Otherwise, what is wrong with it in the first."""
    if not sources:
        return target.problem
    quotation = _quotation(mention.before.removesuffix(target.spelt), mention.after)
    last = mention.end_line or mention.line
    problems = []
    for source in sources:
        try:
            lines = whole_lines(source) or _streamed_lines(source)
            problems.append(_problem(lines, first=mention.line, last=last, quotation=quotation))
        except (OffLimits, OSError):
            problems.append("not a text file that can be checked")
    if None in problems:
        return None
    return problems[0]


def _sources(target: Target, tree: Tree, shown: Shown) -> list[Source]:
    """The citation is good if it holds in any of these."""
    sources: list[Source] = list(shown.versions.get(target.path, ()))
    has_version_as_read = bool(sources) and target.path in shown.read
    if target.problem is None and not has_version_as_read:
        sources.insert(0, tree.file(target.path))
    if target.problem:
        sources += [shown.attachments[name] for name in attachments_meant(target.path, shown.attachments)]
    return sources


def attachments_meant(path: str, names: Collection[str]) -> list[str]:
    """The attachment with that name, or else those whose file is called the same."""
    if path in names:
        return [path]
    return [name for name in names if re.split("[/:]", name)[-1] == os.path.basename(path)]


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


def _quotation(before: str, after: str) -> list[str]:
    """The pieces of code that the answer says are at this place. A proposed edit or a mere name is not one."""
    sentence = before.rpartition(". ")[2]
    if _LEADS_TO_EDIT.search(sentence):
        return []
    quoted = _quoted_code(before, after)
    pieces = (_squeezed(piece) for piece in _GAP_IN_QUOTE.split(quoted))
    return [piece for piece in pieces if len(piece) > 2]


def _quoted_code(before: str, after: str) -> str:
    if block := _BLOCK_AFTER.match(after):
        return _LINE_NUMBER.sub("", block[1])
    inline = _QUOTE_AFTER.match(after) or _QUOTE_BEFORE.search(before)
    if inline is None:
        return ""
    quoted = inline[1]
    is_a_mere_name = " " not in quoted and "=" not in quoted
    if is_a_mere_name or _ANOTHER_CITATION.search(quoted):
        return ""
    return quoted


def _squeezed(code: str) -> str:
    return "".join(code.split())


def _problem(lines: Iterable[str], first: int, last: int, quotation: list[str]) -> str | None:
    if last < first:
        return "the range runs backwards"
    window = range(first - _SLACK, last + _SLACK + 2 * len(quotation) + 1)
    near = []
    first_seen_at: dict[str, int] = {}  # the line of each piece, anywhere in the file
    count = 0
    for count, line in enumerate(lines, 1):
        if not quotation:
            continue
        squeezed = _squeezed(line)
        if count in window:
            near.append(squeezed)
        for piece in quotation:
            if piece in squeezed:
                first_seen_at.setdefault(piece, count)
    if first < 1 or last > count:
        return f"the file has {text.counted(count, 'line')}"
    code_nearby = "".join(near)
    for piece in quotation:
        if piece in code_nearby:
            continue
        if piece in first_seen_at:
            return f"the quoted code is at line {first_seen_at[piece]}"
        return "the quoted code is not in the file"
    return None
