"""Text as people save it: with a BOM, as UTF-16 or a legacy code page, with any line ending."""

import contextlib
import json
import re
from pathlib import Path
from typing import IO, NamedTuple

from researchkit.errors import ResearchKitError

MIB = 1024 * 1024
UTF8 = "utf-8"
_UNMARKED = ("utf-16-le", "utf-16-be")  # any bytes can be read so. Text has the zeros of its ASCII.
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?:vso)?(?=\[)", re.MULTILINE)
# For a pattern that must pass over code in Markdown: put it first among the alternatives.
CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`)"


class Text(NamedTuple):
    text: str
    guessed: str | None = None  # the encoding, when the bytes did not settle it


def decode(data: bytes) -> Text | None:
    """The text with LF line ends, or None for binary data."""
    encoding = encoding_of(data)
    if encoding is None:
        return None
    text = data.decode(encoding, "replace").lstrip("\ufeff").removesuffix("\x1a")
    if "\0" in text or (encoding in _UNMARKED and data.count(0) * 4 < len(data)):
        return None
    if "\r" in text:
        text = re.sub(r"\r{1,2}\n|\r", "\n", text)
    return Text(text, guessed=None if encoding.lower().startswith("utf") else encoding)


def encoding_of(data: bytes) -> str | None:
    """None for binary data. Valid UTF-8 needs no guess, and chardet would call a log with colours in it binary."""
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return UTF8
    import chardet

    web = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(data, max_bytes=len(data), encoding_era=web, prefer_superset=True)["encoding"]


def read_stream(stream: IO[bytes], name: str, limit: int) -> Text:
    """Read at most `limit` bytes, so that an endless or huge input is refused at once."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        if limit < MIB:  # one of our own settings files
            raise ResearchKitError(f"{name} is over {limit // 1024} KiB.", "Shorten it.", kind="too_large")
        hint = "Send the part that matters; members can read the project's files themselves."
        raise ResearchKitError(f"{name} is over {limit / MIB:g} MiB.", hint, kind="too_large")
    if (found := decode(data)) is None:
        raise ResearchKitError(f"{name} is binary, not text.", "Convert it to text, or leave it out.")
    return found


def read_file(path: Path, limit: int = MIB) -> Text:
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


def well_formed(text: str) -> str:
    """Without surrogates, which UTF-8 cannot hold. A pair that a stream split is joined; a lone one is replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def inert(text: str) -> str:
    """Control characters become their pictures, such as ␛, so that nothing is obeyed and nothing vanishes."""
    return _OBEYED.sub(_picture, text.replace("\r\n", "\n"))


def _picture(control: re.Match[str]) -> str:
    return chr(0x2400 + ord(control[0])) if control[0] < " " else "\ufffd"


def without_commands(text: str) -> str:
    """A CI runner obeys a line of a job's output that starts with ::, and ##[ or ##vso[ anywhere in one."""
    return _CI_COMMAND.sub(r"\g<0>\\", text)


def as_json(value: object, *, indent: int | None = None) -> str:
    """With the same value, but nothing that a terminal or a CI runner would obey."""
    text = json.dumps(value, indent=indent).replace("\x7f", "\\u007f")
    return re.sub(r"(##(?:vso)?)\[", r"\1\\u005b", text)


def one_line(text: str, width: int) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
