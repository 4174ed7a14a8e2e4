"""Watching or cancelling a turn that another process owns. These functions block."""

import contextlib
import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from researchkit.config import private
from researchkit.engine.turn import ShouldStop, never
from researchkit.errors import ResearchKitError, suggest
from researchkit.sessions import events, locks
from researchkit.sessions.events import Event, Listener
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session, storage_error

_POLL = 0.05
_CANCEL_WAIT = 10.0


def follow(
    session: Session, number: int, listener: Listener, timeout: float | None = None, should_stop: ShouldStop = never
) -> Turn:
    """Pass on the turn's events, from its first, until it ends, `timeout` passes or it is told to stop."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    started, *_ = events.opening(session.id, session.header().kind, session.turn(number))
    listener(started)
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


def let_go(session: Session, member: str) -> list[int]:
    """End one member's calls in the running turn, which goes on. Returns that turn's number, if there were any."""
    seat = member.lower()
    turn = session.turn(min(session.live_turns(), default=session.turn_number(None)))
    known = [*(each.seat for each in session.header().active), *(answer.seat for answer in turn.answers)]
    if seat not in known:
        raise ResearchKitError(f"There is no seat {member!r} in this session.", suggest(member, dict.fromkeys(known)))

    def running() -> set[str]:
        """A checker's calls are named after its seat."""
        answers = session.turn(turn.turn).answers
        return {each.seat for each in answers if each.status == "running" and f"{each.seat}.".startswith(f"{seat}.")}

    seats = running()
    ask_to_let_go(session, turn.turn, seats)
    deadline = time.monotonic() + _CANCEL_WAIT
    while (
        any(session.let_go_mark(turn.turn, each).exists() for each in seats & running()) and time.monotonic() < deadline
    ):
        time.sleep(_POLL)
    return [turn.turn] if seats else []


def ask_to_let_go(session: Session, number: int, seats: Iterable[str]) -> None:
    for seat in seats:
        _leave(session.let_go_mark(number, seat))


def ask_to_stop(session: Session, number: int) -> None:
    _leave(session.live(number, "cancel"))


def _leave(mark: Path) -> None:
    """A mark, unlike a pid, cannot hit another process."""
    try:
        private.write(mark, "", durable=False)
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
    for answer in turn.finished_answers:
        yield events.AnswerStored(answer=answer)


def _identity(event: Event) -> tuple[str, str]:
    match event:
        case events.AnswerStored(answer=answer):
            return event.type, str(answer.place)
        case events.Notice(text=text):
            return event.type, text
    return event.type, ""
