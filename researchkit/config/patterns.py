"""Gitignore patterns, matched in bounded time.

The libraries for this turn a pattern into one regular expression, on which `*a*a*a*b` and a long name take for ever.
Here each name in a path is matched by itself with `fnmatch`, which does not backtrack.
"""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

MAX_LENGTH = 1000  # characters of one pattern
_ANY_DEPTH = "**"
_PIECE = re.compile(r"\\(.)|\[([!^]?)(\]?(?:\\.|[^\]\\])*+)\]|(\[)", re.DOTALL)


class Pattern(NamedTuple):
    names: tuple[str, ...]  # in fnmatch's spelling, one for each level
    negated: bool
    folders_only: bool


def parse(line: str) -> Pattern | None:
    """None for a blank line, a comment, or a line too long to be a pattern."""
    if len(line) > MAX_LENGTH or line.startswith("#"):
        return None
    text = line.rstrip(" ")
    if text != line and text.endswith("\\"):  # an escaped space
        text += " "
    negated = text.startswith("!")
    text = text.removeprefix("!")
    folders_only = text.endswith("/")
    text = text.removesuffix("/")
    if not text:
        return None
    for_fnmatch = tuple(_PIECE.sub(_for_fnmatch, name) for name in _levels(text))
    return Pattern(names=for_fnmatch, negated=negated, folders_only=folders_only)


def _levels(text: str) -> list[str]:
    if "/" in text:
        names = text.removeprefix("/").split("/")
    else:  # a bare name matches in any folder
        name = text.replace("**", "*")
        names = [_ANY_DEPTH, name]
    if names[-1] == _ANY_DEPTH:  # what is inside a folder, and not the folder itself
        names.append("*")
    return names


def _for_fnmatch(piece: re.Match[str]) -> str:
    escaped, negation, members, unclosed = piece.groups()
    if members is not None:
        opening = "[!" if negation else "["
        unescaped = re.sub(r"\\(.)", r"\1", members)
        return f"{opening}{unescaped}]"
    character = escaped or unclosed
    return f"[{character}]" if character in "*?[" else character


def literal(relative: str) -> str:
    """The pattern that matches this one path."""
    escaped = re.sub(r"([\\*?\[\] ])", r"\\\1", relative)
    return "/" + "".join(character if character.isprintable() else "?" for character in escaped)  # one line


class Patterns:
    def __init__(self, lines: Iterable[str], *, ignore_case: bool = False) -> None:
        self._fold = str.lower if ignore_case else str
        self._patterns = [pattern for line in lines if (pattern := parse(self._fold(line)))]
        self._folders: dict[str, bool] = {}

    @cached_property
    def _last_names(self) -> re.Pattern[str]:
        """Most names are matched by no pattern, and this tells so in one step."""
        names = dict.fromkeys(pattern.names[-1] for pattern in self._patterns)
        if not names:
            return re.compile("(?!)")  # never matches
        return re.compile("|".join(map(fnmatch.translate, names)))

    def verdict(self, relative: str, *, is_folder: bool = False) -> bool | None:
        """What the last pattern that matches this very path says: True to ignore it, False to keep it."""
        relative = self._fold(relative)
        if not self._last_names.match(relative.rpartition("/")[2]):
            return None
        names = relative.split("/")
        for pattern in reversed(self._patterns):
            if (is_folder or not pattern.folders_only) and _matches(pattern.names, names):
                return not pattern.negated
        return None

    def covers(self, relative: str, *, is_folder: bool = False) -> bool:
        """Whether the path, or a folder that it is in, is matched."""
        folder = relative.rpartition("/")[0]
        return self._covers_folder(folder) or bool(self.verdict(relative, is_folder=is_folder))

    def _covers_folder(self, folder: str) -> bool:
        unknown = []
        while folder and folder not in self._folders:
            unknown.append(folder)
            folder = folder.rpartition("/")[0]
        covered = self._folders.get(folder, False)
        for inner in reversed(unknown):
            covered = covered or bool(self.verdict(inner, is_folder=True))
            self._folders[inner] = covered
        return covered


def _matches(wanted: Sequence[str], names: Sequence[str]) -> bool:
    """After a mismatch, only the latest `**` takes one more level. Earlier ones need never be tried again."""
    if not fnmatch.fnmatchcase(names[-1], wanted[-1]):
        return False
    at_wanted = 0
    at_name = 0
    retry_wanted: int | None = None  # just after the latest `**`
    retry_name = 0  # the first name that it has not taken
    while at_name < len(names):
        if at_wanted < len(wanted) and wanted[at_wanted] == _ANY_DEPTH:
            at_wanted += 1
            retry_wanted = at_wanted
            retry_name = at_name
        elif at_wanted < len(wanted) and fnmatch.fnmatchcase(names[at_name], wanted[at_wanted]):
            at_wanted += 1
            at_name += 1
        elif retry_wanted is not None:
            retry_name += 1
            at_wanted = retry_wanted
            at_name = retry_name
        else:
            return False
    return at_wanted == len(wanted)
