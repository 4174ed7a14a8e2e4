"""Keeping keys and prompts out of text that others will see: a member's error, a log or a bug report."""

import re
from collections.abc import Iterable, Mapping

_SECRET_NAME = (
    r"[\w-]{0,40}(?:key|token|secret|password|passphrase|credential|auth(?!or\b)|header|signature)[\w-]{0,40}"
)
_NAMES_NO_SECRET = re.compile(r"env|author_|(?:file|path|dir|sock|credentials|mode|store|type|url)\Z", re.IGNORECASE)
_ASSIGNED = re.compile(
    rf"""(?P<name>{_SECRET_NAME})["']?\s*[:=]\s*(?:["'](?P<quoted>[^"'\n]+)|(?P<bare>[\w.~+/=-]+)$)""",
    re.IGNORECASE | re.MULTILINE,
)
_HEADER_VALUE = re.compile(r"(?:[\w-]+: *|Bearer |Basic )+(\S+)")
_WORD = re.compile(r"[\w+/=~-]{8,}")
_SHAPES = re.compile(
    r"(?<=://)[^/\s@]+(?=@)"  # a user and password in a URL
    r"|(?<=[?&])[\w-]+=[^\s&\"',)]+"
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|\b(?:sk-|xai-(?!official/)|AIza|ya29\.|eyJ)[\w.*-]{8,}"
)
_SHORTEST = 6  # a shorter value is a switch such as "true", and would match ordinary words
_MARK = "<redacted>"


class Redactor:
    def __init__(self, env: Mapping[str, str], files: Iterable[str], others: Iterable[str] = ()) -> None:
        """`files` is the text of settings and login files. Each line of `others` is taken out too."""
        keys = {value for name, value in env.items() if _is_secret_name(name)}
        for content in files:
            settings = _ASSIGNED.finditer(content)
            keys.update(each["quoted"] or each["bare"] for each in settings if _is_secret_name(each["name"]))
        keys.update([part for key in keys for part in _HEADER_VALUE.findall(key)])
        self._keys = {key.strip() for key in keys if len(key.strip()) >= _SHORTEST}
        lines = {line.strip() for other in others for line in other.split("\n")}
        self._values = sorted(self._keys | {line for line in lines if len(line) >= _SHORTEST}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        return _SHAPES.sub(_MARK, self._without_values(text))

    def finds_a_key_in(self, text: str) -> bool:
        """One that it was given, rather than something that only looks like one."""
        return self._without_values(text) != text

    def _without_values(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, _MARK)
        return _WORD.sub(self._unless_cut_from_a_key, text)

    def _unless_cut_from_a_key(self, word: re.Match[str]) -> str:
        """A long message is cut short, and may be cut inside one."""
        is_part = any(key.startswith(word[0]) or key.endswith(word[0]) for key in self._keys if " " not in key)
        return _MARK if is_part else word[0]


def _is_secret_name(name: str) -> bool:
    return bool(re.fullmatch(_SECRET_NAME, name, re.IGNORECASE)) and not _NAMES_NO_SECRET.search(name)
