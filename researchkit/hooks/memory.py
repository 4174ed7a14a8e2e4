"""What the hooks remember of one conversation of an agent's, between one run and the next."""

import contextlib
import hashlib
import time
from pathlib import Path

from pydantic import BaseModel

from researchkit.config import private
from researchkit.config.paths import cache_dir

_KEPT_FOR = 30 * 24 * 3600  # seconds


class Checkout(BaseModel):
    tree: str  # of the working files. To stage or commit an edit does not change it.
    uncommitted: str  # a digest. To pull or switch branch does not change it.
    moves: int  # entries in HEAD's reflog


class Memory(BaseModel):
    before: Checkout | None = None  # the agent's next edits
    moves_at_the_start: int | None = None  # of the request
    is_at_work: bool = False  # it has begun on a request, and has not been let go since
    request: str | None = None
    sent_back: int = 0  # times, for that request
    plans: list[str] = []  # a digest of each that was reviewed
    plans_sent_back: int = 0  # for that request
    objection: str | None = None  # to the last plan, if that was sent back: what the user is told of its revision

    def begin(self, request: str | None) -> None:
        self.request = request
        self.sent_back = 0
        self.plans_sent_back = 0
        self.objection = None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def file_of(conversation: str, name: str = "json") -> Path:
    return private.make_dir(cache_dir() / "hooks") / f"{digest(conversation)}.{name}"


def note_folder(conversation: str, folder: Path) -> None:
    private.write(file_of(conversation, "folder"), str(folder), durable=False)


def folder_of(conversation: str) -> Path | None:
    """In which its newest request began, if that is still there."""
    try:
        folder = Path(file_of(conversation, "folder").read_text(encoding="utf-8"))
    except OSError:
        return None
    return folder if folder.is_dir() else None


def load(conversation: str) -> Memory:
    try:
        return Memory.model_validate_json(file_of(conversation).read_bytes())
    except (FileNotFoundError, ValueError):
        _forget_old_conversations(file_of(conversation).parent)
        return Memory()


def save(conversation: str, memory: Memory) -> None:
    private.write(file_of(conversation), memory.model_dump_json(), durable=False)


def _forget_old_conversations(folder: Path) -> None:
    for path in folder.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEPT_FOR:
                path.unlink()
