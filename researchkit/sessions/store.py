"""One session's folder. `docs/architecture.md` describes the layout."""

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from researchkit.config import private
from researchkit.config.paths import sessions_dir
from researchkit.errors import Kind, Problem, ResearchKitError
from researchkit.sessions import leftovers, locks, upgrade
from researchkit.sessions.model import FORMAT, Header, Memory, ModeData, Turn, now

M = TypeVar("M", bound=BaseModel)
Files = Mapping[str, IO[bytes]]  # to keep, by their paths in the session's folder

ATTACHMENTS = "attachments"
MATERIALS = "materials"
_HEADER = "session.json"
_STATE_VERSION = 1
_VENDOR_SESSIONS = "vendor-sessions"


class VendorSession(NamedTuple):
    harness: str
    id: str


class _StateFile(BaseModel):
    version: int
    state: ModeData


def storage_error(error: OSError) -> ResearchKitError:
    hint = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Make it writable"
    hint += ", or set RESEARCHKIT_SESSIONS_DIR to another folder."
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        hint += " If an agent's sandbox blocks it, run researchkit outside the sandbox or through its MCP server."
    message = f"Cannot write to the sessions folder {sessions_dir()}: {error.strerror or error}."
    return ResearchKitError(message, hint, kind=Kind.STORAGE)


def damaged(path: Path, reason: object) -> ResearchKitError:
    hint = "It was left as it is. Restore it from a backup, or remove the session with `researchkit sessions rm`."
    return ResearchKitError(f"{path} is damaged: {reason}.", hint, kind=Kind.DAMAGED)


def _read(model: type[M], path: Path, upgraded: Callable[[upgrade.Fields], upgrade.Fields] = dict) -> M:
    try:
        stored = json.loads(path.read_bytes())
        if stored.get("format", FORMAT) > FORMAT:
            message = f"{path} is in format {stored['format']}, newer than this researchkit reads."
            raise ResearchKitError(message, "Upgrade researchkit to open it.", kind=Kind.NEWER_FORMAT)
        return model.model_validate(upgraded(stored))
    except OSError as error:
        raise damaged(path, error.strerror) from None
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise damaged(path, f"it has no valid {'.'.join(map(str, first['loc']))}") from None
    except (ValueError, RecursionError):
        raise damaged(path, "it is not JSON") from None
    except (LookupError, TypeError, AttributeError):
        raise damaged(path, "it is not in the form of a session") from None


def _write(path: Path, value: BaseModel) -> None:
    private.make_dir(path.parent)
    private.write(path, to_json(value, indent=1))


def shared_lock() -> contextlib.AbstractContextManager[None]:
    """Held while a session is made that another process may be making too."""
    return locks.holding(private.make_dir(sessions_dir()) / ".topics")


class Session:
    def __init__(self, folder: Path, how_found: Sequence[str] = ()) -> None:
        """`how_found` are notices that say which session `last` was."""
        self.folder = folder
        self.id = folder.name
        self.how_found = how_found

    # Making one

    @contextlib.contextmanager
    def creating(self) -> Iterator["Session"]:
        """Gives a stand-in to fill. The session then appears whole, or not at all."""
        stand_in = Session(private.make_dir(self.folder.with_name(f".new-{self.id}")))
        try:
            yield stand_in
            shutil.rmtree(self.folder, ignore_errors=True)
            os.rename(stand_in.folder, self.folder)
        except BaseException:
            shutil.rmtree(stand_in.folder, ignore_errors=True)
            raise

    def copy_from_foreign_file(self) -> None:
        """And again, whenever that has changed."""
        header, turns, memories = upgrade.read_foreign(self.id)
        try:
            with shared_lock():
                is_current = self.folder.exists() and self.header().updated_at == header.updated_at
                if is_current or not upgrade.is_foreign(self.id):
                    return
                with self.creating() as copy:
                    for turn in turns:
                        copy.save_turn(turn)
                    for seat, memory in memories.items():
                        copy.remember(seat, memory)
                    _write(copy.folder / _HEADER, header)
                    private.write(copy.folder / upgrade.COPY_MARK, header.updated_at)
        except OSError as error:
            raise storage_error(error) from None

    # Its header and its turns

    def editing(self) -> contextlib.AbstractContextManager[None]:
        """Held for a moment around each change to a file that several processes write."""
        return locks.holding(self.folder / "lock")

    def header(self) -> Header:
        header = _read(Header, self.folder / _HEADER)
        count = header.turn_count
        while os.path.exists(self._turn_file(count + 1)):  # a crash between the two writes
            count += 1
        return header.model_copy(update={"turn_count": count})

    def save_header(self, header: Header) -> Header:
        """While `editing`. Returns it as it was stored."""
        stored = header.model_copy(update={"format": FORMAT, "updated_at": now()})
        _write(self.folder / _HEADER, stored)
        return stored

    def add_turn(self, header: Header, turn: Turn, files: Files) -> int:
        """While `editing` or `creating`. Whoever holds the returned lock owns the turn."""
        for name, content in files.items():
            self._store_file(self.folder / name, content)
        private.make_dir(self.folder / "live")
        lock = locks.take(self.live(turn.turn, "lock"))
        try:
            self.save_turn(turn)
            self.save_header(header.model_copy(update={"turn_count": turn.turn, "status": "running"}))
        except BaseException:
            os.close(lock)
            raise
        return lock

    def turn_number(self, given: int | None) -> int:
        """`given` if there is such a turn; by default the newest."""
        count = self.header().turn_count
        if count == 0:
            raise ResearchKitError(f"{self.id} has no turn yet.", "Ask it a question with --session.")
        if given is not None and not 1 <= given <= count:
            raise ResearchKitError(f"{self.id} has no turn {given}.", f"It has 1 to {count}.")
        return given or count

    def turn(self, number: int) -> Turn:
        """The turn as it truly stands: one that says `running` and has no owner has lost its worker."""
        turn = _read(Turn, self._turn_file(number), upgrade.current_turn)
        if turn.status != "running" or locks.is_held(self.live(number, "lock")):
            return turn
        turn = _read(Turn, self._turn_file(number), upgrade.current_turn)  # it may have finished in between
        if turn.status != "running":
            return turn
        hint = "Finished answers are kept. Ask again to go on."
        return turn.ended("failed", Problem(Kind.WORKER_LOST, "The process running this turn died.", hint))

    def newest_turn(self) -> Turn:
        return self.turn(self.turn_number(None))

    def turns(self) -> Iterator[Turn]:
        return map(self.turn, range(1, self.header().turn_count + 1))

    def readable_turns(self, numbers: list[int] | None = None) -> tuple[list[Turn], list[ResearchKitError]]:
        """One damaged turn does not hide the others."""
        turns, damage = [], []
        for number in numbers or range(1, self.header().turn_count + 1):
            try:
                turns.append(self.turn(number))
            except ResearchKitError as error:
                damage.append(error)
        return turns, damage

    def save_turn(self, turn: Turn) -> None:
        _write(self._turn_file(turn.turn), turn)

    def finish(self, turn: Turn) -> None:
        self.save_turn(turn)
        with self.editing():
            header = self.header()
            status = turn.status if header.turn_count == turn.turn else header.status
            self.save_header(header.model_copy(update={"status": status}))

    def _turn_file(self, number: int) -> Path:
        return self.folder / "turns" / f"{number:04}.json"

    # A turn that is running

    def live(self, number: int, ending: str) -> Path:
        return self.folder / "live" / f"{number}.{ending}"

    def let_go_mark(self, number: int, seat: str) -> Path:
        return self.live(number, f"let-go-{seat}")

    def live_turns(self) -> list[int]:
        return locks.live_turns(self.folder)

    def release(self, number: int, lock: int) -> None:
        shutil.rmtree(self.live(number, "files"), ignore_errors=True)
        marks = [self.live(number, ending) for ending in ("events", "cancel", "lock")]
        marks += (self.folder / "live").glob(self.let_go_mark(number, "*").name)
        for path in (leftovers.marker(self.folder, number), *marks):
            with contextlib.suppress(OSError):
                path.unlink()
        os.close(lock)

    # Files that turns brought

    def attachments(self) -> list[Path]:
        """Those that were offered as files, on any turn."""
        return sorted((self.folder / ATTACHMENTS).glob("[!.]*"))

    def material(self, name: str) -> Path:
        """A file that a mode keeps for itself. No member can open it."""
        return self.folder / MATERIALS / name

    def _store_file(self, path: Path, content: IO[bytes]) -> None:
        private.make_dir(path.parent)
        if path.exists():
            raise ResearchKitError(f"Another turn has just attached a file called {path.name}.", "Ask again.")
        content.seek(0)
        private.write(path, content)

    # What vendors keep

    def vendor_dir(self, name: str) -> Path:
        return self.folder / "vendor" / name

    def note_vendor_session(self, opened: VendorSession) -> None:
        with contextlib.suppress(OSError):  # a full disk is reported when the turn is saved
            descriptor = os.open(self.folder / _VENDOR_SESSIONS, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(f"{opened.harness} {opened.id}\n")

    def vendor_sessions(self) -> list[VendorSession]:
        """Every one that was opened for it, the abandoned ones too."""
        try:
            lines = (self.folder / _VENDOR_SESSIONS).read_text(encoding="utf-8", errors="replace").splitlines()
        except OSError:
            return []
        return [VendorSession(*line.split(" ", 1)) for line in lines if " " in line]

    def memory(self, seat: str) -> Memory:
        path = self.folder / "seats" / f"{seat}.json"
        try:
            return _read(Memory, path, upgrade.current_memory) if path.exists() else Memory()
        except ResearchKitError:
            with contextlib.suppress(OSError):
                path.rename(path.with_suffix(f".damaged-{os.urandom(3).hex()}"))
            return Memory()

    def remember(self, seat: str, memory: Memory) -> None:
        _write(self.folder / "seats" / f"{seat}.json", memory)

    # What a mode keeps between turns

    def state(self, model: type[M]) -> M:
        path = self.folder / "state.json"
        if not path.exists():
            return model()
        stored = _read(_StateFile, path)
        if stored.version > _STATE_VERSION:
            raise ResearchKitError(f"{path} is newer than this researchkit reads.", "Upgrade researchkit.")
        return stored.state.read(model)

    def save_state(self, state: BaseModel) -> None:
        """While `editing`."""
        _write(self.folder / "state.json", _StateFile(version=_STATE_VERSION, state=ModeData.of(state)))
