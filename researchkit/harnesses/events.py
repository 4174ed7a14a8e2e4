"""What a running CLI tells us, in the same words for every vendor."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from researchkit.errors import Problem

Json = dict[str, Any]


class Opened(NamedTuple):
    vendor_id: str


class Resolved(NamedTuple):
    """The id that the CLI turned the requested model into."""

    model: str


class AnsweredBy(NamedTuple):
    model: str


class Called(NamedTuple):
    """The model called a tool. Our own tools report what they do, so `doing` is only for the CLI's."""

    doing: str = ""
    is_a_search: bool = False


class Retrying(NamedTuple):
    problem: Problem
    status: int | None = None
    delay: float = 0.0


class Noted(NamedTuple):
    """Something that the user must know about this answer."""

    text: str


class Spent(NamedTuple):
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None = None
    running_total: bool = False


class Answered(NamedTuple):
    text: str
    remarks: tuple[str, ...] = ()  # what it wrote between tool calls that is not part of the answer


class Failed(NamedTuple):
    problem: Problem
    text: str = ""  # what it had said by then


@dataclass(frozen=True)  # an empty tuple would be false
class Gone:
    """The session to resume no longer exists."""


class Rejected(NamedTuple):
    """Something that safety does not rest on was not accepted. The CLI is started again without it."""

    option: str
    lasts: bool = True  # it is so for this version of the CLI, and is remembered
    notice: str = ""  # for the user, before the question is sent again


Ending = Answered | Failed | Gone | Rejected
Event = Opened | Resolved | AnsweredBy | Called | Retrying | Noted | Spent | Ending


def count(value: object) -> int | None:
    """A vendor's number, or None where it sent something else."""
    if isinstance(value, int | float) and 0 <= value < 2**53:
        return int(value)
    return None
