"""What happens in a turn, as it happens. While the turn runs, these are the lines of its log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from researchkit.sessions.model import Answer, Turn

_TEXT_KEPT = 2000  # characters of what a member wrote last


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Started(_Event):
    type: Literal["started"] = "started"
    session_id: str
    kind: str
    turn: int
    seats: list[str]


class Activity(_Event):
    type: Literal["activity"] = "activity"
    seat: str
    doing: str


class Text(_Event):
    """A piece of what a model is writing. It is provisional: only the `answer` event has the answer."""

    type: Literal["text"] = "text"
    seat: str
    text: str


class AnswerStored(_Event):
    """How a call ended, well or not. It has been stored."""

    type: Literal["answer"] = "answer"
    answer: Answer


class Notice(_Event):
    type: Literal["notice"] = "notice"
    text: str


Event = Started | Activity | Text | AnswerStored | Notice
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a turn that nobody watches."""


def opening(session_id: str, kind: str, turn: Turn) -> list[Event]:
    seats = [answer.seat for answer in turn.seat_answers if answer.harness]
    started = Started(session_id=session_id, kind=kind, turn=turn.turn, seats=seats)
    return [started, *(Notice(text=notice) for notice in turn.notices)]


def parse(line: bytes) -> Event | None:
    """None for an event that a later release added."""
    try:
        return _reader().validate_json(line)
    except ValidationError:
        return None


@cache
def _reader() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])


@dataclass
class Busy:
    doing: str
    text: str = ""  # the end of what it has written


class Progress:
    """A listener that knows what each unfinished seat is doing."""

    def __init__(self) -> None:
        self.busy: dict[str, Busy] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case Activity(seat=seat, doing=doing):
                self.busy.setdefault(seat, Busy(doing)).doing = doing
                self.busy[seat].text = ""
            case Text(seat=seat, text=text):
                busy = self.busy.setdefault(seat, Busy("writing"))
                busy.doing = "writing"
                busy.text = (busy.text + text)[-_TEXT_KEPT:]
            case AnswerStored(answer=answer):
                self.busy.pop(answer.seat, None)
