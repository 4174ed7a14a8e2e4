"""`ask` and `advise`: every member answers in its own words."""

from collections.abc import Sequence
from dataclasses import dataclass

from researchkit.config import members
from researchkit.config.members import Member, Skipped
from researchkit.config.prompts import paragraphs, prompt
from researchkit.engine.jobs import Job, nobody_left, reseat
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError
from researchkit.modes.drafting import CommonOptions, draft, require_same_members, seat_chosen, seat_names
from researchkit.modes.mode import ALWAYS, CHANGES, PROJECT, SEVERAL_MEMBERS, Mode, NoOptions, NoResult
from researchkit.sessions.model import Header, Policy, Turn
from researchkit.sessions.store import Session, storage_error


@dataclass(frozen=True)
class Seating:
    only: Sequence[str] = ()
    add: Sequence[str] = ()
    drop: Sequence[str] = ()
    share: bool = False


def _session_job(common: CommonOptions, seating: Seating) -> Job:
    job = draft("session", common, Policy(system=prompt("adviser"), share=seating.share))
    if job.session is None:
        if flag := next((name for name, value in vars(seating).items() if value), None):
            raise ResearchKitError(f"--{flag} applies to a follow-up.", "Add --session ID, or use --harnesses.")
        return _with_new_seats(job, common)
    from researchkit.modes import earlier_verdicts

    require_same_members(job, common, "Use --add, --drop or --only, or start a new session.")
    added = [members.parse(spec) for spec in members.split(seating.add)]
    job.join = [member for member in added if isinstance(member, Member)]
    job.skipped = [member for member in added if isinstance(member, Skipped)]
    job.only = members.split(seating.only)
    job.drop = seat_names(seating.drop)
    header = job.header()
    if seating.share and len(header.active) + len(job.join) < 2:
        raise ResearchKitError("There is no other member whose answer could be shared.", "Seat one with --add SPEC.")
    asked = len(job.only) or len(header.active) + len(job.join) - len(job.drop)
    job.policy.compared = asked > 1
    job.policy.prompt = earlier_verdicts.in_conversation(job.session, job.question)
    job.notices += [f"Skipped {spec}: it cannot be seated here. Add another with --add." for spec in header.unseated]
    return job


def _with_new_seats(job: Job, common: CommonOptions) -> Job:
    seat_chosen(job, common)
    job.policy.compared = len(job.join) > 1
    return job


def change_seats(session: Session, add: Sequence[str], drop: Sequence[str]) -> Header:
    """Between turns: nobody is asked."""
    try:
        with session.amending() as header:
            reseat(header, [*map(members.parse_one, members.split(add))], seat_names(drop))
            if not header.active:
                raise nobody_left()
    except OSError as error:
        raise storage_error(error) from None
    return header


def _cold_job(common: CommonOptions, options: NoOptions) -> Job:
    system = paragraphs(prompt("adviser"), prompt("cold"))
    job = draft("advise", common, Policy(system=system, access="nothing", remember=False))
    return _with_new_seats(job, common)


async def _rounds(run: Run) -> None:
    await run.ask_seats()


def _render(result: NoResult, turn: Turn) -> str:
    from researchkit.modes import comparison

    return comparison.render(turn)


SESSION = Mode(
    kind="session",
    takes=(*ALWAYS, *SEVERAL_MEMBERS, *PROJECT, "session"),
    options=Seating,
    job=_session_job,
    rounds=_rounds,
    render=_render,
    result=NoResult,
    answers_are_output=True,
    any_answer_succeeds=True,
)
ADVISE = Mode(
    kind="advise",
    takes=(*ALWAYS, *SEVERAL_MEMBERS, *CHANGES),
    options=NoOptions,
    job=_cold_job,
    rounds=_rounds,
    render=_render,
    result=NoResult,
    answers_are_output=True,
    any_answer_succeeds=True,
)
