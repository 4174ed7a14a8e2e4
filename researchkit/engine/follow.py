"""Watching or cancelling a turn that another process owns."""

import contextlib
import json
from collections.abc import Callable

import anyio

from researchkit.config import private
from researchkit.engine.observer import Observer
from researchkit.sessions import index, locks
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session, storage_error

_POLL = 0.1
_CANCEL_WAIT = 10.0


async def follow(
    session: Session, number: int, observer: Observer, timeout: float | None = None, stop: Callable[[], bool] = bool
) -> Turn:
    """Pass on the turn's progress until it ends, `timeout` passes or `stop` returns true."""
    deadline = anyio.current_time() + (float("inf") if timeout is None else timeout)
    heard: set[str] = set()
    doing: dict[str, str] = {}
    notices, seen = 0, None
    while True:
        # Large answers make a turn slow to read, so it is read only when it has changed.
        alive = locks.is_held(session.live(number, "lock"))
        version = None
        with contextlib.suppress(OSError):
            status = index.turn_file(session.folder, number).stat()
            version = (status.st_ino, status.st_mtime_ns, status.st_size)
        if not alive or version is None or version != seen:
            turn, seen = session.turn(number), version
        for text in turn.notices[notices:]:
            observer.notice(text)
        notices = len(turn.notices)
        with contextlib.suppress(OSError, ValueError):
            for seat, text in json.loads(session.live(number, "activity").read_bytes()).items():
                if alive and doing.get(seat) != text:
                    doing[seat] = text
                    observer.activity(seat, text)
        for answer in turn.answers:
            if answer.status != "running" and answer.seat not in heard:
                heard.add(answer.seat)
                observer.answer(answer)
        if turn.status != "running" or stop() or anyio.current_time() >= deadline:
            return turn
        await anyio.sleep(_POLL)


async def cancel(session: Session) -> list[int]:
    """End every running or queued turn, and return their numbers. A mark, unlike a pid, cannot hit another process."""
    numbers = session.live_turns()
    try:
        for number in reversed(numbers):
            private.write(session.live(number, "cancel"), "", durable=False)
    except OSError as error:
        raise storage_error(error) from None
    with anyio.move_on_after(_CANCEL_WAIT):
        while set(numbers) & set(session.live_turns()):
            await anyio.sleep(_POLL / 2)
    return numbers
