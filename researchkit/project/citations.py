"""Finds `path:line` citations in an answer and checks that each place exists. It cannot tell if a claim is true."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from researchkit.config import text
from researchkit.project.tree import OffLimits, Tree

MAX_CITATIONS = 300
_MAX_FILE = 16 * text.MIB
_SLACK = 3  # lines by which a quotation may miss the place cited
_REACH = 400  # characters before a line number in which its path is looked for

_PLACE = re.compile(r"(?::L?|#L)(\d{1,7})(?:C\d+|:\d+(?![-\u2013]\d))?(?:[-\u2013]L?(\d{1,7}))?(?![^\W_]|\.\d)")
_PATH_END = re.compile(r"(?:[\w.@+%~/-]|\[[\w.]+\]|(?<=/)\(\w+\)(?=/))+\Z")
_QUOTED_PATH_END = re.compile(r"(?:`|\]\(<)([^`<>\n]+)\Z")
_URL_END = re.compile(r"\b(?!file:)[a-z][a-z0-9+]*://[^\s)\]]*\Z")
_QUOTE_AFTER = re.compile(r"`?\)?(?::| [-\u2013\u2014]| has| reads| says)? \(?`([^`\n]+)`")
_QUOTE_BEFORE = re.compile(r"(?:^|[\s(])`([^`\n]+)`(?: \(| at | in )`?\Z")
_BLOCK_AFTER = re.compile(r"`?\)?\**:\**\s*\n *```[^\n]*\n(.*?)\n *```", re.DOTALL)
_LEADS_TO_EDIT = re.compile(r"\b(change|replace|add|fix|use|rewrite|instead|should|could|try|suggest)", re.IGNORECASE)
# A name that matches no file is reported only with one of these endings; `db.internal:5432` is left alone.
_SOURCE = re.compile(
    r"\.(py|pyi|[cm]?[jt]sx?|rs|go|java|kt|swift|scala|rb|php|cs|c|h|cc|cpp|hpp|m|sh|sql|lua|exs?|hs|zig|dart|vue"
    r"|svelte|html|s?css|md|rst|txt|json|ya?ml|toml|ini|cfg|conf|xml|proto|tf|lock)\Z"
)


class Checked(NamedTuple):
    path: str
    line: int
    end_line: int | None
    problem: str | None


def check(answer: str, tree: Tree) -> list[Checked]:
    found: dict[tuple[str, int, int | None], Checked] = {}
    files: dict[Path, list[str] | None] = {}
    for place in _PLACE.finditer(answer):
        before = answer[max(place.start() - _REACH, 0) : place.start()].rpartition("\n")[2]
        after = answer[place.end() : place.end() + 4000]
        if not before or before[-1].isspace() or _URL_END.search(before) or re.match(r"`?\]\(https?:", after):
            continue
        if (target := _target(before, tree)) is None:
            continue
        spelt, path, problem = target
        line, end = int(place[1]), int(place[2]) if place[2] else None
        if problem is None:
            real = tree.file(path)
            if real not in files:
                files[real] = _lines(real)
            problem = _problem(files[real], line, end or line, _quotation(before.removesuffix(spelt), after))
        if (path, line, end) not in found or problem:
            found[path, line, end] = Checked(path, line, end, problem)
        if len(found) >= MAX_CITATIONS:
            break
    return list(found.values())


def _spellings(before: str) -> Iterator[str]:
    """Inside backticks or angle brackets a path may hold spaces, so the longer reading is tried first."""
    if (quoted := _QUOTED_PATH_END.search(before)) and " " in quoted[1]:
        yield quoted[1]
    if (plain := _PATH_END.search(before.rpartition(" ")[2])) and re.search(r"[^\W\d]", plain[0]):
        yield plain[0]


def _target(before: str, tree: Tree) -> tuple[str, str, str | None] | None:
    """The path as spelt, as resolved, and what is wrong with it. None when it only looks like a citation."""
    spelt, problem = "", None
    for spelt in _spellings(before):
        for name in dict.fromkeys([spelt, unquote(spelt)]):
            try:
                return spelt, tree.shown(str(tree.file(name))), None
            except OffLimits as error:
                problem = str(error)
    if problem is None:
        return None
    if problem == "no such file" and ("." in spelt or spelt[0].isupper()):
        matches = [name for name in tree.files if name.endswith(f"/{spelt}")]
        if len(matches) == 1:
            return _target(f"`{matches[0]}", tree) if matches[0] not in before else None
        if matches:
            return spelt, spelt, f"{len(matches)} files have this name"
    if _SOURCE.search(spelt) or problem.startswith("hidden") or (spelt[0] in "/~" and problem.startswith("outside")):
        return spelt, spelt.removeprefix("./"), problem
    return None


def _lines(path: Path) -> list[str] | None:
    try:
        found = text.decode(path.read_bytes()) if path.stat().st_size <= _MAX_FILE else None
    except OSError:
        return None
    if found is None:
        return None
    return found.text.removesuffix("\n").split("\n") if found.text else []


def _quotation(before: str, after: str) -> list[str]:
    """The pieces of code that the answer says are at this place. A proposed edit or a mere name is not one."""
    if _LEADS_TO_EDIT.search(before.rpartition(". ")[2]):
        return []
    if block := _BLOCK_AFTER.match(after):
        quoted = re.sub(r"(?m)^\s*\d+(?:\t|: | \| )", "", block[1])
    elif inline := _QUOTE_AFTER.match(after) or _QUOTE_BEFORE.search(before):
        quoted = inline[1] if re.search(r"[ =]", inline[1]) and not _PLACE.search(inline[1]) else ""
    else:
        return []
    pieces = (_squeezed(piece) for piece in re.split(r"\n|\.\.\.|…|(?:^|\s)(?:#|//) .*", quoted))
    return [piece for piece in pieces if len(piece) > 2]


def _squeezed(code: str) -> str:
    return "".join(code.split())


def _problem(lines: list[str] | None, first: int, last: int, quotation: list[str]) -> str | None:
    if lines is None:
        return "not a text file that can be checked"
    if last < first:
        return "the range runs backwards"
    if first < 1 or last > len(lines):
        return f"the file has {text.counted(len(lines), 'line')}"
    near = _squeezed("".join(lines[max(first - 1 - _SLACK, 0) : last + _SLACK + 2 * len(quotation)]))
    missing = next((piece for piece in quotation if piece not in near), None)
    if missing is None:
        return None
    elsewhere = next((number for number, line in enumerate(lines, 1) if missing in _squeezed(line)), None)
    return f"the quoted code is at line {elsewhere}" if elsewhere else "the quoted code is not in the file"
