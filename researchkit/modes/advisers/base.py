"""What the advisers share: how the one member is chosen, and that its answer or nothing is the advice."""

from collections.abc import Callable
from typing import ClassVar, Literal, TypeVar

from pydantic import BaseModel

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.settings import load_settings
from researchkit.config.vendors import vendors
from researchkit.engine import models, seating
from researchkit.engine.plan import Subject
from researchkit.engine.seating import Seating, require_same_members
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, ResearchKitError
from researchkit.modes.mode import Mode, OptionsT
from researchkit.modes.options import AdviserOptions
from researchkit.sessions.model import Answer, Frozen, Status, Turn
from researchkit.text.markdown import quoted

ANOTHER_MODEL = "pick another model with --harnesses SPEC"


class Adviser(Frozen):
    member: str
    model: str | None
    model_status: Literal["verified", "requested"]


class Advice(Frozen):
    """What every adviser's result has."""

    adviser: Adviser | None = None


AdviceT = TypeVar("AdviceT", bound=Advice)


class AdviserMode(Mode[OptionsT, AdviceT]):
    way_on: ClassVar[str] = ANOTHER_MODEL  # what to do when the adviser fails

    def shape(self, turn: Turn) -> type[BaseModel] | None:
        """The JSON that the adviser must reply with."""
        return None

    def before_advice(self, turn: Turn) -> AdviceT:
        return self.result()

    def with_advice(self, result: AdviceT, answer: Answer, turn: RunningTurn) -> AdviceT:
        return result

    async def run(self, turn: RunningTurn) -> Status:
        result = self.before_advice(turn.stored)
        turn.report(result)
        (answer,) = await turn.ask(turn.calls_to_seats(self.shape(turn.stored)))
        if answer.status == "cancelled":
            return "cancelled"

        is_verified = answer.model is not None and answer.error is None
        adviser = Adviser(
            member=answer.member,
            model=answer.model or answer.requested_model,
            model_status="verified" if is_verified else "requested",
        )
        result = result.model_copy(update={"adviser": adviser})
        turn.report(result)
        if answer.error:
            hint = f"Either {self.way_on}, or go on without this advice."
            raise ResearchKitError(f"The advice did not happen. {answer.error.message}", hint, kind=answer.error.kind)
        turn.report(self.with_advice(result, answer, turn))
        return "done"


def seat_adviser(options: AdviserOptions, subject: Subject, default: Callable[[], Member] | None = None) -> Seating:
    """The member named, else the flagship of `default`, else the first flagship that is installed."""
    if subject.session:
        hint = "Leave out --session to start again with another adviser."
        require_same_members(options.choice, subject.session.header(), subject.cwd, hint=hint)
        return Seating()

    named = named_adviser(options)
    candidate = named or (default or _first_available)()
    if options.max:
        member, notices = models.flagship(candidate, load_settings())
    elif named:
        member, notices = models.without_router(named, load_settings())
    else:
        member, notices = models.flagship_in_plan(candidate, load_settings())
    return Seating(join=[member], notices=notices)


def named_adviser(options: AdviserOptions) -> Member | None:
    specs = members.split(options.harnesses)
    if len(specs) > 1:
        raise ResearchKitError("This command has one adviser.", "Name one, or use `researchkit council`.")
    return members.parse_one(specs[0]) if specs else None


def _first_available() -> Member:
    if available := seating.available(load_settings()):
        return available[0]
    first = next(iter(vendors().values()))
    hint = f"Install one, as with `{first.install}`, name an API model with --harnesses, or go on without advice."
    message = "The advice did not happen: no vendor CLI is installed."
    raise ResearchKitError(message, hint, kind=Kind.NOT_INSTALLED, exit_code=1)


def signature(result: Advice, turn: Turn) -> str | None:
    if result.adviser is None:
        return None
    (answer,) = turn.seat_answers
    line = f"Advised by {result.adviser.model} ({result.adviser.model_status}). The decision is yours."
    return quoted([line, *answer.notes, *answer.citation_problems])
