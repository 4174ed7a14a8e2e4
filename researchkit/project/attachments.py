"""A question and what is attached to it, read the way people really have them."""

import fcntl
import os
import re
import shutil
import stat
import sys
import tempfile
import termios
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from researchkit.config.paths import real_path
from researchkit.config.settings import load_settings
from researchkit.errors import Kind, ResearchKitError
from researchkit.project import contents, masking, pdf
from researchkit.project.diff.attachment import collect
from researchkit.project.secrets import Secrets
from researchkit.project.stores import is_a_vendors_plan
from researchkit.project.tree import OffLimits, Tree
from researchkit.text import decoding
from researchkit.text.escaping import well_formed

MAX_INPUT = 4 * decoding.MIB  # of a question
MAX_PASTED = 500_000  # characters of files in the prompt: about 125,000 tokens
MAX_FILE = 100 * decoding.MIB
_SAMPLE = 64 * 1024


class Attachment(NamedTuple):
    """Either its text is pasted into the prompt, or its `content` is offered as a file called `file`."""

    name: str
    text: str = ""
    file: str | None = None
    content: IO[bytes] | None = None
    media_type: str | None = None
    size: int | None = None


class Attach(NamedTuple):
    """What the caller asked to have attached."""

    files: Sequence[str | Path] = ()
    diff: bool = False
    base: str | None = None
    by_model: bool = False  # a person may attach a secret by naming it; a model, calling a tool, may not


class _Loaded(NamedTuple):
    attachment: Attachment
    notices: list[str]


def read_stdin() -> str:
    if sys.stdin is None:
        raise ResearchKitError("Standard input is closed.", "Pipe the text in, or give it as an argument.")
    return decoding.read_stream(sys.stdin.buffer, "Standard input", MAX_INPUT).text


def stdin_has_data() -> bool:
    """Found without reading, since standard input may be a pipe that never ends, or the caller's own."""
    try:
        if not stat.S_ISFIFO(os.fstat(0).st_mode):
            return False
        waiting = fcntl.ioctl(0, termios.FIONREAD, bytes(4))  # a count of bytes, as a C int
    except OSError:
        return False
    return waiting != bytes(4)


def checked_question(question: str | None, what: str = "question") -> str:
    question = well_formed(question or "").replace("\0", "").strip()
    if not question.strip("\ufeff\u200b"):
        raise ResearchKitError(f"The {what} is blank.", "Give it in quotes, or give - to read it from standard input.")
    if len(question.encode()) > MAX_INPUT:
        raise ResearchKitError(f"The {what} is over 4 MiB.", "Attach the bulk of it as a file.", kind=Kind.TOO_LARGE)
    return question


def gather(attach: Attach, tree: Tree, taken: Collection[str] = ()) -> tuple[list[Attachment], list[str]]:
    """The attachments, and notices about them. `taken` are the names of files offered on earlier turns."""
    attachments: list[Attachment] = []
    notices: list[str] = []
    for path in dict.fromkeys(map(Path, attach.files)):
        name = well_formed(str(path))
        is_secret = may_hold_secrets(path, tree.secrets, by_model=attach.by_model)
        if is_secret and attach.by_model:
            raise ResearchKitError(f"{name} may hold secrets, so it was not sent.", "Leave it out.")
        room = MAX_PASTED - sum(len(item.text) for item in attachments)
        offered_now = [item.file for item in attachments]
        file_name = _free_name(path, taken={*taken, *offered_now})
        loaded = _load(path, name=name, file_name=file_name, room=room)
        mask = masking.unmasked if is_secret else tree.secrets.mask_for(real_path(os.path.expanduser(path)))
        pasted = mask(loaded.attachment.text)
        attachments.append(loaded.attachment._replace(text=pasted))
        if pasted != loaded.attachment.text:
            notices.append(f"The credentials in {name} are masked. To send them, add it to unhide in your config.")
        notices += loaded.notices
        if is_secret:
            notices.append(f"{name} looks like a secret. It is attached because you named it.")
    if attach.diff or attach.base is not None:
        changes = collect(tree, attach.base, uncommitted=attach.diff)
        attachments.append(Attachment(changes.name, changes.text))
        notices += changes.notices
    return attachments, notices


def _load(path: Path, *, name: str, file_name: str, room: int) -> _Loaded:
    """Text is pasted if it has no more than `room` characters. All else is offered as a file."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the attachment
    with decoding.opened(path) as source:
        head = source.read(_SAMPLE)
        media_type = contents.media_type(head)
        if media_type is None and not _looks_like_text(head):
            raise ResearchKitError(f"{name} is binary, not text.", "Attach text, a PNG, a JPEG or a PDF.")
        size = _copy(head, source, copy, name)
    offered = Attachment(name, file=file_name, content=copy, media_type=media_type, size=size)
    if media_type == contents.PDF:
        _require_readable_pdf(copy, name)
        return _Loaded(offered, notices=[f"Members can read the text of {name}, and not its pictures."])
    if media_type:
        _require_small_image(size, name)
        return _Loaded(offered, notices=[])
    pasted = _text_to_paste(copy, name, size=size, room=room)
    if pasted is None:
        notice = f"{name} is too large to paste, so it is offered as a file to read and search."
        return _Loaded(offered, notices=[notice])
    copy.close()
    return _Loaded(Attachment(name, text=pasted.text), notices=_notices_about_text(pasted, name))


def _text_to_paste(copy: IO[bytes], name: str, *, size: int, room: int) -> decoding.Decoded | None:
    """None when there is no room for it."""
    copy.seek(0)
    if size > 4 * MAX_PASTED:  # a character takes at most 4 bytes
        return None
    found = decoding.read_stream(copy, name, MAX_FILE)
    if len(found.text) > room:
        return None
    return found


def _notices_about_text(found: decoding.Decoded, name: str) -> list[str]:
    notices = []
    if found.guessed:
        notices.append(f"{name} is not UTF-8; it was read as {found.guessed}, which is a guess.")
    if not found.text.strip():
        notices.append(f"{name} is empty.")
    return notices


def _require_small_image(size: int, name: str) -> None:
    if size > contents.MAX_IMAGE:
        message = f"{name} is over {contents.MAX_IMAGE / decoding.MIB:g} MiB, which is more than models take."
        raise ResearchKitError(message, "Scale it down, or crop it.", kind=Kind.TOO_LARGE)


def _require_readable_pdf(copy: IO[bytes], name: str) -> None:
    with tempfile.NamedTemporaryFile() as named:
        copy.seek(0)
        shutil.copyfileobj(copy, named)
        named.flush()
        try:
            pdf.text_of(Path(named.name))
        except OffLimits as error:
            raise ResearchKitError(f"{name} is {error}.", "Attach its text, or its pages as PNG.") from None


def _looks_like_text(head: bytes) -> bool:
    """The sample may end in the middle of a character."""
    return any(decoding.decode(head[: len(head) - cut]) for cut in (0, 2))


def _copy(head: bytes, source: IO[bytes], copy: IO[bytes], name: str) -> int:
    size = copy.write(head)
    while piece := source.read(decoding.MIB):
        size += copy.write(piece)
        if size > MAX_FILE:
            message = f"{name} is over {MAX_FILE // decoding.MIB} MiB."
            raise ResearchKitError(message, "Attach the part that matters.", kind=Kind.TOO_LARGE)
    return size


def _free_name(path: Path, taken: Collection[str | None]) -> str:
    safe = re.sub(r"[^\w.+-]", "_", well_formed(path.name))
    plain = safe.lstrip(".")[-60:] or "file"
    name = plain
    number = 1
    while name in taken:
        number += 1
        name = f"{number}-{plain}"
    return name


def may_hold_secrets(path: Path, secrets: Secrets, *, by_model: bool) -> bool:
    """The file may lie outside the project, so the folder that it is in has its say too."""
    full = os.path.abspath(os.path.expanduser(str(path).replace("\0", "")))
    if not os.path.exists(full) or os.path.isdir(full):
        return False
    if not os.path.isfile(full):  # a pipe or a device: for a model, that could only be the server's own
        return by_model
    real = real_path(full)
    if is_a_vendors_plan(real) and not secrets.hides_by_choice(real):
        return False
    if secrets.hides(full):
        return True
    if any(real.is_relative_to(folder) for folder in secrets.folders):
        return False
    secrets_there = Secrets.of([real.parent], load_settings(), search=False)
    return secrets_there.hides(full)
