"""Watching or cancelling a turn that another process owns. These functions block."""

import contextlib
import math
import time
from collections.abc import Iterator
from pathlib import Path

from researchkit.config import private
from researchkit.engine.run import ShouldStop, never, started
from researchkit.sessions import events, locks
from researchkit.sessions.events import Event, Listener
from researchkit.sessions.model import SEATS_ROUND, Turn
from researchkit.sessions.store import Session, storage_error

_POLL = 0.05
_CANCEL_WAIT = 10.0


def follow(
    session: Session, number: int, listener: Listener, timeout: float | None = None, should_stop: ShouldStop = never
) -> Turn:
    """Pass on the turn's events, from its first, until it ends, `timeout` passes or it is told to stop."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    listener(started(session.id, session.header().kind, session.turn(number)))
    log = _Log(session.live(number, "events"))
    heard: set[tuple[str, str]] = set()
    while locks.is_held(session.live(number, "lock")):
        for event in log.new_events():
            heard.add(_identity(event))
            listener(event)
        if should_stop() or time.monotonic() >= deadline:
            break
        time.sleep(_POLL)

    # The log goes when the turn ends. Whatever was not read from it is in the stored turn.
    turn = session.turn(number)
    for event in _lasting_events(turn):
        if _identity(event) not in heard:
            listener(event)
    return turn


def cancel(session: Session) -> list[int]:
    """End every running or queued turn, and return their numbers."""
    numbers = session.live_turns()
    for number in reversed(numbers):
        ask_to_stop(session, number)
    deadline = time.monotonic() + _CANCEL_WAIT
    while set(numbers) & set(session.live_turns()) and time.monotonic() < deadline:
        time.sleep(_POLL)
    return numbers


def ask_to_stop(session: Session, number: int) -> None:
    """A mark, unlike a pid, cannot hit another process."""
    try:
        private.write(session.live(number, "cancel"), "", durable=False)
    except OSError as error:
        raise storage_error(error) from None


class _Log:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0

    def new_events(self) -> Iterator[Event]:
        with contextlib.suppress(OSError), self._path.open("rb") as file:
            file.seek(self._position)
            while (line := file.readline()).endswith(b"\n"):
                self._position += len(line)
                event = events.parse(line)
                if event and not isinstance(event, events.Started):
                    yield event


def _lasting_events(turn: Turn) -> Iterator[Event]:
    for notice in turn.notices:
        yield events.Notice(text=notice)
    rounds = [(SEATS_ROUND, turn.answers), *((each.name, each.answers) for each in turn.rounds if not each.replaced)]
    for name, answers in rounds:
        yield from (events.Answered(round=name, answer=each) for each in answers if each.status != "running")


def _identity(event: Event) -> tuple[str, str]:
    match event:
        case events.Answered(round=name, answer=answer):
            return name, f"{answer.seat} {answer.member}"
        case events.Notice(text=text):
            return event.type, text
    return event.type, ""
