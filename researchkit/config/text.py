"""Text as people save it: with a BOM, as UTF-16 or a legacy code page, with any line ending."""

import codecs
import json
import re
from pathlib import Path
from typing import IO, NamedTuple

from researchkit.errors import ResearchKitError

MIB = 1024 * 1024
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # starts with the UTF-16 mark, so it comes first
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE = 8192
_CONTROL = re.compile(rb"[\x00-\x07\x0e-\x19\x1c-\x1f]")
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?:vso)?(?=\[)", re.MULTILINE)
# For a pattern that must pass over code in Markdown: put it first among the alternatives.
CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`)"
_HIGH_RUN = re.compile(rb"[\x80-\xff]{4}")


class Text(NamedTuple):
    text: str
    guessed: str | None = None  # the encoding, when the bytes did not settle it


def decode(data: bytes) -> Text | None:
    """The text with LF line ends, or None for binary data."""
    found = _decode(data)
    if found is None or "\0" in found.text:
        return None
    text = found.text.lstrip("\ufeff").removesuffix("\x1a")
    if "\r" in text:
        text = re.sub(r"\r{1,2}\n|\r", "\n", text)
    return Text(text, found.guessed)


def decode_exactly(data: bytes) -> str | None:
    """As `decode`, but line ends and marks are kept: in a diff they may be the change."""
    if b"\0" in data:
        return None
    found = _decode(data)
    return found.text if found else None


def _decode(data: bytes) -> Text | None:
    wide_encoding = _marked_encoding(data) or _unmarked_utf16(data)
    if wide_encoding:
        try:
            return Text(data.decode(wide_encoding))
        except UnicodeDecodeError:
            return None
    try:
        return Text(data.decode())
    except UnicodeDecodeError:
        return None if _looks_binary(data) else _guess(data)


def _looks_binary(data: bytes) -> bool:
    """It has a NUL, or over one byte in 50 is a control character."""
    if b"\0" in data:
        return True
    sample = data[:_SAMPLE]
    controls = len(_CONTROL.findall(sample))
    return controls * 50 > len(sample)


def _marked_encoding(data: bytes) -> str | None:
    for bom, encoding in _BOMS:
        if data.startswith(bom):
            return encoding
    return None


def _unmarked_utf16(data: bytes) -> str | None:
    sample = data[:_SAMPLE]
    if b"\0" not in sample:
        return None
    even_bytes = sample[::2]
    odd_bytes = sample[1::2]
    if _is_mostly_latin(high_bytes=odd_bytes, low_bytes=even_bytes):
        return "utf-16-le"
    if _is_mostly_latin(high_bytes=even_bytes, low_bytes=odd_bytes):
        return "utf-16-be"
    return None


def _is_mostly_latin(*, high_bytes: bytes, low_bytes: bytes) -> bool:
    """Whether most of these UTF-16 units have a high byte of zero, and none of those is a control character."""
    if high_bytes.count(0) <= 0.7 * len(high_bytes):
        return False
    latin = bytes(low for low, high in zip(low_bytes, high_bytes, strict=False) if high == 0)
    return not _CONTROL.search(latin)


def _guess(data: bytes) -> Text:
    lenient = data.decode(errors="replace")
    valid_beyond_ascii = len(re.findall(r"[^\x00-\x7f\ufffd]", lenient))
    invalid = lenient.count("\ufffd")
    if valid_beyond_ascii > 4 * invalid:
        return Text(lenient, guessed="UTF-8 with a few invalid bytes")
    # Western text has its accents one or two at a time, and detectors mistake it for other Latin code pages.
    if _HIGH_RUN.search(data):
        from charset_normalizer import from_bytes

        if best := from_bytes(data).best():
            return Text(str(best), guessed=best.encoding)
    return Text(data.decode("cp1252", errors="replace"), guessed="Windows-1252")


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
    """Without the lone surrogates that bad bytes in argv or a JSON escape leave, which UTF-8 cannot hold."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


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
