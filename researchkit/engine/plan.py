"""What a mode decides before anything is stored or sent: whom to ask what."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from researchkit.config.members import Member
from researchkit.config.settings import DEFAULT_TIMEOUT, load_settings
from researchkit.engine.models import billing_warnings
from researchkit.engine.seating import Seating
from researchkit.errors import Kind, Problem, ResearchKitError
from researchkit.project.git import Checkout, checkout_of
from researchkit.sessions.model import (
    SEATS_ROUND,
    Answer,
    Attached,
    Background,
    Header,
    ModeData,
    Policy,
    Seat,
    Turn,
    now,
)
from researchkit.sessions.store import Files, Session
from researchkit.text.wording import one_line


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a turn is about. Every mode reads this from its options in the same way."""

    question: str
    cwd: Path
    session: Session | None = None
    attachments: Sequence[Attached] = ()
    files: Files = field(default_factory=dict)  # the content of the attachments that are offered as files
    added_dirs: Sequence[str] = ()  # they last for the session
    timeout: float = DEFAULT_TIMEOUT
    notices: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Plan:
    kind: str
    subject: Subject
    seating: Seating
    policy: Policy
    prompt: str | None = None  # sent in place of the question
    background: Background | None = None
    retry_of: int | None = None
    about: str | None = None
    title: str | None = None  # in place of the first question
    checkout: Checkout | None = None  # that the turn is about, in place of the project's own
    quorum: int | None = None
    task: BaseModel | None = None  # what else the mode needs when the turn runs, perhaps in another process
    materials: Files = field(default_factory=dict)  # files that the mode keeps for itself
    borrowed: Sequence[Answer] = ()  # answers from another turn, which this one starts with
    helpers: Sequence[Member] = ()  # who else may be asked, such as a chair
    topic: str | None = None  # what the session is filed under
    one_per_topic: bool = False
    follows_turn: int | None = None  # it is planned from that turn's result, so it cannot wait in a queue
    notices: Sequence[str] = ()

    def next_turn(self) -> tuple[Header, Turn]:
        """The turn that this plan makes as its session now stands, and the header that goes with it."""
        subject = self.subject
        before = subject.session.header() if subject.session else self._new_header()
        if subject.session and self.follows_turn is not None:
            require_idle(subject.session, after_turn=self.follows_turn)
        changes = {
            "cwd": self.policy.root or str(subject.cwd),
            "added_dirs": list(dict.fromkeys([*before.added_dirs, *subject.added_dirs])),
            "title": one_line(self.title or before.title, 200),
            "topic": self.topic or before.topic,
            "seats": self.seating.applied_to(before.seats),
        }
        header = before.model_copy(update=changes)

        asked = self.seating.asked_among(header.seats)
        if self.quorum is not None and not 0 < self.quorum <= len(asked):
            raise ResearchKitError(f"--quorum cannot be {self.quorum}.", f"Give 1 to {len(asked)}.")
        checkout = self.checkout or checkout_of(subject.cwd)
        turn = Turn(
            turn=header.turn_count + 1,
            question=subject.question,
            prompt=self.prompt,
            background=self.background,
            retry_of=self.retry_of,
            cwd=str(subject.cwd),
            started_at=now(),
            branch=checkout.branch,
            commit=checkout.commit,
            attachments=list(subject.attachments),
            added_dirs=list(subject.added_dirs),
            timeout=subject.timeout,
            quorum=self.quorum,
            policy=self.policy,
            task=ModeData.of(self.task),
            answers=self._first_answers(asked),
            notices=self._all_notices(asked),
        )
        return header, turn

    def _new_header(self) -> Header:
        return Header(
            session_id=f"rks_{os.urandom(6).hex()}",
            kind=self.kind,
            cwd=str(self.subject.cwd),
            title=one_line(self.subject.question, 200),
            topic=self.topic,
            about=self.about,
            created_at=now(),
            updated_at=now(),
        )

    def _first_answers(self, asked: list[Seat]) -> list[Answer]:
        answers = [answer.model_copy(update={"borrowed": True}) for answer in self.borrowed]
        lenses = iter(self.policy.lenses)
        for seat in asked:
            answers.append(
                Answer(seat=seat.seat, member=str(seat.member), harness=seat.harness, lens=next(lenses, None))
            )
        for spec, reason, hint in self.seating.skipped:
            error = Problem(Kind.MODEL, reason[0].upper() + reason[1:], hint)
            answers.append(Answer(seat=spec, member=spec, harness=None, status="skipped", error=error))
        return answers

    def _all_notices(self, asked: list[Seat]) -> list[str]:
        session = self.subject.session
        may_be_billed = list(self.helpers)
        for seat in asked:
            pinned = session.memory(seat.seat).model if session else None
            may_be_billed.append(seat.member._replace(model=pinned or seat.model))
        return [
            *(session.how_found if session else ()),
            *self.subject.notices,
            *self.seating.notices,
            *self.notices,
            *map(str, self.seating.skipped),
            *billing_warnings(may_be_billed, load_settings()),
        ]


def require_idle(session: Session, *, after_turn: int) -> None:
    header = session.header()
    if header.turn_count != after_turn or session.live_turns():
        raise ResearchKitError(f"This {header.kind} is still running.", f"Run: researchkit sessions wait {session.id}")


@dataclass(frozen=True, kw_only=True)
class Call:
    """One thing to ask one member. It ends in one `Answer`, which has the same seat, round and part."""

    seat: str
    member: Member
    round: str = SEATS_ROUND
    part: int = 1
    prompt: str
    policy: Policy
    attachments: Sequence[Attached] = ()
    shape: type[BaseModel] | None = None  # the JSON that the reply must be; a reply that is not gets one repair
    objection: Callable[[str], str | None] | None = None  # says what is wrong with a reply, in place of `shape`
    takes_prose: bool = False  # if the repair is not in that form either, the first reply is the answer
    lens: str | None = None

    @property
    def name(self) -> str:
        """No two calls that run at once have the same."""
        return self.seat if self.part == 1 else f"{self.seat}.{self.part}"

    @property
    def placeholder(self) -> Answer:
        return Answer(
            seat=self.seat,
            member=str(self.member),
            harness=self.member.harness,
            round=self.round,
            part=self.part,
            lens=self.lens,
        )


def calls_to_seats(header: Header, turn: Turn, shape: type[BaseModel] | None = None) -> list[Call]:
    """The turn's own question, for each seat that has yet to answer it."""
    seated = {seat.seat: seat.member for seat in header.seats}
    return [
        Call(
            seat=answer.seat,
            member=seated[answer.seat],
            prompt=turn.prompt or turn.question,
            policy=turn.policy,
            attachments=turn.attachments,
            shape=shape,
            lens=answer.lens,
        )
        for answer in turn.seat_answers
        if answer.status == "running"
    ]
