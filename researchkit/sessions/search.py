"""Searching the text of a session, one turn at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from researchkit.config.text import one_line

_BEFORE = 24  # characters of a snippet before the word
_SNIPPET = 160
_BOILERPLATE = ("chairs", "notes", "support", "again")  # the parts of a result that are alike in every session


def snippet(turns: Iterable[dict[str, Any]], words: Sequence[str]) -> str | None:
    """From the text that has the most of the words. None unless each is somewhere in the session."""
    wanted = {word.casefold() for word in words}
    missing = set(wanted)
    best = ""
    most = 0
    for text in (text for turn in turns for text in _texts(turn)):
        folded = text.casefold()
        found = {word for word in wanted if word in folded}
        if len(found) > most:
            best = text
            most = len(found)
        missing -= found
        if not missing:
            return _around(best, words)
    return None


def _texts(turn: dict[str, Any]) -> Iterator[str]:
    yield str(turn.get("question", ""))
    for answer in turn.get("answers") or []:
        if isinstance(answer, dict):
            yield str(answer.get("text", ""))
    yield from _sentences(turn.get("result"))


def _sentences(value: object) -> Iterator[str]:
    if isinstance(value, str) and " " in value:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _sentences(item)
    elif isinstance(value, dict):
        yield from _sentences([item for key, item in value.items() if key not in _BOILERPLATE])


def _around(text: str, words: Sequence[str]) -> str:
    found = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    start = max(found.start() - _BEFORE, 0) if found else 0
    excerpt = one_line(text[start : start + 2 * _SNIPPET], _SNIPPET)
    return f"…{excerpt}" if start else excerpt
