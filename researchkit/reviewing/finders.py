"""The round in which every member looks for defects in every part, apart from the others."""

import re
from collections.abc import Mapping
from functools import partial

import anyio

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.engine import replies
from researchkit.engine.member import REPAIRED
from researchkit.engine.plan import Call
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, Problem
from researchkit.process.threads import in_thread
from researchkit.reviewing import forms, merging
from researchkit.reviewing.findings import Finding, Report, Trouble
from researchkit.reviewing.forms import Findings, Found
from researchkit.reviewing.ledger import Ledger
from researchkit.reviewing.materials import Materials
from researchkit.reviewing.merging import Located
from researchkit.reviewing.places import Locator
from researchkit.reviewing.state import Agenda, Task
from researchkit.sessions.model import Answer
from researchkit.text.wording import one_line

_MOST_NAMED = 200  # files or findings that a prompt lists


def question_text(agenda: Agenda, task: Task, diff: str) -> str:
    in_this_part = set(task.files)
    others = [name for name in agenda.state.files if name not in in_this_part]
    known = [finding for finding in agenda.findings if finding.path not in others]
    return prompt(
        "review-find",
        has_seen_it_before=task.has_seen_it_before,
        focus=agenda.state.focus,
        rules=agenda.rules,
        other_files=some_lines(others),
        known=some_lines([in_one_line(finding) for finding in known]),
        diff=diff,
    )


def in_one_line(finding: Finding) -> str:
    line = f"#{finding.id} ({finding.status}) {finding.where} {finding.title}"
    if finding.status == "dismissed":
        line += f" Dismissed because: {finding.why}"
    return one_line(line, 600)


def some_lines(lines: list[str]) -> str:
    if len(lines) > _MOST_NAMED:
        lines = [*lines[:_MOST_NAMED], f"… and {len(lines) - _MOST_NAMED:,} more"]
    return "\n".join(lines)


class Finders:
    def __init__(self, turn: RunningTurn, ledger: Ledger, materials: Materials, locator: Locator) -> None:
        self._running = turn
        self._turn = turn.stored.turn
        self._ledger = ledger
        self._agenda = ledger.agenda
        self._materials = materials
        self._locator = locator
        self._recording = anyio.Lock()
        self._tasks = {(task.seat, task.number): task for task in self._agenda.tasks}
        self._reports: dict[tuple[str, int], list[Located]] = {key: [] for key in self._tasks}

    async def ask_all(self, members: Mapping[str, Member]) -> None:
        stored = self._running.stored
        calls = [
            Call(
                seat=task.seat,
                member=members[task.seat],
                part=task.number,
                prompt=question_text(self._agenda, task, self._materials.part(task.part)),
                policy=stored.policy,
                attachments=stored.attachments,
                shape=Findings,
            )
            for task in self._agenda.tasks
        ]
        await self._running.ask(calls, limit=self._agenda.jobs, quorum=stored.quorum, on_answer=self._record)

    async def _record(self, answer: Answer) -> None:
        key = (answer.seat, answer.part)
        task = self._tasks[key]
        async with self._recording:
            found = self._findings_in(task, answer)
            if found or not answer.error:
                self._agenda.state.families[task.seat] = answer.family
            self._reports[key] = await in_thread(lambda: [self._located(task, each, answer) for each in found])
            if found:
                reports = [report for located in self._reports.values() for report in located]
                self._ledger.findings = await in_thread(partial(merging.merged, self._agenda, reports, self._turn))
            if answer.status == "answered":
                self._ledger.reviewed(task, answer.files_read)
            self._ledger.store()

    def _findings_in(self, task: Task, answer: Answer) -> list[Found]:
        """It errs on the side of more: a finding that was not meant is rejected, and one that is lost is a pass."""
        found = []
        broken = list(answer.remarks) if answer.error or REPAIRED in answer.notes else []
        if answer.error:
            self._note_trouble(task.seat, answer.error)
            broken.append(answer.text)
        else:
            for reply in replies.parse_all(Findings, answer.text):
                found += reply.findings
                for entry in reply.unreadable:
                    message = f"One of its findings could not be read: {one_line(entry, 200)}"
                    self._note_trouble(task.seat, Problem(kind=Kind.MALFORMED, message=message))
        rescued = [each for text in broken for each in forms.salvaged(text)]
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
            family=self._agenda.state.families[task.seat],
            turn=self._turn,
            failed_citations=_failed_citations(found, answer),
        )
        return Located(report, place, source=f"{task.seat}.{task.number}")


def _failed_citations(found: Found, answer: Answer) -> list[str]:
    """Those of the reply that stand in this finding."""
    words = f"{found.title}\n{found.detail}"
    failed = []
    for citation in answer.citations:
        has_its_name = citation.path.rpartition("/")[2] in words
        if citation.has_failed and has_its_name and re.search(rf"(?<!\d){citation.line}(?!\d)", words):
            failed.append(citation.with_problem)
    return failed
