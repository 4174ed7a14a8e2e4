"""Gitignore patterns. They may come with a cloned repository, so RE2 matches them: it cannot be made to hang."""

import re
import warnings
from collections.abc import Iterable

from pathspec import PathSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from researchkit.text.escaping import well_formed

MAX_LENGTH = 1000  # characters of one pattern
_AT_ONCE = 3000  # characters of patterns; RE2 refuses a set that is beyond its budget of memory
# To pathspec, src/* matches all that is below src. A mark at the end of each path and pattern makes it mean one level.
_FOLDER = "\ufdd0"
_FILE = "\ufdd1"


_NAMED_CLASS = re.compile(r"\[:.*:\]")  # such as [[:digit:]], which pathspec does not know
_UNCLOSED_BRACKET = re.compile(r"(?<!\\)\[(?![!^]?+.[^\]]*\])")


def is_usable(line: str) -> bool:
    return _pattern(line) is not None


class Patterns:
    def __init__(self, lines: Iterable[str], *, ignore_case: bool = False) -> None:
        self._fold = str.lower if ignore_case else str
        patterns = [pattern for line in lines if (pattern := _pattern(self._plain(line)))]
        self._last_first = [PathSpec(group, backend="re2") for group in _in_groups(patterns)][::-1]
        self._folders: dict[str, bool] = {}

    def verdict(self, relative: str, *, is_folder: bool = False) -> bool | None:
        """What the last pattern that matches this very path says: True to ignore it, False to keep it."""
        path = self._plain(relative) + (_FOLDER if is_folder else _FILE)
        for spec in self._last_first:
            if (verdict := spec.check_file(path).include) is not None:
                return verdict
        return None

    def covers(self, relative: str, *, is_folder: bool = False) -> bool:
        """Whether the path is matched, or a folder that it is in. As in git, nothing in such a one can be kept."""
        for slash in re.finditer("/", relative):
            folder = relative[: slash.start()]
            if folder not in self._folders:
                self._folders[folder] = bool(self.verdict(folder, is_folder=True))
            if self._folders[folder]:
                return True
        return bool(self.verdict(relative, is_folder=is_folder))

    def _plain(self, text: str) -> str:
        """RE2 takes only UTF-8, and pathspec's wildcards stop at a line break."""
        return self._fold(well_formed(text)).replace("\n", "\ufffd")


def _in_groups(patterns: list[GitIgnoreSpecPattern]) -> list[list[GitIgnoreSpecPattern]]:
    groups: dict[int, list[GitIgnoreSpecPattern]] = {}
    size = 0
    for pattern in patterns:
        size += len(str(pattern.pattern))
        groups.setdefault(size // _AT_ONCE, []).append(pattern)
    return list(groups.values())


def _pattern(line: str) -> GitIgnoreSpecPattern | None:
    """None for a line that is no pattern, which git passes over too."""
    text = line if line.endswith("\\ ") else line.rstrip(" ")
    name = text.removesuffix("/")
    if name in ("", "!") or name.startswith("#") or len(name) > MAX_LENGTH:
        return None
    if _NAMED_CLASS.search(name):
        return None
    name = _UNCLOSED_BRACKET.sub(r"\\[", name)  # or it would close on our mark
    if name.endswith("/**"):
        name += "/*"
    ending = _FOLDER if text.endswith("/") else f"[{_FOLDER}{_FILE}]"
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about brackets such as [[]
            return GitIgnoreSpecPattern(name + ending)
    except (ValueError, re.error):
        return None
