"""What the single advisers share: one member, chosen before sending and never replaced."""

from collections.abc import Callable

from pydantic import BaseModel

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.settings import load_settings
from researchkit.config.vendors import vendors
from researchkit.engine import preflight
from researchkit.engine.jobs import Job
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError
from researchkit.modes.drafting import CommonOptions, require_same_members
from researchkit.modes.prose import citation_problems, quoted
from researchkit.sessions.model import Answer, Stored, Turn

ANOTHER_MODEL = "pick another model with --harnesses SPEC"


class Adviser(Stored):
    member: str
    model: str | None
    model_status: str


class Advice(Stored):
    """What every single adviser's result has."""

    adviser: Adviser | None = None


def seat_adviser(job: Job, common: CommonOptions, default: Callable[[], Member] | None = None) -> Job:
    """The member named, else the flagship of `default`, else the first flagship that is installed."""
    job.policy.adviser = True
    if job.session:
        require_same_members(job, common, "Leave out --session to start again with another adviser.")
        return job
    named = named_adviser(job.kind, common)
    candidate = named or (default or first_available)()
    if common.flagship:
        member, notices = preflight.flagship(candidate, load_settings())
    elif named:
        member, notices = preflight.without_router(named, load_settings())
    else:
        member, notices = preflight.flagship_in_plan(candidate, load_settings())
    job.notices += notices
    job.join = [member]
    return job


def named_adviser(kind: str, common: CommonOptions) -> Member | None:
    specs = members.split(common.harnesses)
    if len(specs) > 1:
        raise ResearchKitError(f"{kind} has one adviser.", "Name one, or use `researchkit council`.")
    return members.parse_one(specs[0]) if specs else None


def first_available() -> Member:
    if available := preflight.available(load_settings()):
        return available[0]
    first = next(iter(vendors().values()))
    hint = f"Install one, as with `{first.install}`, name an API model with --harnesses, or go on without advice."
    raise ResearchKitError(
        "The advice did not happen: no vendor CLI is installed.", hint, kind="not_installed", exit_code=1
    )


async def consult(run: Run, result: Advice, shape: type[BaseModel] | None, way_on: str = ANOTHER_MODEL) -> Answer:
    """The adviser's answer, with `result` reported so far. Anything less fails the turn: no other model is tried."""
    run.report(result)
    answer = (await run.ask_seats(shape))[0]
    is_verified = answer.model is not None and answer.error is None
    result.adviser = Adviser(
        member=answer.member,
        model=answer.model or answer.requested_model,
        model_status="verified" if is_verified else "requested",
    )
    run.report(result)
    if answer.error:
        hint = f"Either {way_on}, or go on without this advice."
        raise ResearchKitError(f"The advice did not happen. {answer.error.message}", hint, kind=answer.error.kind)
    return answer


def signature(result: Advice, turn: Turn) -> str | None:
    if result.adviser is None:
        return None
    answer = turn.answers[0]
    line = f"Advised by {result.adviser.model} ({result.adviser.model_status}). The decision is yours."
    return quoted([line, *answer.notes, *citation_problems(answer)])
