"""`interview`: the adviser asks until the problem is confirmed, then reports. Each step is one stored turn."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, RootModel

from researchkit.config import private
from researchkit.config.prompts import paragraphs, prompt
from researchkit.engine import shapes
from researchkit.engine.jobs import Job
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError
from researchkit.modes import pages
from researchkit.modes.adviser import ANOTHER_MODEL, consult, seat_adviser
from researchkit.modes.inquiry import Inquiry, draft
from researchkit.sessions.model import Attached, Header, Turn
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


def open_job(inquiry: Inquiry, report: str | None = None) -> Job:
    made = draft("interview", inquiry, system=prompt("interview"))
    made.options = {"expect": "step", "report": _report_path(report)}
    seat_adviser(made, inquiry)
    if re.fullmatch(r"https?://\S+", made.question):
        page, notices = pages.fetch(made.question)
        made.attachments = [*made.attachments, Attached(name=made.question, text=page)]
        made.notices += notices
    return made


def standing_turn(session: Session) -> Turn | None:
    """The newest step that succeeded: a question that awaits its answer, or the report."""
    numbers = range(session.header().turn_count, 0, -1)
    return next((turn for turn in map(session.turn, numbers) if turn.result.get("interview")), None)


def answer_job(inquiry: Inquiry, *, stop: bool = False, report: str | None = None) -> Job:
    """`inquiry.question` is the answer: free text, or an option's number."""
    given = inquiry.question if inquiry.question is not None or not stop else "(No answer.)"
    made = draft("interview", inquiry._replace(question=given), system=prompt("interview"))
    assert made.session
    count, last = made.session.header().turn_count, standing_turn(made.session)
    step = last.result["interview"] if last else {}
    if step.get("status") == "ready":
        raise ResearchKitError("This interview is over.", f"Its report is {step['report_path']}.")
    asked = step.get("question") or {"kind": "question", "options": [], "number": 0}
    by_number = {str(number): option for number, option in enumerate(asked["options"], 1)}
    if by_number and re.fullmatch(r"\d", made.question) and made.question not in by_number:
        raise ResearchKitError(f"There is no option {made.question}.", f"Give 1 to {len(by_number)}, or words.")
    made.question = by_number.get(made.question, made.question)

    confirmed = asked["kind"] == "confirm" and bool(_YES.fullmatch(made.question))
    if confirmed or stop:
        expect, orders = "report", [None if confirmed else prompt("interview-stopped"), prompt("interview-report")]
    elif asked["number"] >= MAX_QUESTIONS:
        expect, orders = "confirm", [prompt("interview-confirm")]
    else:
        expect, orders = "step", []
    made.terms.prompt = paragraphs(f"The developer answers: {made.question}", *orders)
    path = _report_path(report) or made.session.turn(count).options.get("report")
    made.options = {"expect": expect, "report": path, "asked": asked["number"], "confirmed": confirmed}

    def still_pending(header: Header) -> None:
        if header.turn_count != count or (made.session and made.session.live_turns()):
            raise ResearchKitError(
                "The adviser is still on the last answer.", f"Run: researchkit sessions wait {header.session_id}"
            )

    made.check = still_pending
    return seat_adviser(made, inquiry)


def _report_path(given: str | None) -> str | None:
    if given is None:
        return None
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if os.path.lexists(path):
        raise ResearchKitError(f"{given} already exists.", "Give --report a new file's name.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ResearchKitError(f"{path.parent} is not a folder that can be written to.", "Give --report another path.")
    return str(path)


async def conduct(run: Run) -> None:
    options = run.turn.options
    run.turn.result["interview"] = None
    shape = _SHAPES[options["expect"]]
    answer = await consult(run, shape, f"answer again, start again and {ANOTHER_MODEL}")
    reply = shapes.parse(shape, answer.text)
    if isinstance(reply, Report):
        text = _report_text(reply, confirmed=options["confirmed"])
        step: dict[str, Any] = {"status": "ready", "report": text, "report_path": str(_write_report(run, text))}
    else:
        question = _question(reply.root if isinstance(reply, Step) else reply)
        step = {"status": "needs_user_input", "question": question | {"number": options.get("asked", 0) + 1}}
    run.turn.result["interview"] = step


def _question(reply: BaseModel) -> dict[str, Any]:
    if isinstance(reply, Reframing):
        text = f"Is this the problem? {reply.reframed_problem}"
        return {"kind": "confirm", "question": text, "options": CONFIRMING, "free_text": True}
    return {"kind": "question", **reply.model_dump(), "free_text": True}


def _report_text(report: Report, *, confirmed: bool) -> str:
    caveat = None if confirmed else "**Assumed, not confirmed:** the interview was stopped early."
    lists = {"Recommendations": report.recommendations, "Alternatives": report.alternatives, "Risks": report.risks}
    lists["Assumptions"] = [f"**Assumption:** {text}" for text in report.assumptions]
    sections = [f"## {title}\n\n" + "\n".join(f"- {item}" for item in items) for title, items in lists.items() if items]
    return paragraphs("## The problem", report.problem, caveat, "## Assessment", report.assessment, *sections) + "\n"


def _write_report(run: Run, text: str) -> Path:
    if wanted := run.turn.options["report"]:
        try:
            with open(wanted, "x", encoding="utf-8") as file:
                file.write(text)
            return Path(wanted)
        except OSError as error:
            run.notice(f"Could not write {wanted} ({error.strerror}), so the report is in the session.")
    try:
        private.write(run.session.folder / "report.md", text)
    except OSError as error:
        raise storage_error(error) from None
    return run.session.folder / "report.md"
