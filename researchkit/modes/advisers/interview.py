"""`interview`: the adviser asks until the problem is confirmed, then reports. Each step is one stored turn."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, RootModel

from researchkit.config import private
from researchkit.config.prompts import prompt
from researchkit.engine import replies
from researchkit.engine.plan import Plan
from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.modes.advisers.base import ANOTHER_MODEL, Advice, AdviserMode, seat_adviser
from researchkit.modes.mode import aside
from researchkit.modes.options import AdviserOptions, ChangeOptions, Flag, FolderOptions, SessionOptions
from researchkit.modes.subject import subject_of
from researchkit.project.attachments import checked_question
from researchkit.sessions.model import Answer, Attached, Frozen, Policy, Turn
from researchkit.sessions.store import Session, storage_error
from researchkit.text.decoding import MIB
from researchkit.text.markdown import as_list, fitted, labelled
from researchkit.text.wording import paragraphs
from researchkit.web.download import Unavailable
from researchkit.web.reading import read_now

MAX_QUESTIONS = 8
CONFIRMING = ["Yes, that is the problem", "No, keep asking"]
_YES = re.compile(rf"(y|yes|yep|correct|right|confirmed?|ok|{CONFIRMING[0]})[.!]?", re.IGNORECASE)
LARGEST_PAGE = 2 * MIB
_LONGEST_PAGE = 300_000  # characters


class Question(BaseModel):
    question: str = Field(min_length=1)
    options: list[str] = Field(min_length=2, max_length=4)


class Reframing(BaseModel):
    reframed_problem: str = Field(min_length=1, description="The real problem, for the developer to confirm")


class InterviewStep(RootModel[Question | Reframing]):
    pass


class InterviewReport(BaseModel):
    problem: str = Field(min_length=1)
    assessment: str = Field(min_length=1, description="Your candid view, with the evidence")
    recommendations: list[str]
    alternatives: list[str] = []
    risks: list[str] = []
    assumptions: list[str] = Field(description="Each gap that you filled without an answer")


Expected = Literal["step", "confirm", "report"]
_SHAPES: dict[Expected, type[BaseModel]] = {"step": InterviewStep, "confirm": Reframing, "report": InterviewReport}


class InterviewOptions(SessionOptions, AdviserOptions, FolderOptions, ChangeOptions):
    answer: Annotated[str | None, Flag("Answer the pending question: an option's number, or free text.", "TEXT")] = None
    stop: Annotated[bool, Flag("Ask for the report now; gaps become marked assumptions.")] = False
    report: Annotated[
        str | Path | None, Flag("Write the report to this new file; by default in the session.", "PATH")
    ] = None


class InterviewTask(Frozen):
    expect: Expected = "step"
    report: str | None = None  # where it is to be written
    asked: int = 0  # questions so far
    confirmed: bool = False


class Asked(Frozen):
    kind: Literal["question", "confirm"] = "question"
    question: str = ""
    options: list[str] = Field(default_factory=list)
    free_text: bool = True
    number: int = 0


class NeedsInput(Frozen):
    status: Literal["needs_user_input"] = "needs_user_input"
    question: Asked


class Ready(Frozen):
    status: Literal["ready"] = "ready"
    report: str
    report_path: str


class InterviewResult(Advice):
    interview: NeedsInput | Ready | None = None


class Interview(AdviserMode[InterviewOptions, InterviewResult]):
    kind = "interview"
    options = InterviewOptions
    result = InterviewResult
    is_for_programs = True
    way_on = f"answer again, start again and {ANOTHER_MODEL}"

    def plan(self, options: InterviewOptions) -> Plan:
        if options.session is not None and options.question is not None:
            raise ResearchKitError("An interview keeps its topic.", "Reply with --answer TEXT.")
        session = options.find_session(self.kind)
        return self._answering(options, session) if session else self._opening(options)

    def _opening(self, options: InterviewOptions) -> Plan:
        if options.answer is not None or options.stop:
            raise ResearchKitError("--answer and --stop do not apply to a new interview.", "Add --session ID.")
        subject = subject_of(options)
        task = InterviewTask(report=_report_path(options.report))
        seating = seat_adviser(options, subject)
        notices: list[str] = []
        if re.fullmatch(r"https?://\S+", subject.question):
            page, notices = _page_at(subject.question, is_the_users=not options.by_model)
            subject = replace(subject, attachments=[*subject.attachments, Attached(name=subject.question, text=page)])
        return Plan(kind=self.kind, subject=subject, seating=seating, policy=_policy(), task=task, notices=notices)

    def _answering(self, options: InterviewOptions, session: Session) -> Plan:
        previous = session.newest_turn()
        asked = _pending_question(session)
        given = "(No answer.)" if options.stop and options.answer is None else options.answer
        answer = _in_words(checked_question(given), asked)
        subject = subject_of(options, session, question=answer)

        confirmed = asked.kind == "confirm" and bool(_YES.fullmatch(answer))
        expect: Expected = "step"
        if confirmed or options.stop:
            expect = "report"
        elif asked.number >= MAX_QUESTIONS:
            expect = "confirm"
        path = _report_path(options.report) or previous.task.read(InterviewTask).report
        return Plan(
            kind=self.kind,
            subject=subject,
            seating=seat_adviser(options, subject),
            policy=_policy(),
            prompt=prompt("interview-answer", answer=answer, expect=expect, confirmed=confirmed),
            task=InterviewTask(expect=expect, report=path, asked=asked.number, confirmed=confirmed),
            follows_turn=previous.turn,
        )

    def shape(self, turn: Turn) -> type[BaseModel]:
        return _SHAPES[turn.task.read(InterviewTask).expect]

    def with_advice(self, result: InterviewResult, answer: Answer, turn: RunningTurn) -> InterviewResult:
        task = turn.stored.task.read(InterviewTask)
        reply = replies.parse(self.shape(turn.stored), answer.text)
        beside = aside(self.shape(turn.stored), [answer])
        if not isinstance(reply, InterviewReport):
            if beside:  # the question's own lines are for a program
                turn.notice(beside)
            return result.model_copy(update={"interview": NeedsInput(question=_asked(reply, number=task.asked + 1))})
        text = _report_text(reply, confirmed=task.confirmed) + (f"\n{beside}\n" if beside else "")
        path, notices = _write_report(turn.session, task.report, text)
        for notice in notices:
            turn.notice(notice)
        return result.model_copy(update={"interview": Ready(report=text, report_path=str(path))})

    def render(self, result: InterviewResult, turn: Turn) -> str:
        match result.interview:
            case Ready(report_path=path):
                return f"ADVICE_READY: {path}"
            case NeedsInput(question=question):
                return f"NEEDS_USER_INPUT\n{json.dumps(question.model_dump())}"
        return ""

    def invites_questions(self, turn: Turn) -> bool:
        """While it waits for an answer, the next step is to give that."""
        return super().invites_questions(turn) and not isinstance(self.result_of(turn).interview, NeedsInput)

    def appendix(self, result: InterviewResult) -> str:
        return result.interview.report if isinstance(result.interview, Ready) else ""


INTERVIEW = Interview()


def _page_at(url: str, *, is_the_users: bool) -> tuple[str, list[str]]:
    """Its text, and notices. We fetch it, so that the member needs no web access."""
    try:
        page = read_now(url, limit=LARGEST_PAGE, is_the_users=is_the_users)
    except Unavailable as why:
        hint = "Save the page as text and attach it with --context-file."
        raise ResearchKitError(f"Cannot fetch {url}: {why}.", hint, kind=why.kind) from None
    text = f"{page.title}\n{page.text}".strip()
    if len(text) > _LONGEST_PAGE:
        return text[:_LONGEST_PAGE], [f"Only the first {_LONGEST_PAGE:,} characters of {url} are used."]
    return text, []


def _policy() -> Policy:
    return Policy(system=prompt("instructions/interview"), adviser=True)


def newest_step(session: Session) -> Turn | None:
    """The newest step that succeeded: a question that awaits its answer, or the report."""
    numbers = range(session.header().turn_count, 0, -1)
    return next((turn for turn in map(session.turn, numbers) if INTERVIEW.result_of(turn).interview), None)


def _pending_question(session: Session) -> Asked:
    last = newest_step(session)
    step = INTERVIEW.result_of(last).interview if last else None
    if isinstance(step, Ready):
        raise ResearchKitError("This interview is over.", f"Its report is {step.report_path}.")
    return step.question if step else Asked()


def _in_words(answer: str, asked: Asked) -> str:
    """An option's number becomes its text."""
    by_number = {str(number): option for number, option in enumerate(asked.options, 1)}
    if by_number and re.fullmatch(r"\d", answer) and answer not in by_number:
        raise ResearchKitError(f"There is no option {answer}.", f"Give 1 to {len(by_number)}, or words.")
    return by_number.get(answer, answer)


def _report_path(given: str | Path | None) -> str | None:
    if given is None:
        return None
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if os.path.lexists(path):
        raise ResearchKitError(f"{given} already exists.", "Give --report a new file's name.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ResearchKitError(f"{path.parent} is not a folder that can be written to.", "Give --report another path.")
    return str(path)


def _asked(reply: BaseModel, number: int) -> Asked:
    step = reply.root if isinstance(reply, InterviewStep) else reply
    if isinstance(step, Reframing):
        question = labelled("Is this the problem?", step.reframed_problem)
        return Asked(kind="confirm", question=question, options=CONFIRMING, number=number)
    return Asked(**step.model_dump(), number=number)


def _report_text(report: InterviewReport, *, confirmed: bool) -> str:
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
