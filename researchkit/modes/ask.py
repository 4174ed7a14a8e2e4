"""`ask` and `advise`: every member answers in its own words."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from researchkit.config import members
from researchkit.config.members import Member, Skipped
from researchkit.config.paths import project_dir
from researchkit.config.prompts import prompt
from researchkit.engine import transcript
from researchkit.engine.plan import Plan, Subject, require_idle
from researchkit.engine.seating import Seating, choose_seats, require_same_members, seat_names
from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.modes import about, comparison, verdicts
from researchkit.modes.mode import Mode, NoResult, OptionsT
from researchkit.modes.options import ChangeOptions, Flag, FolderOptions, PanelOptions, SessionOptions, Texts
from researchkit.modes.registry import mode_of
from researchkit.modes.subject import subject_of
from researchkit.sessions import search
from researchkit.sessions.model import Header, Policy, Status, Turn
from researchkit.sessions.store import Session, storage_error


class AskOptions(SessionOptions, PanelOptions, FolderOptions, ChangeOptions):
    only: Annotated[Texts, Flag("Ask only this seat; the others are briefed later.", "SEAT")] = ()
    add: Annotated[Texts, Flag("Seat another member, briefed on the earlier turns.", "SPEC")] = ()
    drop: Annotated[Texts, Flag("Retire a seat.", "SEAT")] = ()
    share: Annotated[bool, Flag("Show each member the others' last answers, unnamed.")] = False
    retry: Annotated[bool, Flag("Put the last question again to those who did not answer it.")] = False


class AdviseOptions(PanelOptions, ChangeOptions):
    pass


class _Answering(Mode[OptionsT, NoResult]):
    result = NoResult
    answers_are = "output"

    async def run(self, turn: RunningTurn) -> Status:
        await turn.ask(turn.calls_to_seats(), quorum=turn.stored.quorum)
        if turn.stored.answered:
            return "done"
        return "failed" if any(answer.error for answer in turn.stored.answers) else "cancelled"

    def render(self, result: NoResult, turn: Turn) -> str:
        return comparison.render(turn)

    def succeeded(self, turn: Turn) -> bool:
        """Even in a turn that was cancelled."""
        return bool(turn.answered)


class Ask(_Answering[AskOptions]):
    kind = "session"
    options = AskOptions

    def plan(self, options: AskOptions) -> Plan:
        if options.retry:
            return _retry(options)
        session = None if options.session is None else _session_named(options, options.session)
        subject = subject_of(options, session)
        if session is None:
            return _plan(options, subject, _first_seating(options, subject.cwd))

        header = session.header()
        if header.kind != self.kind:
            options.refuse("the first question about another session", "share")
            seats = about.seats_of(session)
            seating = _seating_of_follow_up(options, header.model_copy(update={"seats": seats}), subject.cwd)
            first = _plan(options, replace(subject, session=None), replace(seating, inherited=seats))
            return about.starting_from(session, mode_of(header.kind), first)

        plan = _plan(options, subject, _seating_of_follow_up(options, header, subject.cwd))
        plan = replace(plan, prompt=verdicts.after_a_verdict(session, subject.question))
        if header.about is None:
            return plan
        opening = session.turn(1)
        policy = opening.policy.model_copy(update={"share": options.share, "compared": plan.policy.compared})
        return replace(plan, subject=about.in_its_folder(subject, opening, policy), policy=policy)


def _plan(options: AskOptions, subject: Subject, seating: Seating) -> Plan:
    asked = seating.asked_among(seating.applied_to(subject.session.header().seats if subject.session else []))
    policy = Policy(system=prompt("instructions/ask"), share=options.share, compared=len(asked) > 1)
    return Plan(kind=ASK.kind, subject=subject, seating=seating, policy=policy, quorum=options.quorum)


def _session_named(options: AskOptions, reference: str) -> Session:
    """`last` is the newest conversation, and a session of another kind only where there is none."""
    here = project_dir(options.cwd)
    if reference.strip().lower() == "last":
        with contextlib.suppress(ResearchKitError):
            return search.find(reference, ASK.kind, here)
    return search.find(reference, None, here)


def unanswered(session: Session, turn: Turn) -> list[str]:
    """The seats that were asked this turn's question, and have still not answered it."""
    seated = {seat.seat for seat in session.header().active}
    return [
        each.seat for each in transcript.answers_to(session, turn) if each.status != "answered" and each.seat in seated
    ]


def _retry(options: AskOptions) -> Plan:
    of_a_new_question = ("question", "context_files", "diff", "base", "share", "add", "harnesses", "preset", "max")
    options.refuse("--retry, which asks the last question as it was", *of_a_new_question)
    session = _session_named(options, options.session or "last")
    kind = session.header().kind
    if kind != ASK.kind:
        hint = f"Run `researchkit {kind}` again, or ask about it without --retry."
        raise ResearchKitError(f"--retry is for a conversation, and {session.id} is of the kind {kind!r}.", hint)
    last = session.newest_turn()
    require_idle(session, after_turn=last.turn)

    dropped = seat_names(options.drop)
    waiting = [seat for seat in unanswered(session, last) if seat not in dropped]
    if not waiting:
        raise ResearchKitError("Everybody who was asked has answered the last question.", "Ask a new one.")
    if answered := [seat for seat in seat_names(options.only) if seat not in waiting]:
        raise ResearchKitError(
            f"{answered[0]} owes no answer to the last question.", f"These do: {', '.join(waiting)}."
        )
    subject = replace(subject_of(options, session, question=last.question), attachments=last.attachments)
    return Plan(
        kind=ASK.kind,
        subject=about.in_its_folder(subject, last, last.policy),
        seating=Seating(drop=dropped, only=seat_names(options.only) or waiting),
        policy=last.policy if last.policy.system else Policy(system=prompt("instructions/ask")),
        prompt=last.prompt,
        background=last.background,
        retry_of=last.retry_of or last.turn,
        quorum=options.quorum,
        follows_turn=last.turn,
    )


class Advise(_Answering[AdviseOptions]):
    kind = "advise"
    options = AdviseOptions

    def plan(self, options: AdviseOptions) -> Plan:
        subject = subject_of(options)
        seating = choose_seats(options.choice, subject.cwd)
        policy = Policy(
            system=prompt("instructions/advise"), access="nothing", remember=False, compared=len(seating.join) > 1
        )
        return Plan(kind=self.kind, subject=subject, seating=seating, policy=policy, quorum=options.quorum)


ASK = Ask()
ADVISE = Advise()


def _first_seating(options: AskOptions, project: Path) -> Seating:
    for name in ("only", "add", "drop", "share"):
        if getattr(options, name):
            raise ResearchKitError(f"--{name} applies to a follow-up.", "Add --session ID, or use --harnesses.")
    return choose_seats(options.choice, project)


def _seating_of_follow_up(options: AskOptions, header: Header, project: Path) -> Seating:
    require_same_members(options.choice, header, project, hint="Use --add, --drop or --only, or start a new session.")
    added = [members.parse(spec) for spec in members.split(options.add)]
    joining = [member for member in added if isinstance(member, Member)]
    if options.share and len(header.active) + len(joining) < 2:
        raise ResearchKitError("There is no other member whose answer could be shared.", "Seat one with --add SPEC.")
    return Seating(
        join=joining,
        drop=seat_names(options.drop),
        only=seat_names(options.only) or None,
        skipped=[member for member in added if isinstance(member, Skipped)],
        notices=[f"Skipped {spec}: it cannot be seated here. Add another with --add." for spec in header.unseated],
    )


def change_seats_of(session: Session, add: Sequence[str], drop: Sequence[str]) -> Header:
    """Between turns: nobody is asked."""
    seating = Seating(join=[members.parse_one(spec) for spec in members.split(add)], drop=seat_names(drop))
    try:
        with session.editing():
            header = session.header()
            return session.save_header(header.model_copy(update={"seats": seating.applied_to(header.seats)}))
    except OSError as error:
        raise storage_error(error) from None
