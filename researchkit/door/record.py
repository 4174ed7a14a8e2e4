"""What one member was served. Its `files_read`, its citations and next turn's list of changed files rest on this."""

import threading
from typing import NamedTuple

from researchkit.text.decoding import MIB

_MOST_KEPT = 32 * MIB  # characters of the files that one member read


class Reading(NamedTuple):
    path: str
    first_line: int
    last_line: int
    digest: str  # of the whole file, as it was then


class Record:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept = 0
        self.readings: list[Reading] = []
        self.versions: dict[str, dict[str, str]] = {}  # by path and digest, the text that was read
        self.glimpsed: set[str] = set()  # files seen through a search, a diff or blame
        self.patches: list[str] = []  # of the commits that it was shown
        self.searched = False
        self.digests: dict[str, str] = {}  # of each file that was read or matched, as it was then

    @property
    def files_read(self) -> list[str]:
        return list(dict.fromkeys(reading.path for reading in self.readings))

    @property
    def lines_read(self) -> dict[str, list[list[int]]]:
        ranges: dict[str, list[list[int]]] = {}
        for reading in list(self.readings):
            ranges.setdefault(reading.path, []).append([reading.first_line, reading.last_line])
        return ranges

    def read(self, reading: Reading, content: str | None = None) -> None:
        self.readings.append(reading)
        self.matched(reading.path, reading.digest, content)

    def matched(self, path: str, digest: str, content: str | None) -> None:
        """Lines of this file were served. `content` is all of it, unless it is too large."""
        self.digests[path] = digest
        self.glimpsed.add(path)
        if content is not None:
            self.saw(path, digest, content)

    def saw_patch(self, path: str, patch: str) -> None:
        with self._lock:
            self.glimpsed.add(path)
            if self._kept + len(patch) <= _MOST_KEPT:
                self.patches.append(patch)
                self._kept += len(patch)

    def saw(self, path: str, digest: str, content: str) -> None:
        """Keep this version of a file, to check citations against."""
        with self._lock:
            self.glimpsed.add(path)
            known = self.versions.get(path, {})
            if digest not in known and self._kept + len(content) <= _MOST_KEPT:
                self.versions[path] = known | {digest: content}
                self._kept += len(content)
