"""The text of a PDF. It is read in a process of its own, since a crafted file can take any time or memory."""

import sys
from functools import lru_cache
from pathlib import Path

from researchkit.process import programs
from researchkit.project.tree import OffLimits

SECONDS = 60.0
MAX_TEXT = 8_000_000  # characters
NO_TEXT = "[This page has no text. It may be a picture, which is not shown.]"


def text_of(path: Path) -> str:
    status = path.stat()
    return _extracted(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _extracted(path: Path, _modified: int, _size: int) -> str:
    done = programs.capture([*programs.helper(__name__), str(path)], timeout=SECONDS)
    if done.code:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise OffLimits(f"a PDF whose text cannot be read ({reason[:200]})")
    return done.text


def main() -> None:
    from pypdf import PdfReader

    written = 0
    for number, page in enumerate(PdfReader(sys.argv[1]).pages, 1):
        text = page.extract_text().strip() or NO_TEXT
        if written > MAX_TEXT:
            sys.stdout.buffer.write(f"[Page {number} and those after it are left out for length.]\n".encode())
            return
        written += sys.stdout.buffer.write(f"[Page {number}]\n{text}\n".encode(errors="replace"))
