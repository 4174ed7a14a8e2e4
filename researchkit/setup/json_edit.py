"""Setting and removing one member of a JSON document, leaving every other byte, comments included, as it is.

The text must already have parsed. No maintained library edits JSON with comments in place.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from researchkit.setup import blocks
from researchkit.text import jsonc


class _Member(NamedTuple):
    """A key with its value, and their positions in the text."""

    key: str
    start: int
    value_start: int
    end: int
    comma: int | None  # the one that follows it


class _Object(NamedTuple):
    members: list[_Member]
    opening: int  # the positions of its braces
    closing: int

    def member(self, key: str) -> _Member | None:
        found = [member for member in self.members if member.key == key]
        if len(found) > 1:
            raise ValueError(f"it has {key} twice")
        return found[0] if found else None


def is_empty(text: str, path: Sequence[str]) -> bool:
    found = _object_at(text, path)
    return not text[found.opening + 1 : found.closing].strip()


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Set the member at `path`, whose object must exist."""
    parent = _object_at(text, path[:-1])
    indent = _indent_unit(text)
    line_start = blocks.line_end(text) + indent * len(path)
    value_text = json.dumps(value, indent=indent).replace("\n", line_start)
    if found := parent.member(path[-1]):
        return text[: found.value_start] + value_text + text[found.end :]
    # First in the object: then no other member needs a comma.
    entry = f"{line_start}{json.dumps(path[-1])}: {value_text}"
    if parent.members:
        entry += ","
    elif parent.closing == parent.opening + 1:
        entry += line_start.removesuffix(indent)  # the closing brace gets a line of its own
    inside = parent.opening + 1
    return text[:inside] + entry + text[inside:]


def _indent_unit(text: str) -> str:
    first_indented = re.search(r"\n([ \t]+)\S", text)
    return first_indented[1] if first_indented else "  "


def remove(text: str, path: Sequence[str]) -> str:
    parent = _object_at(text, path[:-1])
    found = parent.member(path[-1])
    if found is None:
        return text
    before = text[: found.start].rstrip(" \t").removesuffix("\n").removesuffix("\r")
    previous_line = before.rpartition("\n")[2]
    if "//" in previous_line and jsonc.comments(text[parent.opening : found.start]):
        before = text[: found.start]  # the line break ends a comment, so it stays
    if found.comma is not None:
        return before + text[found.end : found.comma] + text[found.comma + 1 :]
    if len(parent.members) > 1:  # it was the last, so the one before it needs no comma
        comma = parent.members[-2].comma
        assert comma is not None
        before = before[:comma] + before[comma + 1 :]
    elif not (before[parent.opening + 1 :] + text[found.end : parent.closing]).strip():
        return text[: parent.opening + 1] + text[parent.closing :]
    return before + text[found.end :]


def _object_at(text: str, path: Sequence[str]) -> _Object:
    found = _object(text, 0)
    for key in path:
        member = found.member(key)
        if member is None:
            raise ValueError(f"it has no {key}")
        found = _object(text, member.value_start)
    return found


def _object(text: str, start: int) -> _Object:
    """The one that opens at or after `start`."""
    tokens = jsonc.tokens(text, start)
    opening = next(tokens, None)
    if opening is None:
        raise ValueError("it holds only comments")
    members: list[_Member] = []
    member_tokens: list[re.Match[str]] = []
    depth = 0
    for token in tokens:
        symbol = token[0]
        ends_member = depth == 0 and symbol in (",", "}")
        if not ends_member:
            if symbol in ("{", "["):
                depth += 1
            elif symbol in ("}", "]"):
                depth -= 1
            member_tokens.append(token)
            continue
        if member_tokens:
            comma = token.start() if symbol == "," else None
            members.append(_member(member_tokens, comma))
        if symbol == "}":
            return _Object(members, opening=opening.start(), closing=token.start())
        member_tokens = []
    raise ValueError("an object never closes")


def _member(tokens: list[re.Match[str]], comma: int | None) -> _Member:
    """`tokens` are the key, the colon, and those of the value."""
    key = tokens[0]
    return _Member(
        key=json.loads(key[0]),
        start=key.start(),
        value_start=tokens[2].start(),
        end=tokens[-1].end(),
        comma=comma,
    )
