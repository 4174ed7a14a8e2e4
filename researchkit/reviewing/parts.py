"""Splitting a change into parts that each fit one prompt, with the line numbers that a finding should cite."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from researchkit.text.escaping import well_formed

MAX_PART = 150_000  # characters: about 40,000 tokens. Models miss more in a longer diff, and need room to read.
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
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
