"""Reading the files that a CLI keeps about a conversation, in its private home."""

import mmap
from collections.abc import Iterator
from pathlib import Path

from researchkit.process.lines import Lines


def _newest(home: Path, pattern: str) -> Path | None:
    files = [path for path in home.glob(pattern) if path.is_file()]
    return max(files, key=lambda path: path.stat().st_mtime_ns, default=None)


def lines_newest_first(home: Path, pattern: str) -> Iterator[str]:
    """Read from the end, so that a long conversation costs no more than a short one."""
    path = _newest(home, pattern)
    if path is None or path.stat().st_size == 0:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = len(content)
        while end > 0:
            start = content.rfind(b"\n", 0, end) + 1
            if start < end:
                yield content[start:end].decode(errors="replace")
            end = start - 1


class Journal:
    """The lines that are added to a file from now on. The file need not exist yet."""

    def __init__(self, home: Path, pattern: str) -> None:
        self._home = home
        self._pattern = pattern
        self._path = _newest(home, pattern)
        self._position = self._path.stat().st_size if self._path else 0
        self._lines = Lines()

    def new_lines(self) -> list[str]:
        try:
            self._path = self._path or _newest(self._home, self._pattern)
            if self._path is None:
                return []
            with self._path.open("rb") as file:
                file.seek(self._position)
                added = file.read()
        except OSError:
            return []
        self._position += len(added)
        return self._lines.feed(added)
