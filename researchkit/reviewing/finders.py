"""The round in which every member looks for defects in every part, apart from the others."""

import re
from collections.abc import Mapping
from functools import partial

import anyio

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.engine.plan import Call
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, Problem
from researchkit.process.threads import in_thread
from researchkit.reviewing import merging, reading
from researchkit.reviewing.agenda import Agenda, Task
from researchkit.reviewing.findings import Finding, Report, Trouble
from researchkit.reviewing.forms import Findings, Found, PlanFindings
from researchkit.reviewing.ledger import Ledger
from researchkit.reviewing.merging import Located
from researchkit.reviewing.places import Locator
from researchkit.reviewing.reading import Reply
from researchkit.sessions.model import Answer, FrozenProject, Policy
from researchkit.text.wording import one_line

_MOST_NAMED = 200  # files or findings that a prompt lists


def policy_for(agenda: Agenda, frozen: FrozenProject) -> Policy:
    rubric = "review-finder" if agenda.about["is_a_change"] else "review-files"
    instructions = prompt(f"instructions/{rubric}", is_checked=not agenda.no_check, **agenda.about)
    return Policy(system=instructions, remember=False, points_to_guides=False, frozen=frozen)


def question_text(agenda: Agenda, task: Task) -> str:
    part = agenda.part_of(task)
    elsewhere = agenda.diffs[task.start].keys() - part.files
    known = [each for each in agenda.findings if each.path not in elsewhere and _is_known(each, agenda)]
    known += [each for each in agenda.saved_about(agenda.patches.keys() - elsewhere) if not _stands_for(each, known)]
    return prompt(
        "review-find",
        has_seen_it_before=task.start != agenda.trees.base,
        focus=agenda.state.focus,
        rules=agenda.rules,
        other_files=some_lines(sorted(agenda.patches.keys() - part.files)),
        left=some_lines([name for name in part.files if name not in agenda.patches]),
        known=some_lines([in_one_line(finding) for finding in known]),
        diff=part.text,
        **agenda.about,
    )


def _stands_for(entry: Finding, findings: list[Finding]) -> bool:
    return any(each.saved_as == entry.saved_as for each in findings)


def _is_known(finding: Finding, agenda: Agenda) -> bool:
    """What was no defect of a narrower change may be one of this."""
    if finding.status in ("rejected", "preexisting"):
        judged_in = finding.trail.checked_in or finding.trail.seen_in
        return judged_in is not None and judged_in.base == agenda.trees.base
    return finding.in_change or finding.status == "dismissed"


def in_one_line(finding: Finding) -> str:
    line = f"#{finding.id} ({finding.status}) {finding.where} {finding.title}"
    if finding.status == "dismissed":
        line += f" (dismissed because: {finding.why})"
    return one_line(line, 600)


def some_lines(lines: list[str]) -> str:
    if len(lines) > _MOST_NAMED:
        lines = [*lines[:_MOST_NAMED], f"… and {len(lines) - _MOST_NAMED:,} more"]
    return "\n".join(lines)


class Finders:
    def __init__(self, turn: RunningTurn, ledger: Ledger, locator: Locator) -> None:
        self._running = turn
        self._turn = turn.stored.turn
        self._ledger = ledger
        self._agenda = ledger.agenda
        self._locator = locator
        self._recording = anyio.Lock()
        self._tasks = {(task.seat, task.number): task for task in self._agenda.tasks}
        self._reports: dict[tuple[str, int], list[Located]] = {key: [] for key in self._tasks}

    async def ask_all(self, members: Mapping[str, Member]) -> None:
        stored = self._running.stored
        by_part = {(task.start, task.number): task for task in self._agenda.tasks}
        prompts = {part: question_text(self._agenda, task) for part, task in by_part.items()}  # seats share each
        calls = [
            Call(
                seat=task.seat,
                member=members[task.seat],
                part=task.number,
                prompt=prompts[task.start, task.number],
                policy=stored.policy,
                attachments=stored.attachments,
                shape=PlanFindings if self._agenda.has_a_plan else Findings,
                objection=reading.objection,
            )
            for task in self._agenda.tasks
        ]
        if calls:
            await self._running.ask(calls, limit=self._agenda.jobs, quorum=stored.quorum, on_answer=self._record)

    async def _record(self, answer: Answer) -> None:
        key = (answer.seat, answer.part)
        task = self._tasks[key]
        async with self._recording:
            reply = await in_thread(lambda: reading.read(answer))
            if reply.findings or not answer.error:
                self._agenda.state.families[task.seat] = answer.family
            self._reports[key] = await in_thread(lambda: [self._located(task, each, answer) for each in reply.findings])
            if reply.findings:
                reports = [report for located in self._reports.values() for report in located]
                self._ledger.findings = await in_thread(partial(merging.merged, self._agenda, reports, self._turn))
            self._ledger.summarise(task.seat, reply.summary, reply.note, reply.judgment)
            self._count(task, answer, reply)
            self._ledger.store()

    def _count(self, task: Task, answer: Answer, reply: Reply) -> None:
        if answer.error:
            self._note_trouble(task.seat, answer.error)
        elif reply.has_withdrawn_one:
            message = "Its first reply had more in it than could be read, and its repair left that out."
            self._note_trouble(task.seat, Problem(kind=Kind.MALFORMED, message=message))
        elif answer.status == "answered":
            left_out = reading.admitted_among(self._agenda.part_of(task).files, reply.admissions)
            self._ledger.reviewed(task, opened=answer.files_read, left_out=left_out)
            if left_out:
                message = f"It says that it did not review: {one_line(', '.join(reply.admissions), 300)}"
                self._note_trouble(task.seat, Problem(kind=Kind.INCOMPLETE, message=message))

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
            assumes=found.assumes,
            failed_citations=_failed_citations(found, answer),
        )
        return Located(report, place, source=f"{task.seat}.{task.number}", is_preexisting=found.preexisting)


def _failed_citations(found: Found, answer: Answer) -> list[str]:
    """Those of the reply that stand in this finding."""
    words = f"{found.title}\n{found.detail}"
    failed = []
    for citation in answer.citations:
        has_its_name = citation.path.rpartition("/")[2] in words
        if citation.has_failed and has_its_name and re.search(rf"(?<!\d){citation.line}(?!\d)", words):
            failed.append(citation.with_problem)
    return failed
