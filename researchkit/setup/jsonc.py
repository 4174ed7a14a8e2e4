"""Setting and removing one member of a JSON document, leaving every other byte, comments included, as it is.

The text must already have parsed. No maintained library edits JSON with comments in place.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from researchkit.harnesses.settings import loose_json

_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}\[\]:,]|[^\s{}\[\]:,/]+""", re.DOTALL)


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int
    comma: int | None  # the one that follows it


def _tokens(text: str, start: int) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, start) if not token[0].startswith("/"))


def _members(text: str, start: int) -> tuple[list[_Member], int, int]:
    """The members of the object that opens at or after `start`, and where its two braces are."""
    tokens = _tokens(text, start)
    opening = next(tokens).start()
    members: list[_Member] = []
    run: list[re.Match[str]] = []
    depth = 0
    for token in tokens:
        if depth == 0 and token[0] in (",", "}"):
            if run:
                key = loose_json(run[0][0]) if run[0][0][0] in "\"'" else run[0][0]
                comma = token.start() if token[0] == "," else None
                members.append(_Member(key, run[0].start(), run[2].start(), run[-1].end(), comma))
            if token[0] == "}":
                return members, opening, token.start()
            run = []
        else:
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            run.append(token)
    raise ValueError("the object never closes")


def edit(text: str, path: list[str], value: Any, start: int = 0, depth: int = 1) -> str:
    """Set the member at `path`. A `value` of None removes it."""
    members, opening, closing = _members(text, start)
    found = next((member for member in reversed(members) if member.key == path[0]), None)
    if found and path[1:]:
        return edit(text, path[1:], value, found.value, depth + 1)
    if value is None:
        return _without(text, members, found, opening, closing) if found else text
    for key in reversed(path[1:]):
        value = {key: value}
    unit = step[1] if (step := re.search(r"\n([ \t]+)\S", text)) else "  "
    written = json.dumps(value, indent=unit).replace("\n", "\n" + unit * depth)
    if found:
        return text[: found.value] + written + text[found.end :]
    # First in the object: then no other member needs a comma, and no comment changes its neighbour.
    entry = f"\n{unit * depth}{json.dumps(path[0], ensure_ascii=False)}: {written}{',' if members else ''}"
    closer = "\n" + unit * (depth - 1) if closing == opening + 1 else ""
    return text[: opening + 1] + entry + closer + text[opening + 1 :]


def _without(text: str, members: list[_Member], found: _Member, opening: int, closing: int) -> str:
    start = len(text[: found.start].rstrip(" \t").removesuffix("\n"))
    if "//" in text[:start].rpartition("\n")[2]:  # the line break ends a comment, so it stays
        start = found.start
    if found.comma is not None:
        return text[:start] + text[found.end : found.comma] + text[found.comma + 1 :]
    if len(members) == 1:
        inside = text[opening + 1 : start] + text[found.end : closing]
        return text[: opening + 1] + (inside if inside.strip() else "") + text[closing:]
    comma = members[-2].comma
    assert comma is not None
    return text[:comma] + text[comma + 1 : start] + text[found.end :]
