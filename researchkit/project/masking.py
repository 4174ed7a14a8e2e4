"""Masking the credentials that stand in ordinary files. Only unmistakable forms count, and no line moves."""

import re
from collections.abc import Callable
from functools import cache

from researchkit.config.vendors import data

Mask = Callable[[str], str]

_KEY_MARK = "PRIVATE KEY"
_BASE64 = r"[A-Za-z0-9+/]"
_NOT_A_BOUNDARY = r"(?:(?!-----).)"
# Between its lines a key may have headers, quotes, escapes, or the code that joins them.
_KEY_LINES = (
    rf"(?P<head>{_NOT_A_BOUNDARY}{{0,200}}?)"
    rf"(?P<lines>{_BASE64}{{40,}}+(?:{_NOT_A_BOUNDARY}{{1,80}}?{_BASE64}{{32,}}+)*+"
    rf"(?:{_NOT_A_BOUNDARY}{{0,160}}(?=-----END))?)"
)
_SHORT_KEY = r"(?P<short>(?:[A-Za-z0-9+/=\s]|\\[nr])++(?=-----END))"
_PRIVATE_KEY = re.compile(
    rf"(?P<begin>-----BEGIN [A-Z0-9 ]{{0,30}}{_KEY_MARK}(?: BLOCK)?-----)(?:{_KEY_LINES}|{_SHORT_KEY})", re.DOTALL
)
_PIECE_OF_A_KEY = re.compile(rf"(?P<escape>\\[nr])|{_BASE64}(?:{_BASE64}|=|\\/){{3,}}")
_MAY_HOLD_PART_OF_A_KEY = re.compile(rf"{_BASE64}{{32}}|{_KEY_MARK}")
_INSIDE_A_WORD = re.compile(r"(?<!\\)[A-Za-z0-9]\Z")


def masked(text: str) -> str:
    if _KEY_MARK in text:
        text = _PRIVATE_KEY.sub(_without_key, text)
    for kind, form in _token_forms().items():
        text = _without_tokens(text, kind, form)
    return text


def unmasked(text: str) -> str:
    """The mask of a file that the user has named in `unhide`."""
    return text


def signs() -> list[str]:
    """Regular expressions, one of which matches any text that masking would change."""
    return [_KEY_MARK, *data("secrets")["tokens"].values()]


def may_hold_part_of_a_key(text: str) -> bool:
    return _MAY_HOLD_PART_OF_A_KEY.search(text) is not None


def ends_inside_a_key(text: str) -> bool:
    return text.rfind("-----BEGIN ") > text.rfind("-----END ")


def _marker(kind: str) -> str:
    return f"[masked: {kind}]"


@cache
def _token_forms() -> dict[str, re.Pattern[str]]:
    return {kind: re.compile(form, re.ASCII) for kind, form in data("secrets")["tokens"].items()}


def _without_tokens(text: str, kind: str, form: re.Pattern[str]) -> str:
    def replaced(token: re.Match[str]) -> str:
        label = token.groupdict().get("label") or ""
        if not label and _INSIDE_A_WORD.search(text, max(token.start() - 2, 0), token.start()):
            return token[0]
        return label + _marker(kind)

    return form.sub(replaced, text)


def _without_key(key: re.Match[str]) -> str:
    lines = key["lines"] or key["short"]
    hidden = _PIECE_OF_A_KEY.sub(lambda piece: piece["escape"] or _marker("private key"), lines)
    return key["begin"] + (key["head"] or "") + hidden
