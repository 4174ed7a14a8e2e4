"""`standing`: one adviser kept for a run. `decisions.py` records what its advice changed."""

import os
import re
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.config.settings import load_settings
from researchkit.config.vendors import calling_harness, data
from researchkit.engine import models, replies, seating
from researchkit.engine.plan import Plan, Subject
from researchkit.engine.seating import Seating
from researchkit.engine.turn import RunningTurn
from researchkit.modes.advisers.base import ANOTHER_MODEL, Advice, AdviserMode, seat_adviser, signature
from researchkit.modes.mode import aside
from researchkit.modes.options import AdviserOptions, ChangeOptions, Flag, FolderOptions, SessionOptions, Texts
from researchkit.modes.subject import subject_of
from researchkit.project.attachments import checked_question
from researchkit.sessions.model import Answer, Frozen, Policy, Turn
from researchkit.text.escaping import well_formed
from researchkit.text.markdown import fitted, labelled, listed
from researchkit.text.wording import paragraphs

_FILE_NAME = re.compile(r"[\w./~-]+\.[A-Za-z]\w{0,7}")


class Recommendation(BaseModel):
    recommendation: str = Field(min_length=1, description='What to do, or "unknown"')
    reasons: list[str] = Field([], description="Required, unless there is a missing_check")
    alternative: str | None = None
    would_change_mind: str | None = None
    missing_check: str | None = Field(None, description='Required with "unknown", which needs nothing else')

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.recommendation.strip(" .").lower() == "unknown":
            self.recommendation = "unknown"
            if not self.missing_check:
                raise ValueError("unknown needs missing_check")
        elif not self.reasons and not self.missing_check:
            raise ValueError("a recommendation needs reasons, or the missing_check")
        return self


class StandingCounsel(BaseModel):
    status: Literal["done", "partial", "blocked"]
    result: Recommendation
    evidence: list[str] = Field(description="What you verified, as path:line and what it shows")
    artifacts: list[str] = Field(description="Existing files that the caller should look at")
    open: list[str] = Field(description="What is still unresolved")


class StandingOptions(SessionOptions, AdviserOptions, FolderOptions, ChangeOptions):
    leaning: Annotated[str, Flag("What you would decide without advice. Stored first.", "TEXT")]
    evidence: Annotated[Texts, Flag("What you know that bears on it; repeatable.", "TEXT|FILE")] = ()
    blind: Annotated[bool, Flag("Keep the leaning from the adviser.")] = False
    caller: Annotated[
        str | None, Flag("Who you are, so that the adviser is of another family.", "SPEC", ["--from", "--caller"])
    ] = None


class StandingTask(Frozen):
    """It is stored before the question is sent, so the leaning cannot be rewritten in the light of the advice."""

    leaning: str
    blind: bool


class StandingResult(Advice):
    counsel: StandingCounsel | None = None
    leaning: str | None = None


class Standing(AdviserMode[StandingOptions, StandingResult]):
    kind = "standing"
    options = StandingOptions
    result = StandingResult
    way_on = f"leave out --session and {ANOTHER_MODEL}"

    def plan(self, options: StandingOptions) -> Plan:
        task = StandingTask(leaning=checked_question(options.leaning, "leaning"), blind=options.blind)
        files = [each for each in options.evidence if _names_a_file(each)]
        texts = [well_formed(each) for each in options.evidence if each not in files]
        subject = subject_of(options, options.find_session(self.kind), more_files=files)
        missing = filter(_FILE_NAME.fullmatch, texts)
        return Plan(
            kind=self.kind,
            subject=subject,
            seating=_seat_another_family(options, subject),
            policy=Policy(system=prompt("instructions/standing"), adviser=True),
            prompt=prompt("standing-point", evidence=paragraphs(*texts), task=task, question=subject.question),
            task=task,
            notices=[f"There is no file {name}, so the evidence was sent as text." for name in missing],
        )

    def shape(self, turn: Turn) -> type[BaseModel]:
        return StandingCounsel

    def before_advice(self, turn: Turn) -> StandingResult:
        return StandingResult(leaning=turn.task.read(StandingTask).leaning)

    def with_advice(self, result: StandingResult, answer: Answer, turn: RunningTurn) -> StandingResult:
        return result.model_copy(update={"counsel": replies.parse(StandingCounsel, answer.text)})

    def render(self, result: StandingResult, turn: Turn) -> str:
        counsel = result.counsel
        if counsel is None:
            return ""
        remarks = {
            "Alternative": counsel.result.alternative,
            "Would change its mind": counsel.result.would_change_mind,
            "Missing check": counsel.result.missing_check,
        }
        return paragraphs(
            f"## Counsel on point {turn.turn} ({counsel.status})",
            fitted(counsel.result.recommendation),
            listed("Reasons", counsel.result.reasons),
            *(labelled(f"**{label}:**", text) for label, text in remarks.items() if text),
            listed("Evidence", counsel.evidence),
            listed("Artifacts", counsel.artifacts),
            listed("Open", counsel.open),
            aside(self.shape(turn), turn.answers),
            signature(result, turn),
        )


STANDING = Standing()


def _seat_another_family(options: StandingOptions, subject: Subject) -> Seating:
    settings = load_settings()
    caller = options.caller or calling_harness()
    family = models.family(members.parse_one(caller), settings) if caller else None
    chosen = seat_adviser(options, subject, partial(_of_another_family, family))
    adviser = subject.session.header().active[0].member if subject.session else chosen.join[0]
    if models.family(adviser, settings) != family:
        return chosen
    notice = f"The adviser is {family}, like the caller, so it may share the caller's blind spots."
    return replace(chosen, notices=[*chosen.notices, notice])


def _of_another_family(family: str | None) -> Member:
    """The usual one for this caller, unless that is missing and another is there."""
    routes = data("routes")["standing"]
    usual = Member(routes.get(family, routes["otherwise"]))
    if seating.is_installed(usual):
        return usual
    settings = load_settings()
    others = [member for member in seating.available(settings) if models.family(member, settings) != family]
    return others[0] if others else usual


def _names_a_file(evidence: str) -> bool:
    """A pipe counts, as `<(make test)` gives one."""
    path = os.path.expanduser(evidence.replace("\0", ""))
    return os.path.exists(path) and not os.path.isdir(path)
