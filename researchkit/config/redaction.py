"""Keeping keys and prompts out of text that is meant to be shown to others, such as a log or a bug report."""

import re
from collections.abc import Iterable, Mapping

_SECRET_NAME = r"[\w-]{0,40}(?:key|token|secret|password|passphrase|credential|auth|header|signature)[\w-]{0,40}"
_ASSIGNED = re.compile(rf"""{_SECRET_NAME}["']?\s*[:=]\s*["']([^"'\n]+)""", re.IGNORECASE)
_SHAPES = re.compile(
    r"(?<=://)[^/\s@]+(?=@)"  # a user and password in a URL
    r"|(?<=[?&])[\w-]+=[^\s&\"',)]+"
    r"|(?<=query_params\"=)\{[^}]*\}"
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|\b(?:sk-|xai-(?!official/)|AIza|ya29\.|eyJ)[\w.*-]{8,}"
)
_SHORTEST = 6  # a shorter value is a switch such as "true", and would match ordinary words
_MARK = "<redacted>"


class Redactor:
    def __init__(self, env: Mapping[str, str], files: Iterable[str], prompts: Iterable[str] = ()) -> None:
        """`files` is the text of settings and login files."""
        values = {value for name, value in env.items() if re.fullmatch(_SECRET_NAME, name, re.IGNORECASE)}
        for content in files:
            values.update(_ASSIGNED.findall(content))
        for prompt in prompts:
            values.update(line.strip() for line in prompt.split("\n"))
        self._values = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, _MARK)
        return _SHAPES.sub(_MARK, text)
