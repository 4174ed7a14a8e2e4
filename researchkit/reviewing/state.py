"""What a review keeps from one turn to the next, beside its findings, and what one turn is to do."""

from typing import NamedTuple

from pydantic import Field

from researchkit.reviewing.findings import Coverage, Finding, Result, Review, Severity
from researchkit.reviewing.scope import Scope
from researchkit.reviewing.versions import Lines
from researchkit.sessions.model import Stored
from researchkit.sessions.store import Session

_NEARBY = 3  # lines


class FileState(Stored):
    digest: str  # of its patch
    reviewed_by: list[str] = Field(default_factory=list)  # the seats that have reviewed this version
    is_settled: bool = False  # this version has been through a whole turn


class State(Stored):
    scope: Scope
    paths: list[str]
    focus: str | None
    digest: str  # of the whole change
    files: dict[str, FileState]
    materials: str  # the session's file that has those files as they were reviewed
    families: dict[str, str] = Field(default_factory=dict)  # of the model that each seat turned out to run
    next_id: int = 1
    judged_at: dict[int, str] = Field(default_factory=dict)  # for each finding, `digest` when it was found or checked
    confirmed: set[int] = Field(default_factory=set)  # the findings that a checker has ever confirmed

    def has_changed_for(self, finding: Finding) -> bool:
        return self.judged_at.get(finding.id, self.digest) != self.digest


class Task(Stored):
    """One part of the change, for one seat."""

    seat: str
    number: int  # among that seat's parts
    part: str  # its name in the materials
    files: list[str]
    has_seen_it_before: bool = False  # it has reviewed an earlier version of the change


class Agenda(Stored):
    state: State
    findings: list[Finding]  # of earlier turns, at their places now
    coverage: Coverage
    tasks: list[Task] = Field(default_factory=list)
    # Where the code is new to the review. None stands for the whole file.
    fresh: dict[str, list[Lines] | None] = Field(default_factory=dict)
    renames: dict[str, str] = Field(default_factory=dict)
    is_rereview: bool = False
    has_changed: bool = True  # anything at all, since the findings were last checked
    folder: str = ""
    rule_files: list[str] = Field(default_factory=list)
    rules: str = ""
    commit_messages: str = ""
    fail_on: Severity | None = None
    no_check: bool = False
    checker: str | None = None
    jobs: int = 1

    def is_fresh(self, path: str | None, line: int | None, *, margin: int = _NEARBY) -> bool:
        """Whether this place has changed since the last turn. A finding with no place goes with any change."""
        if not self.is_rereview or path is None:
            return bool(self.fresh) or not self.is_rereview
        if path not in self.fresh:
            return False
        ranges = self.fresh[path]
        if ranges is None or line is None:
            return True
        return any(first - margin <= line <= last + margin for first, last in ranges)


class Earlier(NamedTuple):
    review: Review
    state: State


def newest(session: Session) -> Earlier | None:
    """From the last turn that got far enough to have a result."""
    for number in range(session.header().turn_count, 0, -1):
        turn = session.turn(number)
        review = turn.result.read(Result).review
        if review:
            return Earlier(review, turn.state.read(State))
    return None
