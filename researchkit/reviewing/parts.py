"""Splitting a change into parts that each fit one prompt, with the line numbers that a finding should cite."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from researchkit.text.escaping import well_formed

MAX_PART = 150_000  # characters: about 40,000 tokens. Models miss more in a longer diff, and need room to read.
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|fun|sub|struct|interface|type) +(?:\([^)]*\) *)?(\w+)")
_SUBJECT = re.compile(r"\b(?!(?:if|for|while|return|switch|else|func)\b)(\w++) *[(=:]")
_READ_FOR_NAMES = 200  # characters of a line
_GUTTER = 6


class Part(NamedTuple):
    text: str
    files: list[str]


def numbered(patch: str) -> str:
    """Each line that is in the new version starts with its number there."""
    lines = []
    number = None
    for line in well_formed(patch).removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
            lines.append(line)
        elif number is None or line.startswith("diff --git "):
            number = None
            if not line.startswith("index "):
                lines.append(line)
        elif line.startswith(("-", "\\")):
            lines.append(" " * _GUTTER + line)
        else:
            lines.append(f"{number:>{_GUTTER - 1}} {line}")
            number += 1
    return "\n".join(lines) + "\n"


class Outline(NamedTuple):
    """Of one file's patch, by the numbers of the new version."""

    added: frozenset[int]
    shown: frozenset[int]  # with the context
    edits: list[tuple[int, int]]  # the first and the last line of each; a deletion is at the line that follows it
    names: frozenset[str]  # that the edited lines define or call, and of the functions that they are in


@lru_cache(maxsize=64)
def outline(patch: str) -> Outline:
    added, shown, names = set(), set(), set()
    edits: list[tuple[int, int]] = []
    number = 0
    function = ""
    for line in patch[max(patch.find("\n@@"), 0) :].split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
            continue
        if defined := _DEFINITION.search(line, 0, _READ_FOR_NAMES):
            function = defined[1]
        if line.startswith(("+", "-")):
            goes_on = edits and edits[-1][1] >= number - 1
            edits.append((edits.pop()[0] if goes_on else number, number))
            subject = _SUBJECT.search(line, 0, _READ_FOR_NAMES)
            names.update([function, subject[1] if subject else ""])
        if line.startswith("+"):
            added.add(number)
        if line.startswith(("+", " ")):
            shown.add(number)
            number += 1
    return Outline(frozenset(added), frozenset(shown), edits, frozenset(names - {""}))


def split(patches: Iterable[tuple[str, str]]) -> Iterator[Part]:
    """`patches` has each file's name and patch. A file is cut only if it does not fit a part by itself."""
    texts: list[str] = []
    names: list[str] = []
    size = 0
    for name, patch in patches:
        for piece in _pieces(numbered(patch)):
            if texts and size + len(piece) > MAX_PART:
                yield Part("".join(texts), names)
                texts = []
                names = []
                size = 0
            texts.append(piece)
            names.append(name)
            size += len(piece)
    if texts:
        yield Part("".join(texts), names)


def _pieces(patch: str) -> Iterator[str]:
    """Each after the first says again which file it is from."""
    heading = patch.partition("\n")[0] + " (continued)\n"
    room = MAX_PART - len(heading)
    start = 0
    while start < len(patch):
        end = start + room
        if end < len(patch):
            end = patch.rfind("\n", start, end) + 1 or end
        yield (heading if start else "") + patch[start:end]
        start = end
