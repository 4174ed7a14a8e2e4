"""JSON with the comments and trailing commas that editors allow, read in time proportional to its length."""

import json
import re
from collections.abc import Iterator
from typing import Any

# An unclosed string or comment runs to the end, so that nothing is scanned twice.
_TOKEN = re.compile(r"""//[^\r\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\])*+"?|[{}\[\]:,/]|[^\s{}\[\]:,/"]+""", re.DOTALL)


def _is_comment(token: re.Match[str]) -> bool:
    return token[0].startswith(("//", "/*"))


def tokens(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Without the comments."""
    return (token for token in _TOKEN.finditer(text, start) if not _is_comment(token))


def comments(text: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(text) if _is_comment(token)]


def strict(text: str) -> str:
    """The same document as plain JSON. What is removed is blanked, so that positions in errors stay true."""
    blanked = []
    comma = None
    for token in _TOKEN.finditer(text):
        if _is_comment(token):
            blanked.append(token)
            continue
        if comma and token[0] in ("}", "]"):
            blanked.append(comma)
        comma = token if token[0] == "," else None
    pieces = []
    position = 0
    for token in sorted(blanked, key=re.Match.start):
        pieces += [text[position : token.start()], re.sub(r"[^\r\n]", " ", token[0])]
        position = token.end()
    return "".join([*pieces, text[position:]])


def loads(text: str) -> Any:
    """A text with no value in it is an empty object. Raises ValueError."""
    try:
        try:
            return json.loads(text)
        except ValueError:
            return json.loads(strict(text).rstrip() or "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
