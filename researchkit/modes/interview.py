"""`interview`: the adviser asks until the problem is confirmed, then reports. Each step is one stored turn."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio
from pydantic import BaseModel, Field, RootModel

from researchkit.config import private
from researchkit.config.prompts import paragraphs, prompt
from researchkit.engine import shapes
from researchkit.engine.jobs import Job
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError
from researchkit.modes import pages
from researchkit.modes.adviser import ANOTHER_MODEL, Advice, consult, seat_adviser
from researchkit.modes.drafting import CommonOptions, draft, still_unchanged
from researchkit.modes.embedding import as_list, fitted
from researchkit.modes.mode import ALWAYS, ONE_ADVISER, PROJECT, Mode
from researchkit.modes.prose import labelled
from researchkit.sessions.model import Attached, Policy, Stored, Turn
from researchkit.sessions.store import Session, storage_error

MAX_QUESTIONS = 8
CONFIRMING = ["Yes, that is the problem", "No, keep asking"]
_YES = re.compile(rf"(y|yes|yep|correct|right|confirmed?|ok|{CONFIRMING[0]})[.!]?", re.IGNORECASE)


class Question(BaseModel):
    question: str = Field(min_length=1)
    options: list[str] = Field(min_length=2, max_length=4)


class Reframing(BaseModel):
    reframed_problem: str = Field(min_length=1, description="The real problem, for the developer to confirm")


class Step(RootModel[Question | Reframing]):
    pass


class Report(BaseModel):
    problem: str = Field(min_length=1)
    assessment: str = Field(min_length=1, description="Your candid view, with the evidence")
    recommendations: list[str]
    alternatives: list[str] = []
    risks: list[str] = []
    assumptions: list[str] = Field(description="Each gap that you filled without an answer")


_SHAPES: dict[str, type[BaseModel]] = {"step": Step, "confirm": Reframing, "report": Report}


@dataclass(frozen=True)
class Options:
    answer: str | None = None  # free text, or an option's number
    stop: bool = False
    report: str | None = None


class Asked(Stored):
    kind: Literal["question", "confirm"] = "question"
    question: str = ""
    options: list[str] = Field(default_factory=list)
    free_text: bool = True
    number: int = 0


class NeedsInput(Stored):
    status: Literal["needs_user_input"] = "needs_user_input"
    question: Asked


class Ready(Stored):
    status: Literal["ready"] = "ready"
    report: str
    report_path: str


class Result(Advice):
    interview: NeedsInput | Ready | None = None


def _job(common: CommonOptions, options: Options) -> Job:
    if common.session is None:
        if options.answer is not None or options.stop:
            raise ResearchKitError("--answer and --stop do not apply to a new interview.", "Add --session ID.")
        return _opening_job(common, options.report)
    if common.question is not None:
        raise ResearchKitError("An interview keeps its topic.", "Reply with --answer TEXT.")
    return _answering_job(common, options)


def _opening_job(common: CommonOptions, report: str | None) -> Job:
    job = draft("interview", common, Policy(system=prompt("interview")))
    job.options = {"expect": "step", "report": _report_path(report)}
    seat_adviser(job, common)
    if re.fullmatch(r"https?://\S+", job.question):
        page, notices = pages.fetch(job.question)
        job.attachments = [*job.attachments, Attached(name=job.question, text=page)]
        job.notices += notices
    return job


def newest_step(session: Session) -> Turn | None:
    """The newest step that succeeded: a question that awaits its answer, or the report."""
    numbers = range(session.header().turn_count, 0, -1)
    return next((turn for turn in map(session.turn, numbers) if turn.result.get("interview")), None)


def _answering_job(common: CommonOptions, options: Options) -> Job:
    answer = options.answer
    if options.stop and answer is None:
        answer = "(No answer.)"
    job = draft("interview", common._replace(question=answer), Policy(system=prompt("interview")))
    session = job.session
    assert session
    job.check = still_unchanged(session, "The adviser is still on the last answer.")
    asked = _pending_question(session)
    job.question = _in_words(job.question, asked)

    confirmed = asked.kind == "confirm" and bool(_YES.fullmatch(job.question))
    expect, orders = _next_step(asked, confirmed=confirmed, stop=options.stop)
    job.policy.prompt = paragraphs(f"The developer answers: {job.question}", orders)
    path = _report_path(options.report) or session.turn(session.turn_number(None)).options.get("report")
    job.options = {"expect": expect, "report": path, "asked": asked.number, "confirmed": confirmed}
    return seat_adviser(job, common)


def _pending_question(session: Session) -> Asked:
    last = newest_step(session)
    step = Result.model_validate(last.result).interview if last else None
    if isinstance(step, Ready):
        raise ResearchKitError("This interview is over.", f"Its report is {step.report_path}.")
    return step.question if step else Asked()


def _in_words(answer: str, asked: Asked) -> str:
    """An option's number becomes its text."""
    by_number = {str(number): option for number, option in enumerate(asked.options, 1)}
    if by_number and re.fullmatch(r"\d", answer) and answer not in by_number:
        raise ResearchKitError(f"There is no option {answer}.", f"Give 1 to {len(by_number)}, or words.")
    return by_number.get(answer, answer)


def _next_step(asked: Asked, *, confirmed: bool, stop: bool) -> tuple[str, str]:
    """The shape of the next reply, and what the adviser is told so that it gives one."""
    if confirmed:
        return "report", prompt("interview-report")
    if stop:
        return "report", paragraphs(prompt("interview-stopped"), prompt("interview-report"))
    if asked.number >= MAX_QUESTIONS:
        return "confirm", prompt("interview-confirm")
    return "step", ""


def _report_path(given: str | None) -> str | None:
    if given is None:
        return None
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if os.path.lexists(path):
        raise ResearchKitError(f"{given} already exists.", "Give --report a new file's name.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ResearchKitError(f"{path.parent} is not a folder that can be written to.", "Give --report another path.")
    return str(path)


async def _rounds(run: Run) -> None:
    options = run.turn.options
    shape = _SHAPES[options["expect"]]
    result = Result()
    answer = await consult(run, result, shape, f"answer again, start again and {ANOTHER_MODEL}")
    reply = shapes.parse(shape, answer.text)
    if isinstance(reply, Report):
        text = _report_text(reply, confirmed=options["confirmed"])
        path, notices = await anyio.to_thread.run_sync(_write_report, run.session, options["report"], text)
        for notice in notices:
            run.notice(notice)
        result.interview = Ready(report=text, report_path=str(path))
    else:
        result.interview = NeedsInput(question=_asked(reply, number=options.get("asked", 0) + 1))
    run.report(result)


def _asked(reply: BaseModel, number: int) -> Asked:
    step = reply.root if isinstance(reply, Step) else reply
    if isinstance(step, Reframing):
        question = labelled("Is this the problem?", step.reframed_problem)
        return Asked(kind="confirm", question=question, options=CONFIRMING, number=number)
    return Asked(**step.model_dump(), number=number)


def _report_text(report: Report, *, confirmed: bool) -> str:
    caveat = None if confirmed else "**Assumed, not confirmed:** the interview was stopped early."
    lists = {"Recommendations": report.recommendations, "Alternatives": report.alternatives, "Risks": report.risks}
    lists["Assumptions"] = [labelled("**Assumption:**", text) for text in report.assumptions]
    sections = [f"## {title}\n\n{as_list(items)}" for title, items in lists.items() if items]
    problem = fitted(report.problem, below=2)
    assessment = fitted(report.assessment, below=2)
    return paragraphs("## The problem", problem, caveat, "## Assessment", assessment, *sections) + "\n"


def _write_report(session: Session, wanted: str | None, text: str) -> tuple[Path, list[str]]:
    notices = []
    if wanted:
        try:
            with open(wanted, "x", encoding="utf-8") as file:
                file.write(text)
            return Path(wanted), []
        except OSError as error:
            notices.append(f"Could not write {wanted} ({error.strerror}), so the report is in the session.")
    try:
        private.write(session.folder / "report.md", text)
    except OSError as error:
        raise storage_error(error) from None
    return session.folder / "report.md", notices


def _render(result: Result, turn: Turn) -> str:
    match result.interview:
        case Ready(report_path=path):
            return f"ADVICE_READY: {path}"
        case NeedsInput(question=question):
            return f"NEEDS_USER_INPUT\n{json.dumps(question.model_dump())}"
    return ""


def _report_itself(result: Result) -> str:
    return result.interview.report if isinstance(result.interview, Ready) else ""


INTERVIEW = Mode(
    kind="interview",
    takes=(*ALWAYS, *ONE_ADVISER, *PROJECT, "session"),
    options=Options,
    job=_job,
    rounds=_rounds,
    result=Result,
    render=_render,
    appendix=_report_itself,
    is_for_programs=True,
)
