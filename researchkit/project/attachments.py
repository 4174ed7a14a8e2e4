"""A question and what is attached to it, read the way people really have them."""

import fcntl
import os
import stat
import sys
import termios
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from researchkit.config import text
from researchkit.errors import ResearchKitError
from researchkit.project import diff
from researchkit.project.tree import Tree

MAX_INPUT = 4 * text.MIB


class Attachment(NamedTuple):
    name: str
    text: str


class Attach(NamedTuple):
    """What the caller asked to have attached."""

    files: Sequence[str | Path] = ()
    diff: bool = False
    base: str | None = None


def read_stdin() -> str:
    if sys.stdin is None:
        raise ResearchKitError("Standard input is closed.", "Pipe the text in, or give it as an argument.")
    return text.read_stream(sys.stdin.buffer, "Standard input", MAX_INPUT).text


def stdin_has_data() -> bool:
    """Found without reading, since standard input may be a pipe that never ends, or the caller's own."""
    try:
        return stat.S_ISFIFO(os.fstat(0).st_mode) and any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:
        return False


def checked_question(question: str | None, what: str = "question") -> str:
    question = text.well_formed(question or "").replace("\0", "").strip()
    if not question.strip("\ufeff\u200b"):
        raise ResearchKitError(f"The {what} is blank.", "Give it in quotes, or give - to read it from standard input.")
    return question


def gather(question: str, attach: Attach, tree: Tree) -> tuple[list[Attachment], list[str]]:
    """The attachments, and notices about them."""
    attachments, notices = [], []
    room = _spend(MAX_INPUT, question)
    for path in dict.fromkeys(map(Path, attach.files)):
        found = text.read_file(path, MAX_INPUT)
        name = text.well_formed(str(path))
        room = _spend(room, found.text)
        attachments.append(Attachment(name, found.text))
        if found.guessed:
            notices.append(f"{name} is not UTF-8; it was read as {found.guessed}, which is a guess.")
        if not found.text.strip():
            notices.append(f"{name} is empty.")
        if path.name in tree.hidden:
            notices.append(f"{name} looks like a secret. It is attached because you named it.")
    if attach.diff or attach.base is not None:
        changes = diff.collect(tree, attach.base, uncommitted=attach.diff)
        _spend(room, changes.text)
        attachments.append(Attachment(changes.name, changes.text))
        notices += changes.notices
    return attachments, notices


def _spend(room: int, content: str) -> int:
    room -= len(content.encode())
    if room < 0:
        hint = "Attach less; members can read the project's files themselves."
        raise ResearchKitError("The question and its context are over 4 MiB.", hint, kind="too_large")
    return room
