"""One turn of a review as it stands. It is stored after each reply, so whatever ends the turn, the result is true."""

from collections import Counter

from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind
from researchkit.reviewing.findings import (
    Coverage,
    Finding,
    NamedFile,
    Result,
    Review,
    Severity,
    Trouble,
    gate_of,
    outcome_of,
    ranked,
)
from researchkit.reviewing.state import Agenda, State, Task


class Ledger:
    def __init__(self, turn: RunningTurn, agenda: Agenda) -> None:
        self._running = turn
        self.agenda = agenda
        self.findings = agenda.findings
        self._failures: list[Trouble] = []
        self._files = {name: file.model_copy(deep=True) for name, file in agenda.state.files.items()}
        self._parts_left = Counter((task.seat, name) for task in agenda.tasks for name in task.files)
        self._opened: set[str] = set()

    def reviewed(self, task: Task, opened: list[str]) -> None:
        """A file counts for a seat when every part that it is in has been answered."""
        self._opened.update(opened)
        for name in task.files:
            self._parts_left[task.seat, name] -= 1
            if self._parts_left[task.seat, name] == 0:
                self._files[name].reviewed_by.append(task.seat)

    def note(self, trouble: Trouble) -> None:
        """The report has the whole of it. The notice is for somebody who is waiting."""
        if trouble in self._failures:
            return
        self._failures.append(trouble)
        if trouble.error.kind != Kind.NOT_INSTALLED:  # that is known at once, and has a line of its own
            self._running.notice(f"The {trouble.role} {trouble.seat} had trouble: {trouble.error.message}")

    def settle(self) -> None:
        """Every finder has had its say about these versions of the files."""
        for file in self._files.values():
            file.is_settled = bool(file.reviewed_by)

    def store(self, *, finished: bool = False) -> Review:
        agenda = self.agenda
        findings = ranked(self.findings)
        coverage = self._coverage(finished=finished)
        review = Review(
            outcome=outcome_of(findings, coverage),
            findings=findings,
            coverage=coverage,
            scope=_with_paths(agenda.state.scope.words, agenda.state.paths),
            folder=agenda.folder,
            rules=agenda.rule_files,
            gate=gate_of(findings, agenda.fail_on),
            again=command_to_go_on(self._running.session.id, agenda.fail_on),
        )
        self._running.report(Result(review=review), self._state())
        return review

    def _state(self) -> State:
        state = self.agenda.state
        ids = [finding.id for finding in self.findings]
        changes = {
            "files": self._files,
            "next_id": max(state.next_id, max(ids, default=0) + 1),
            "judged_at": {number: state.judged_at.get(number, state.digest) for number in ids},
        }
        return state.model_copy(update=changes)

    def _coverage(self, *, finished: bool) -> Coverage:
        planned = self.agenda.coverage
        missed = [name for name, file in self._files.items() if not file.reviewed_by]
        by_seat = Counter(seat for file in self._files.values() for seat in file.reviewed_by)
        return Coverage(
            files=len(self._files) + len(planned.unreviewed),
            reviewed=len(self._files) - len(missed),
            reviewed_by={seat: by_seat[seat] for seat in planned.reviewed_by},
            opened=len(self._opened & self._files.keys()),
            unreviewed=[
                *planned.unreviewed,
                *(NamedFile(path=name, reason="no member reviewed it") for name in missed),
            ],
            skipped=planned.skipped,
            failures=self._failures,
            unchecked=unchecked_ids(self.findings),
            families=len(set(self.agenda.state.families.values())),
            finished=finished,
        )


def unchecked_ids(findings: list[Finding]) -> list[int]:
    return sorted(each.id for each in findings if each.awaits_check)


def command_to_go_on(session_id: str, fail_on: Severity | None) -> str:
    gate = f" --fail-on {fail_on}" if fail_on else ""
    return f"researchkit review --session {session_id}{gate}"


def _with_paths(words: str, paths: list[str]) -> str:
    return f"{words}, in {', '.join(paths)}" if paths else words
