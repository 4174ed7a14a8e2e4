"""A file's text, in pieces, so that a large one is never held in memory."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from researchkit.project import masking
from researchkit.project.masking import Mask
from researchkit.project.tree import OffLimits
from researchkit.text import decoding

MAX_WHOLE = 8 * decoding.MIB  # a larger file is streamed, in the encoding that its start suggests
MAX_IMAGE = int(3.75 * decoding.MIB)  # the strictest API takes 5 MiB, after base64
_PIECE = decoding.MIB
_LONGEST_KEY = 20_000  # characters
_IMAGE_SIGNS = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_SNIFFED = 8000  # bytes, as in git: a NUL further on, as a crash leaves in a log, does not make a file binary
_CONTROL = re.compile(rb"[\x01-\x07\x0e-\x1a\x1c-\x1f]")
_LONE_CR = re.compile(rb"\r(?!\r?\n)")
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
PDF = "application/pdf"


class Binary(OffLimits):
    def __init__(self) -> None:
        super().__init__("a binary file")


class Block(NamedTuple):
    """Whole lines, with LF between them. Only a line longer than a piece goes on in the next block."""

    first_line: int
    text: str


def media_type(head: bytes) -> str | None:
    """Of an image or a PDF, from its first bytes."""
    if head.startswith(b"%PDF-"):
        return PDF
    for sign, image_type in _IMAGE_SIGNS.items():
        if head.startswith(sign):
            return image_type
    return None


def media_type_of(path: Path) -> str | None:
    with path.open("rb") as file:
        return media_type(file.read(16))


def looks_binary(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_SNIFFED)
    return not head.startswith(_UTF16_MARKS) and not _is_text_in_bytes(head)


def _is_text_in_bytes(head: bytes) -> bool:
    """Source with a stray NUL in it still runs."""
    nuls = head.count(0)
    return nuls == 0 or (nuls * 4 < len(head) and not _CONTROL.search(head))


def digest(path: Path, content: bytes | None = None) -> str:
    """Tells whether a file has changed. `content` is what was read of it, if that is at hand."""
    status = path.stat()
    if content is None:
        if status.st_size > MAX_WHOLE:
            return f"{status.st_size}:{status.st_mtime_ns}"
        content = path.read_bytes()
    return hashlib.sha256(content).hexdigest()[:16]


def whole(path: Path) -> bytes | None:
    """None for a file that has to be streamed."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_WHOLE:
            return None
        return file.read(MAX_WHOLE)


def decoded(content: bytes) -> str:
    """Lines are counted as git counts them, so the CR of a progress bar ends none."""
    if _is_text_in_bytes(content[:_SNIFFED]) and not content.startswith(_UTF16_MARKS):
        content = content.replace(b"\0", b" ")
        if b"\r" in content and b"\n" in content:
            content = _LONE_CR.sub(b" ", content)
    found = decoding.decode(content)
    if found is None:
        raise Binary
    return found.text


def lines_of(content: str) -> list[str]:
    return content.removesuffix("\n").split("\n") if content else []


def blocks(path: Path, mask: Mask = masking.masked) -> Iterator[Block]:
    content = whole(path)
    if content is None:
        return _streamed(path, mask)
    return iter([Block(1, mask(decoded(content)))])


def _streamed(path: Path, mask: Mask) -> Iterator[Block]:
    if looks_binary(path):
        raise Binary
    line = 1
    with path.open(encoding=_encoding_of(path), errors="replace", newline="\n") as stream:
        while piece := stream.read(_PIECE):
            if not piece.endswith("\n"):
                piece += stream.readline(_PIECE)
            if masking.ends_inside_a_key(piece):
                piece += "".join(stream.readlines(_LONGEST_KEY))
            plain = piece.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", " ").replace("\0", " ")
            yield Block(line, mask(plain))
            line += piece.count("\n")


def _encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_PIECE // 16) + file.readline(_PIECE)
    return decoding.encoding_of(head) or decoding.UTF8
