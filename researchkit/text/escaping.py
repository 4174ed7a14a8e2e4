"""Keeping text from being obeyed by a terminal or a CI runner, or from breaking what stores it."""

import json
import re

_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?:vso)?(?=\[)", re.MULTILINE)


def well_formed(text: str) -> str:
    """Without surrogates, which UTF-8 cannot hold. A pair that a stream split is joined; a lone one is replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def inert(text: str) -> str:
    """Control characters become their pictures, such as ␛, so that nothing is obeyed and nothing vanishes."""
    return _OBEYED.sub(_picture, text.replace("\r\n", "\n"))


def _picture(control: re.Match[str]) -> str:
    return chr(0x2400 + ord(control[0])) if control[0] < " " else "\ufffd"


def without_commands(text: str) -> str:
    """A CI runner obeys a line of a job's output that starts with ::, and ##[ or ##vso[ anywhere in one."""
    return _CI_COMMAND.sub(r"\g<0>\\", text)


def as_json(value: object, *, indent: int | None = None) -> str:
    """With the same value, but nothing that a terminal or a CI runner would obey."""
    text = json.dumps(value, indent=indent).replace("\x7f", "\\u007f")
    return re.sub(r"(##(?:vso)?)\[", r"\1\\u005b", text)
