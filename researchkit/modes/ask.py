"""`ask` and `advise`: every member answers in its own words."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from researchkit.config import members
from researchkit.config.members import Member, Skipped
from researchkit.config.prompts import prompt
from researchkit.engine.plan import Plan
from researchkit.engine.seating import Seating, choose_seats, require_same_members, seat_names
from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.modes import comparison, verdicts
from researchkit.modes.mode import Mode, NoResult, OptionsT
from researchkit.modes.options import ChangeOptions, Flag, FolderOptions, PanelOptions, SessionOptions, Texts
from researchkit.modes.subject import subject_of
from researchkit.sessions.model import Header, Policy, Status, Turn
from researchkit.sessions.store import Session, storage_error


class AskOptions(SessionOptions, PanelOptions, FolderOptions, ChangeOptions):
    only: Annotated[Texts, Flag("Ask only this seat; the others are briefed later.", "SEAT")] = ()
    add: Annotated[Texts, Flag("Seat another member, briefed on the earlier turns.", "SPEC")] = ()
    drop: Annotated[Texts, Flag("Retire a seat.", "SEAT")] = ()
    share: Annotated[bool, Flag("Show each member the others' last answers, unnamed.")] = False


class AdviseOptions(PanelOptions, ChangeOptions):
    pass


class _Answering(Mode[OptionsT, NoResult]):
    result = NoResult
    answers_are = "output"

    async def run(self, turn: RunningTurn) -> Status:
        await turn.ask(turn.calls_to_seats(), quorum=turn.stored.quorum)
        return "done" if turn.stored.answered else "failed"

    def render(self, result: NoResult, turn: Turn) -> str:
        return comparison.render(turn)

    def succeeded(self, turn: Turn) -> bool:
        """Even in a turn that was cancelled."""
        return bool(turn.answered)


class Ask(_Answering[AskOptions]):
    kind = "session"
    options = AskOptions

    def plan(self, options: AskOptions) -> Plan:
        session = options.find_session(self.kind)
        subject = subject_of(options, session)
        if session:
            seating = _seating_of_follow_up(options, session, subject.cwd)
        else:
            seating = _first_seating(options, subject.cwd)
        asked = seating.asked_among(seating.applied_to(session.header().seats if session else []))
        return Plan(
            kind=self.kind,
            subject=subject,
            seating=seating,
            policy=Policy(system=prompt("instructions/ask"), share=options.share, compared=len(asked) > 1),
            prompt=verdicts.after_a_verdict(session, subject.question) if session else None,
            quorum=options.quorum,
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


def _seating_of_follow_up(options: AskOptions, session: Session, project: Path) -> Seating:
    header = session.header()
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
