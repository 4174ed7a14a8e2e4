"""`standing`: one adviser kept for a run. `decisions.py` records what its advice changed."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.prompts import paragraphs, prompt, tagged
from researchkit.config.settings import load_settings
from researchkit.config.text import well_formed
from researchkit.config.vendors import calling_harness, data
from researchkit.engine import preflight, shapes
from researchkit.engine.jobs import Job
from researchkit.engine.run import Run
from researchkit.modes.adviser import ANOTHER_MODEL, Advice, consult, seat_adviser, signature
from researchkit.modes.drafting import CommonOptions, draft
from researchkit.modes.embedding import fitted
from researchkit.modes.mode import ALWAYS, ONE_ADVISER, PROJECT, Mode
from researchkit.modes.prose import labelled, listed
from researchkit.project.attachments import checked_question
from researchkit.sessions.model import Policy, Turn

_FILE_NAME = re.compile(r"[\w./~-]+\.[A-Za-z]\w{0,7}")


class Result(BaseModel):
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


class Counsel(BaseModel):
    status: Literal["done", "partial", "blocked"]
    result: Result
    evidence: list[str] = Field(description="What you verified, as path:line and what it shows")
    artifacts: list[str] = Field(description="Existing files that the caller should look at")
    open: list[str] = Field(description="What is still unresolved")


@dataclass(frozen=True)
class Options:
    leaning: str = ""
    evidence: str | Sequence[str] = ()  # each is text, or a file's name
    blind: bool = False
    caller: str | None = None


class Outcome(Advice):
    counsel: Counsel | None = None
    leaning: str | None = None


def _job(common: CommonOptions, options: Options) -> Job:
    leaning = checked_question(options.leaning, "leaning")
    given = [options.evidence] if isinstance(options.evidence, str) else options.evidence
    files = [each for each in given if _names_a_file(each)]
    texts = [well_formed(each) for each in given if each not in files]
    common = common._replace(context_files=[*files, *common.context_files])
    job = draft("standing", common, Policy(system=paragraphs(prompt("adviser"), prompt("standing"))))
    for name in filter(_FILE_NAME.fullmatch, texts):
        job.notices.append(f"There is no file {name}, so the evidence was sent as text.")

    # The turn is stored before it is sent, so the leaning cannot be rewritten in the light of the advice.
    job.options = {"leaning": leaning, "blind": options.blind}
    parts = {"evidence": paragraphs(*texts), "callers_leaning": leaning, "question": job.question}
    if options.blind:
        del parts["callers_leaning"]
    job.policy.prompt = paragraphs(*(tagged(tag, text) for tag, text in parts.items() if text))
    return _seat_another_family(job, common, options.caller)


def _seat_another_family(job: Job, common: CommonOptions, caller: str | None) -> Job:
    calling = members.parse_one(caller) if caller else _calling_member()
    family = preflight.family(calling, load_settings()) if calling else None
    seat_adviser(job, common, partial(_of_another_family, family))
    advisers = job.join or [seat.member for seat in job.header().active]
    if preflight.family(advisers[0], load_settings()) == family:
        job.notices.append(f"The adviser is {family}, like the caller, so it may share the caller's blind spots.")
    return job


def _calling_member() -> Member | None:
    harness = calling_harness()
    return Member(harness) if harness else None


def _of_another_family(family: str | None) -> Member:
    """The usual one for this caller, unless that is missing and another is there."""
    routes = data("routes")["standing"]
    usual = Member(routes.get(family, routes["otherwise"]))
    if preflight.is_installed(usual):
        return usual
    settings = load_settings()
    others = [member for member in preflight.available(settings) if preflight.family(member, settings) != family]
    return others[0] if others else usual


def _names_a_file(evidence: str) -> bool:
    """A pipe counts, as `<(make test)` gives one."""
    path = os.path.expanduser(evidence.replace("\0", ""))
    return os.path.exists(path) and not os.path.isdir(path)


async def _rounds(run: Run) -> None:
    outcome = Outcome(leaning=run.turn.options["leaning"])
    answer = await consult(run, outcome, Counsel, f"leave out --session and {ANOTHER_MODEL}")
    outcome.counsel = shapes.parse(Counsel, answer.text)
    run.report(outcome)


def _render(outcome: Outcome, turn: Turn) -> str:
    counsel = outcome.counsel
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
        signature(outcome, turn),
    )


STANDING = Mode(
    kind="standing",
    takes=(*ALWAYS, *ONE_ADVISER, *PROJECT, "session"),
    options=Options,
    job=_job,
    rounds=_rounds,
    result=Outcome,
    render=_render,
)
