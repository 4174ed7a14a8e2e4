"""A patch's bytes as text that reads as the file itself does: in its encoding, and with its credentials masked.

A patch has too little of a file to tell its encoding, or that a line belongs to a private key. The file is asked.
"""

import re
from collections.abc import Callable, Sequence

from researchkit.project import masking
from researchkit.project.masking import Mask
from researchkit.text import decoding

Versions = Callable[[], Sequence[bytes]]  # the whole file, before and after

_HUNK_HEADING = re.compile(r"^(@@ .*? @@) (.*)", re.MULTILINE)
_LONGEST_HEADING = 75  # git cuts one at 80 bytes, perhaps in the middle of a token


def decoded(patch: bytes, versions: Versions) -> str | None:
    """Line ends and marks are kept, since they may be the change. None for binary data."""
    if b"\0" in patch:
        return None
    if decoding.encoding_of(patch) == decoding.UTF8:
        return patch.decode()
    old, new = (decoding.encoding_of(version or patch) for version in versions())
    if old is None or new is None:
        return None
    legacy = old if new == decoding.UTF8 else new  # of the lines that both versions have
    header, hunk_mark, hunks = patch.partition(b"\n@@")
    encodings = {b"-": old, b"+": new}
    lines = [line.decode(encodings.get(line[:1], legacy), "replace") for line in (hunk_mark + hunks).split(b"\n")]
    return header.decode(errors="replace") + "\n".join(lines)


def masked(patch: str, mask: Mask, versions: Versions) -> str:
    if mask is masking.unmasked:
        return patch
    patch = _HUNK_HEADING.sub(_without_a_cut_word, patch)
    if masking.may_hold_part_of_a_key(patch):
        replacements = _masked_lines(versions())
        patch = "\n".join(_replaced(line, replacements) for line in patch.split("\n"))
    return mask(patch)


def _without_a_cut_word(heading: re.Match[str]) -> str:
    if len(heading[2].encode(errors="replace")) < _LONGEST_HEADING:
        return heading[0]
    return re.sub(r"[\w.+/=-]*\Z", "", heading[0]).rstrip()


def _masked_lines(versions: Sequence[bytes]) -> dict[str, str]:
    """Each line that masking changes, and what it becomes."""
    replacements: dict[str, str] = {}
    for found in filter(None, map(decoding.decode, versions)):
        pairs = zip(found.text.split("\n"), masking.masked(found.text).split("\n"), strict=True)
        replacements |= {line: hidden for line, hidden in pairs if line != hidden}
    return replacements


def _replaced(line: str, replacements: dict[str, str]) -> str:
    heading = _HUNK_HEADING.match(line)
    content = heading[2] if heading else line[1:].rstrip("\r")
    return line.replace(content, replacements[content], 1) if content in replacements else line
