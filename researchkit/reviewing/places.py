"""From the place that a member names to a real one, with its code."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from researchkit.config import log
from researchkit.project import contents
from researchkit.project.frozen.edits import Spot
from researchkit.project.tree import Missing, OffLimits, Tree
from researchkit.reviewing.findings import Excerpt, Place
from researchkit.text.wording import counted, one_line

_AROUND = 2  # lines shown on each side
_WIDEST = 200  # characters kept of a line
NO_SUCH_FILE_NOW = "no such file now"
_NOT_LOOKED_UP = "researchkit could not look it up"
_NO_PLACE = ("", "n/a", "none", "null", "unknown", "general", "-", ".")


def text_in(tree: Tree, name: str) -> str | None:
    """As a member would get it. None for a file that is missing, hidden, binary or huge."""
    try:
        content = contents.whole(tree.file(name))
        return None if content is None else tree.mask_for(name)(contents.decoded(content))
    except (OffLimits, OSError):
        return None


class Locator:
    def __init__(self, tree: Tree, changed: Collection[str], renames: Mapping[str, str]) -> None:
        self._tree = tree
        self._changed = changed
        self._renames = renames
        self._lines = lru_cache(maxsize=8)(self._read_lines)

    def locate(self, path: str | None, line: int | None) -> Place:
        """It never raises: a finding matters more than its place."""
        try:
            return self._place(path, line)
        except Exception as error:
            log.debug("%r could not be placed: %r", path, error)
            name = one_line(path or "", _WIDEST) or None
            return Place(path=name, line=line, in_project=name in self._changed, place_problem=_NOT_LOOKED_UP)

    def exactly(self, path: str, line: int | None, *, may_shorten: bool) -> Place:
        """Of a file that was the project's. With `may_shorten`, a line past its end stands for its last."""
        if not self._tree.has(path):
            return Place(path=path, line=line, in_project=True, place_problem=NO_SUCH_FILE_NOW)
        if line and may_shorten and (lines := self._lines(path)):
            line = min(line, len(lines))
        return self._in_file(path, line)

    def nearest_alike(self, place: Place) -> Spot:
        """Where there is no earlier tree to follow it from: the nearest line that reads the same."""
        path = place.path or ""
        lines = (self._lines(path) or []) if place.own_line else []
        alike = [number for number, line in enumerate(lines, 1) if line[:_WIDEST].strip() == place.own_line]
        return Spot(path, min(alike, key=lambda number: abs(number - (place.line or 0)), default=place.line))

    def _place(self, path: str | None, line: int | None) -> Place:
        spelt = (path or "").strip("`'\" ")
        if spelt.lower() in _NO_PLACE and not self._tree.has(spelt):
            return Place()
        name = self._name_meant(spelt)
        try:
            self._tree.file(name)
        except Missing as error:
            if name in self._changed:
                return Place(path=name, line=line, in_project=True, place_problem=NO_SUCH_FILE_NOW)
            return Place(path=one_line(name, _WIDEST), line=line, place_problem=str(error))
        except (OffLimits, OSError) as error:
            return Place(path=one_line(name, _WIDEST), line=line, place_problem=str(error))
        return self._in_file(name, line)

    def _name_meant(self, spelt: str) -> str:
        """Models write a/x.py as in a diff, an absolute path, backslashes, or the file's name alone."""
        for guess in (spelt, spelt.replace("\\", "/"), re.sub(r"\A[ab]/", "", spelt), spelt.lstrip("/")):
            name = self._tree.shown(guess)
            name = self._renames.get(name, name)
            if name in self._changed or (not name.startswith("/") and self._tree.has(name)):
                return name
        endings = [name for name in self._changed if name.endswith(f"/{spelt}")]
        return endings[0] if len(endings) == 1 else spelt

    def _in_file(self, name: str, line: int | None) -> Place:
        place = Place(path=name, line=line, in_project=not name.startswith(("/", "../", "~")))
        lines = self._lines(name) if line else None
        if line is None or lines is None:
            return place
        if line > len(lines):
            place.place_problem = f"the file has {counted(len(lines), 'line')}"
            return place
        first = max(line - _AROUND, 1)
        shown = lines[first - 1 : line + _AROUND]
        place.code = Excerpt(first_line=first, lines=[text[:_WIDEST] for text in shown])
        return place

    def _read_lines(self, name: str) -> list[str] | None:
        text = text_in(self._tree, name)
        return None if text is None else contents.lines_of(text)
