"""One session's folder. `docs/storage.md` describes the layout."""

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from researchkit.config import private
from researchkit.config.paths import sessions_dir
from researchkit.errors import ResearchKitError
from researchkit.sessions import adoption, foreign, index, leftovers, locks
from researchkit.sessions.model import Header, Memory, Problem, Turn, now

M = TypeVar("M", bound=BaseModel)
Files = Mapping[str, IO[bytes]]  # to keep, by their paths in the session's folder
STATE_VERSION = 1
ATTACHMENTS = "attachments"
MATERIALS = "materials"
_VENDOR_SESSIONS = "vendor-sessions"


class VendorSession(NamedTuple):
    harness: str
    id: str


def storage_error(error: OSError, exit_code: int = 2) -> ResearchKitError:
    hint = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Make it writable"
    hint += ", or set RESEARCHKIT_SESSIONS_DIR to another folder."
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        hint += " If an agent's sandbox blocks it, run researchkit outside the sandbox or through its MCP server."
    message = f"Cannot write to the sessions folder {sessions_dir()}: {error.strerror or error}."
    return ResearchKitError(message, hint, kind="storage", exit_code=exit_code)


def _read(model: type[M], path: Path) -> M:
    try:
        return model.model_validate_json(path.read_bytes())
    except OSError as error:
        raise index.damaged(path, error.strerror) from None
    except ValidationError as error:
        raise index.damaged(path, error.errors(include_input=False)[0]["msg"]) from None


@cache
def _adapter(model: type[BaseModel]) -> TypeAdapter[BaseModel]:
    """It gives bytes. `model_dump_json` would hold a large turn twice more, as text."""
    return TypeAdapter(model)


def _write(path: Path, value: BaseModel) -> None:
    private.make_dir(path.parent)
    private.write(path, _adapter(type(value)).dump_json(value, indent=1))


class Session:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self.how_found: Sequence[str] = ()  # notices for a follow-up on `last`

    @classmethod
    def find(cls, reference: str, kind: str | None, here: Path) -> "Session":
        found = index.resolve(reference, kind, here)
        session = cls(sessions_dir() / found.session_id)
        session.how_found = found.notices
        if foreign.is_the_original(session.id):
            session._copy_the_original()
        actual = session.header_as_found.kind
        if kind is not None and actual != kind:
            hint = f"Read it with `researchkit sessions show {session.id}`, or leave out --session to start anew."
            raise ResearchKitError(f"{session.id} is of the kind {actual!r}, and this command needs {kind!r}.", hint)
        return session

    def _copy_the_original(self) -> None:
        """From Paldom/researchkit's file, and again if that has changed. The copy appears whole or not at all."""
        header, turns, memories = adoption.converted(self.id, foreign.read(self.id))
        try:
            with locks.holding(sessions_dir() / ".topics"):
                is_current = self.folder.exists() and self.header().updated_at == header.updated_at
                if is_current or not foreign.is_the_original(self.id):
                    return
                draft = Session(private.make_dir(sessions_dir() / f".new-{self.id}"))
                for turn in turns:
                    draft.save(turn)
                for seat, memory in memories.items():
                    draft.remember(seat, memory)
                _write(draft.folder / index.HEADER, header)
                private.write(draft.folder / foreign.COPY_MARK, header.updated_at)
                shutil.rmtree(self.folder, ignore_errors=True)
                os.rename(draft.folder, self.folder)
        except OSError as error:
            raise storage_error(error) from None

    @classmethod
    def on_topics(cls, *topics: str) -> Iterator["Session"]:
        """Newest first."""
        return (cls(sessions_dir() / row["session_id"]) for row in index.listing()[0] if row["topic"] in topics)

    @classmethod
    def create(cls, header: Header, first: Callable[[Header], Turn], files: Files) -> tuple["Session", Turn, int]:
        """The session appears whole or not at all. Returns what `append` does, after the session."""
        root = private.make_dir(sessions_dir())
        draft = cls(private.make_dir(root / f".new-{header.session_id}"))
        try:
            turn, lock = draft._add(header, first, files)
            os.rename(draft.folder, root / header.session_id)
        except BaseException:
            shutil.rmtree(draft.folder, ignore_errors=True)
            raise
        return cls(root / header.session_id), turn, lock

    def append(self, build: Callable[[Header], Turn], files: Files) -> tuple[Turn, int]:
        """Store the next turn. Whoever holds the returned lock owns it. `build` may change the header."""
        with self.editing():
            return self._add(self.header(), build, files)

    def _add(self, header: Header, build: Callable[[Header], Turn], files: Files) -> tuple[Turn, int]:
        turn = build(header)
        for name, content in files.items():
            self._store_file(self.folder / name, content)
        private.make_dir(self.folder / "live")
        lock = locks.take(self.live(turn.turn, "lock"))
        try:
            self.save(turn)
            header.turn_count = turn.turn
            header.status = "running"
            header.updated_at = now()
            _write(self.folder / index.HEADER, header)
        except BaseException:
            os.close(lock)
            raise
        return turn, lock

    def _store_file(self, path: Path, content: IO[bytes]) -> None:
        private.make_dir(path.parent)
        if path.exists():
            raise ResearchKitError(f"Another turn has just attached a file called {path.name}.", "Ask again.")
        content.seek(0)
        private.write(path, content)

    def attachments(self) -> list[Path]:
        """Those that were offered as files, on any turn."""
        return sorted((self.folder / ATTACHMENTS).glob("[!.]*"))

    def material(self, name: str) -> Path:
        """A file that a mode keeps for itself. No member can open it."""
        return self.folder / MATERIALS / name

    def editing(self) -> contextlib.AbstractContextManager[None]:
        """Held for a moment around each change to a file that several processes write."""
        return locks.holding(self.folder / "lock")

    def header(self) -> Header:
        index.read_header(self.folder)
        header = _read(Header, self.folder / index.HEADER)
        while index.turn_file(self.folder, header.turn_count + 1).exists():  # a crash between the two writes
            header.turn_count += 1
        return header

    @cached_property
    def header_as_found(self) -> Header:
        """Read once, to plan a turn by. Storing that turn reads it again, under the lock."""
        return self.header()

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
        path = index.turn_file(self.folder, number)
        turn = _read(Turn, path)
        if turn.status == "running" and not locks.is_held(self.live(number, "lock")):
            turn = _read(Turn, path)  # it may have finished in between
            if turn.status == "running":
                with contextlib.suppress(OSError):
                    leftovers.clear_session(self.folder, wait=False)  # release 0.1.0 left no marker
                hint = "Finished answers are kept. Ask again to go on."
                lost = Problem(kind="worker_lost", message="The process running this turn died.", hint=hint)
                return turn.ended("failed", lost)
        return turn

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

    def save(self, turn: Turn) -> None:
        _write(index.turn_file(self.folder, turn.turn), turn)

    def finish(self, turn: Turn) -> None:
        self.save(turn)
        with self.amending() as header:
            if header.turn_count == turn.turn:
                header.status = turn.status

    @contextlib.contextmanager
    def amending(self) -> Iterator[Header]:
        """The header, which is stored again unless the block raises."""
        with self.editing():
            header = self.header()
            yield header
            header.updated_at = now()
            _write(self.folder / index.HEADER, header)

    def release(self, number: int, lock: int) -> None:
        shutil.rmtree(self.live(number, "files"), ignore_errors=True)
        marks = [self.live(number, ending) for ending in ("events", "cancel", "lock")]
        for path in (leftovers.marker(self.folder, number), *marks):
            with contextlib.suppress(OSError):
                path.unlink()
        os.close(lock)

    def live(self, number: int, ending: str) -> Path:
        return index.live_file(self.folder, number, ending)

    def live_turns(self) -> list[int]:
        return index.live_turns(self.folder)

    def vendor_dir(self, seat: str) -> Path:
        return self.folder / "vendor" / seat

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
            return _read(Memory, path) if path.exists() else Memory()
        except ResearchKitError:
            with contextlib.suppress(OSError):
                path.rename(path.with_suffix(f".damaged-{os.urandom(3).hex()}"))
            return Memory()

    def remember(self, seat: str, memory: Memory) -> None:
        _write(self.folder / "seats" / f"{seat}.json", memory)

    def state(self) -> dict[str, Any]:
        """A mode's own state, which the store does not interpret."""
        path = self.folder / "state.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] > STATE_VERSION:
                raise ResearchKitError(f"{path} is newer than this researchkit reads.", "Upgrade researchkit.")
            return dict(stored["state"])
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise index.damaged(path, error) from None

    def save_state(self, state: dict[str, Any]) -> None:
        private.write(self.folder / "state.json", json.dumps({"version": STATE_VERSION, "state": state}, indent=1))
