"""What a review keeps from one turn to the next, beside its findings, and how it is read back."""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from researchkit.github.shapes import Commit
from researchkit.reviewing.findings import Result, Review, Trail, Trees
from researchkit.reviewing.scope import Scope
from researchkit.sessions.model import Stored
from researchkit.sessions.store import Session


class Seen(Stored):
    """What a seat has covered: the head, except that the files it has missed are as in `start`."""

    start: str  # the tree that it had covered when the turn began
    missed: list[str]


class OnPull(Stored):
    """What ties a review to its pull request."""

    url: str
    review_id: str  # its threads carry this, so those of a review that was begun afresh are told apart
    heads: list[Commit]  # the last that were reviewed, oldest first. Its findings' trees are theirs.
    obeyed: list[str]  # the comments whose commands have been dealt with
    stamps: list[str] = Field(default_factory=list)  # of the summaries that it has read or written


class State(Stored):
    scope: Scope
    trees: Trees | None = None  # None where a format-1 turn was stored
    paths: list[str] = Field(default_factory=list)
    excluded: list[str] = Field(default_factory=list)
    focus: str | None = None
    briefs: list[str] = Field(default_factory=list)  # a digest of each focus and attachment that members have had
    seen: dict[str, Seen] = Field(default_factory=dict)
    members: dict[str, str] = Field(default_factory=dict)  # by seat. On a runner, a seat can have another each time.
    held_back: list[str] = Field(default_factory=list)  # the files that any turn took for a secret under another name
    families: dict[str, str] = Field(default_factory=dict)  # of the model that each seat turned out to run
    next_id: int = 1
    trails: dict[int, Trail] = Field(default_factory=dict)
    branch_birth: str | None = None  # tells this branch from another that gets its name
    saved: list[str] = Field(default_factory=list)  # the keys of the saved dismissals that finders were told of
    pull: OnPull | None = None


class Earlier(NamedTuple):
    turn: int
    review: Review
    state: State


def turns_of(session: Session) -> Iterator[Earlier]:
    """Those that got far enough to have a result, newest first."""
    for number in range(session.header().turn_count, 0, -1):
        turn = session.turn(number)
        review = turn.result.read(Result).review
        if review:
            state = turn.state.read(State)
            for finding in review.findings:
                finding.trail = state.trails.get(finding.id, finding.trail)
            yield Earlier(number, review, state)


def newest(session: Session) -> Earlier | None:
    return next(turns_of(session), None)
