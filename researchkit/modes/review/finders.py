"""The round in which every member looks for defects in every part, apart from the others."""

import re
from collections.abc import Mapping
from functools import partial

import anyio
from anyio.abc import TaskGroup

from researchkit.config.members import Member
from researchkit.config.prompts import paragraphs, prompt, tagged
from researchkit.config.text import one_line
from researchkit.engine import shapes
from researchkit.engine.question import Question
from researchkit.engine.run import Run
from researchkit.modes.review import merging, replies
from researchkit.modes.review.findings import Finding, Report, Trouble
from researchkit.modes.review.ledger import Ledger
from researchkit.modes.review.materials import Materials
from researchkit.modes.review.merging import Located
from researchkit.modes.review.places import Locator
from researchkit.modes.review.replies import Findings, Found
from researchkit.modes.review.state import Plan, Task
from researchkit.process.threads import in_thread
from researchkit.sessions.model import Answer, Problem, Usage

ROUND = "find"
LASTING_FAULTS = ("not_installed", "auth", "quota", "model", "unsafe")  # another try would end the same way
_MOST_NAMED = 200  # files or findings that a prompt lists


def question_text(plan: Plan, task: Task, diff: str) -> str:
    in_this_part = set(task.files)
    others = [name for name in plan.state.files if name not in in_this_part]
    known = [finding for finding in plan.findings if finding.path not in others]
    sections = [prompt("review-again" if task.has_seen_it_before else "review-first")]
    if plan.state.focus:
        sections.append(prompt("review-focus", focus=tagged("focus", plan.state.focus)))
    if plan.rules:
        sections.append(prompt("review-rules", rules=plan.rules))
    if others:
        sections.append(prompt("review-rest", files=tagged("other_files", _some_lines(others))))
    if known:
        sections.append(prompt("review-known", known=tagged("known", _some_lines([*map(in_one_line, known)]))))
    return paragraphs(*sections, tagged("diff", diff))


def in_one_line(finding: Finding) -> str:
    line = f"#{finding.id} ({finding.status}) {finding.where} {finding.title}"
    if finding.status == "dismissed":
        line += f" Dismissed because: {finding.why}"
    return one_line(line, 600)


def _some_lines(lines: list[str]) -> str:
    if len(lines) > _MOST_NAMED:
        lines = [*lines[:_MOST_NAMED], f"… and {len(lines) - _MOST_NAMED:,} more"]
    return "\n".join(lines)


class Finders:
    def __init__(
        self, run: Run, ledger: Ledger, materials: Materials, locator: Locator, members: Mapping[str, Member]
    ) -> None:
        self._run = run
        self._turn = run.turn.turn
        self._ledger = ledger
        self._plan = ledger.plan
        self._materials = materials
        self._locator = locator
        self._members = members
        self._tasks: TaskGroup
        self._room = anyio.Semaphore(self._plan.jobs)
        self._recording = anyio.Lock()
        self._reports: dict[str, list[Located]] = {task.label: [] for task in self._plan.tasks}
        self._answers: dict[str, list[Answer]] = {task.seat: [] for task in self._plan.tasks}
        self._unusable: set[str] = set()  # the seats that had a lasting fault

    async def ask_all(self) -> None:
        async with anyio.create_task_group() as self._tasks:
            for task in self._plan.tasks:
                self._tasks.start_soon(self._ask, task)
        for seat in self._waiting_seats():
            self._close_seat(seat, "The quorum was reached first.")

    async def _ask(self, task: Task) -> None:
        async with self._room:
            if task.seat in self._unusable:
                return
            text = question_text(self._plan, task, self._materials.part(task.part))
            question = Question(text, self._run.turn.policy, self._run.turn.attachments, Findings)
            member = self._members[task.seat]
            await self._run.ask_one(ROUND, task.label, member, question, then=partial(self._record, task))

    async def _record(self, task: Task, answer: Answer) -> None:
        async with self._recording:
            found = self._findings_in(task, answer)
            if found or not answer.error:
                self._plan.state.families[task.seat] = answer.family
            self._reports[task.label] = await in_thread(lambda: [self._located(task, each, answer) for each in found])
            if found:
                reports = [report for located in self._reports.values() for report in located]
                self._ledger.findings = await in_thread(partial(merging.merged, self._plan, reports, self._turn))
            if answer.status == "answered":
                self._ledger.reviewed(task, answer.files_read)
            self._ledger.store()
            self._note_answer(task.seat, answer)
        quorum = self._run.turn.policy.quorum
        if quorum and len(self._run.turn.answered) >= quorum:
            self._tasks.cancel_scope.cancel()

    def _findings_in(self, task: Task, answer: Answer) -> list[Found]:
        """It errs on the side of more: a finding that was not meant is rejected, and one that is lost is a pass."""
        found = []
        broken = [each.text for each in self._run.turn.replaced_answers(ROUND) if each.seat == task.label]
        if answer.error:
            self._note_trouble(task.seat, answer.error)
            broken += [answer.text, *answer.remarks]
        else:
            for reply in shapes.parse_all(Findings, answer.text):
                found += reply.findings
                for entry in reply.unreadable:
                    message = f"One of its findings could not be read: {one_line(entry, 200)}"
                    self._note_trouble(task.seat, Problem(kind="malformed", message=message))
        rescued = [each for text in broken for each in replies.salvaged(text)]
        # Of two with one title and place, the later stands.
        return list({(each.title, each.path, each.line): each for each in (*rescued, *found)}.values())

    def _note_trouble(self, seat: str, error: Problem) -> None:
        self._ledger.note(Trouble(seat=seat, role="finder", error=error))

    def _located(self, task: Task, found: Found, answer: Answer) -> Located:
        place = self._locator.locate(found.path, found.line)
        report = Report(
            seat=task.seat,
            title=found.title,
            detail=found.detail,
            severity=found.severity,
            path=place.path,
            line=place.line,
            family=self._plan.state.families[task.seat],
            turn=self._turn,
            failed_citations=_failed_citations(found, answer),
        )
        return Located(report, place, source=task.label)

    def _note_answer(self, seat: str, answer: Answer) -> None:
        self._answers[seat].append(answer)
        if answer.error and answer.error.kind in LASTING_FAULTS:
            self._unusable.add(seat)
        expected = sum(task.seat == seat for task in self._plan.tasks)
        if seat in self._waiting_seats() and (len(self._answers[seat]) == expected or seat in self._unusable):
            self._run.answer_for_seat(_as_one(seat, self._answers[seat]))

    def _waiting_seats(self) -> list[str]:
        return [answer.seat for answer in self._run.turn.answers if answer.status == "running"]

    def _close_seat(self, seat: str, note: str) -> None:
        member = self._members[seat]
        answer = Answer(seat=seat, member=str(member), harness=member.harness, status="cancelled", notes=[note])
        self._run.answer_for_seat(answer)


def _failed_citations(found: Found, answer: Answer) -> list[str]:
    """Those of the reply that stand in this finding."""
    words = f"{found.title}\n{found.detail}"
    failed = []
    for citation in answer.citations:
        has_its_name = citation.path.rpartition("/")[2] in words
        if citation.has_failed and has_its_name and re.search(rf"(?<!\d){citation.line}(?!\d)", words):
            failed.append(citation.with_problem)
    return failed


def _as_one(seat: str, answers: list[Answer]) -> Answer:
    """A seat's answers to all its parts. It has failed if any of them has."""
    lead = next((answer for answer in answers if answer.error), answers[0])
    combined = {
        "seat": seat,
        "text": paragraphs(*(answer.text for answer in answers)),
        "remarks": [remark for answer in answers for remark in answer.remarks],
        "seconds": round(sum(answer.seconds or 0 for answer in answers), 2),
        "usage": Usage.total(answer.usage for answer in answers),
        "files_read": list(dict.fromkeys(path for answer in answers for path in answer.files_read)),
        "citations": [citation for answer in answers for citation in answer.citations],
        "notes": list(dict.fromkeys(note for answer in answers for note in answer.notes)),
    }
    return lead.model_copy(update=combined)
