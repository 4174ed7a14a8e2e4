"""A job is a turn that has not begun. Submitting stores it and makes the caller its owner."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from researchkit.config import members, private, text
from researchkit.config.members import Member, Skipped
from researchkit.config.paths import sessions_dir
from researchkit.config.settings import load_settings
from researchkit.engine import preflight
from researchkit.errors import ResearchKitError, suggest
from researchkit.process import programs
from researchkit.project.git import checkout_of
from researchkit.sessions import leftovers, locks
from researchkit.sessions.model import Answer, Attached, Header, Policy, Problem, Seat, Turn, now
from researchkit.sessions.store import ATTACHMENTS, MATERIALS, Files, Session, storage_error


@dataclass
class Job:
    kind: str
    question: str
    cwd: Path
    policy: Policy
    session: Session | None = None
    join: Sequence[Member] = ()
    drop: Sequence[str] = ()
    only: Sequence[str] = ()
    skipped: Sequence[Skipped] = ()
    attachments: Sequence[Attached] = ()
    files: Files = field(default_factory=dict)  # the content of the attachments that are offered as files
    materials: dict[str, IO[bytes]] = field(default_factory=dict)  # files that the mode keeps for itself
    asks_no_seat: bool = False
    added_dirs: Sequence[str] = ()  # kept for the session
    others: Sequence[Member] = ()  # who else may be asked, such as a chair
    given: Sequence[Answer] = ()  # answers from elsewhere that this turn starts with
    options: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    topic: str | None = None
    one_per_topic: bool = False
    check: Callable[[Header], None] | None = None  # a mode's last word, under the session's lock

    def header(self) -> Header:
        if self.session:
            return self.session.header_as_found.model_copy(deep=True)
        return Header(
            session_id=f"rks_{os.urandom(6).hex()}",
            kind=self.kind,
            cwd=str(self.cwd),
            title=text.one_line(self.question, 200),
            topic=self.topic,
            created_at=now(),
            updated_at=now(),
        )

    def turn(self, header: Header) -> Turn:
        """The turn that this job makes next in `header`'s session. The header gets the job's seats and folder."""
        if self.check:
            self.check(header)
        header.cwd = self.policy.root or str(self.cwd)
        header.added_dirs = list(dict.fromkeys([*header.added_dirs, *self.added_dirs]))
        seats = self._seat(header)
        answers = self._placeholders(seats)
        checkout = checkout_of(self.cwd)
        how_found = self.session.how_found if self.session else []
        return Turn(
            turn=header.turn_count + 1,
            question=self.question,
            cwd=str(self.cwd),
            started_at=now(),
            branch=checkout.branch,
            commit=checkout.commit,
            attachments=list(self.attachments),
            policy=self.policy,
            options=self.options,
            answers=[*self.given, *answers, *map(_skipped_answer, self.skipped)],
            notices=[*how_found, *self.notices, *map(str, self.skipped), *self._billing_warnings(seats)],
        )

    def _placeholders(self, seats: list[Seat]) -> list[Answer]:
        if not seats and not self.given and not self.asks_no_seat:
            raise nobody_left()
        quorum = self.policy.quorum
        if quorum is not None and not 0 < quorum <= len(seats):
            raise ResearchKitError(f"--quorum cannot be {quorum}.", f"Give 1 to {len(seats)}.")
        lenses = iter(self.policy.lenses)
        return [
            Answer(seat=seat.seat, member=str(seat.member), harness=seat.harness, lens=next(lenses, None))
            for seat in seats
        ]

    def _billing_warnings(self, seats: list[Seat]) -> list[str]:
        members = list(self.others)
        for seat in seats:
            pinned = self.session.memory(seat.seat).model if self.session else None
            members.append(seat.member._replace(model=pinned or seat.model))
        return preflight.billing_warnings(members, load_settings())

    def _seat(self, header: Header) -> list[Seat]:
        reseat(header, self.join, self.drop)
        if self.asks_no_seat:
            return []
        only = {_seat_named(header, name).seat for name in self.only}
        return [seat for seat in header.active if not only or seat.seat in only]


def _skipped_answer(skipped: Skipped) -> Answer:
    sentence = skipped.reason[0].upper() + skipped.reason[1:]
    error = Problem(kind="model", message=sentence, hint=skipped.hint)
    return Answer(seat=skipped.spec, member=skipped.spec, harness=None, status="skipped", error=error)


def reseat(header: Header, join: Sequence[Member], drop: Sequence[str]) -> None:
    for name in drop:
        _seat_named(header, name).retired = True
    for member in join:
        name = members.seat_for(member, [seat.seat for seat in header.seats])
        header.seats.append(Seat(seat=name, harness=member.harness, model=member.model, effort=member.effort))


def nobody_left() -> ResearchKitError:
    return ResearchKitError("That would leave nobody to ask.", "Keep a seat, or add one with --add SPEC.")


def _seat_named(header: Header, name: str) -> Seat:
    seats = {seat.seat: seat for seat in header.active}
    if name.lower() not in seats:
        raise ResearchKitError(f"There is no seat {name!r} in this session.", suggest(name, seats))
    return seats[name.lower()]


class SubmittedTurn(NamedTuple):
    """A stored turn, and the lock that makes its holder the turn's owner."""

    session: Session
    kind: str
    turn: Turn
    lock: int


def submit(job: Job) -> SubmittedTurn:
    programs.fill_standard_streams()
    leftovers.sweep()
    try:
        if job.session or not (job.topic and job.one_per_topic):
            return _store(job)
        with locks.holding(private.make_dir(sessions_dir()) / ".topics"):
            if session := next(Session.on_topics(job.topic), None):  # another process has just opened it
                job.session = session
                job.join = ()
            return _store(job)
    except OSError as error:
        raise storage_error(error) from None


def _store(job: Job) -> SubmittedTurn:
    files = {f"{ATTACHMENTS}/{name}": content for name, content in job.files.items()}
    files |= {f"{MATERIALS}/{name}": content for name, content in job.materials.items()}
    if job.session:
        session = job.session
        turn, lock = session.append(job.turn, files)
    else:
        session, turn, lock = Session.create(job.header(), job.turn, files)
    return SubmittedTurn(session, job.kind, turn, lock)


def hand_over(submitted: SubmittedTurn, worker: str) -> None:
    """Give the turn to a detached process that runs the module `worker`. The lock is never free in between."""
    argv = [*programs.helper(worker), str(submitted.session.folder), str(submitted.turn.turn), str(submitted.lock)]
    try:
        programs.detach(argv, keep_fd=submitted.lock, log=submitted.session.folder / "worker.log")
    finally:
        os.close(submitted.lock)


def handed_over() -> SubmittedTurn:
    """The other end of `hand_over`."""
    folder, number, lock = sys.argv[1:]
    session = Session(Path(folder))
    return SubmittedTurn(session, session.header().kind, session.turn(int(number)), int(lock))
