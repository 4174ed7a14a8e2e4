"""Text as people save it: with a BOM, as UTF-16 or a legacy code page, with any line ending."""

import contextlib
import re
from pathlib import Path
from typing import IO, NamedTuple

from researchkit.errors import Kind, ResearchKitError

MIB = 1024 * 1024
UTF8 = "utf-8"
_UNMARKED = ("utf-16-le", "utf-16-be")  # any bytes can be read so. Text has the zeros of its ASCII.


class Decoded(NamedTuple):
    text: str
    guessed: str | None = None  # the encoding, when the bytes did not settle it


def decode(data: bytes) -> Decoded | None:
    """The text with LF line ends, or None for binary data."""
    encoding = encoding_of(data)
    if encoding is None:
        return None
    text = data.decode(encoding, "replace").lstrip("\ufeff").removesuffix("\x1a")
    if "\0" in text or (encoding in _UNMARKED and data.count(0) * 4 < len(data)):
        return None
    if "\r" in text:
        text = re.sub(r"\r{1,2}\n|\r", "\n", text)
    return Decoded(text, guessed=None if encoding.lower().startswith("utf") else encoding)


def encoding_of(data: bytes) -> str | None:
    """None for binary data. Valid UTF-8 needs no guess, and chardet would call a log with colours in it binary."""
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return UTF8

    import chardet  # slow to load, and seldom needed

    web = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(data, max_bytes=len(data), encoding_era=web, prefer_superset=True)["encoding"]


def read_stream(stream: IO[bytes], name: str, limit: int) -> Decoded:
    """Read at most `limit` bytes, so that an endless or huge input is refused at once."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        if limit < MIB:  # one of our own settings files
            raise ResearchKitError(f"{name} is over {limit // 1024} KiB.", "Shorten it.", kind=Kind.TOO_LARGE)
        hint = "Send the part that matters; members can read the project's files themselves."
        raise ResearchKitError(f"{name} is over {limit / MIB:g} MiB.", hint, kind=Kind.TOO_LARGE)
    if (found := decode(data)) is None:
        raise ResearchKitError(f"{name} is binary, not text.", "Convert it to text, or leave it out.")
    return found


def read_file(path: Path, limit: int = MIB) -> Decoded:
    with opened(path) as file:
        return read_stream(file, str(path), limit)


def opened(path: Path) -> IO[bytes]:
    try:
        return path.expanduser().open("rb")
    except IsADirectoryError:
        raise ResearchKitError(f"{path} is a folder.", "Name a file in it.") from None
    except (FileNotFoundError, RuntimeError):  # expanduser raises RuntimeError for an unknown user
        raise ResearchKitError(f"{path} does not exist.", "Give the path of a file.") from None
    except ValueError:
        raise ResearchKitError(f"{str(path)!r} is not a valid path.", "Give the path of a file.") from None
    except OSError as error:
        raise ResearchKitError(f"{path} cannot be read: {error.strerror}.", "Check the path and its mode.") from None
