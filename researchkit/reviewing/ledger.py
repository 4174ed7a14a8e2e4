"""One turn of a review as it stands. It is stored after each reply, so whatever ends the turn, the result is true."""

from collections import Counter
from collections.abc import Collection

from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind
from researchkit.reviewing import parts
from researchkit.reviewing.agenda import Agenda, Task
from researchkit.reviewing.findings import (
    JUDGMENTS,
    Coverage,
    Finding,
    Judgment,
    NamedFile,
    Place,
    Result,
    Review,
    Summary,
    Trouble,
    gate_of,
    judgment_of,
    outcome_of,
    ranked,
)
from researchkit.reviewing.state import Seen, State
from researchkit.text.markdown import closed
from researchkit.text.wording import paragraphs


class Tally:
    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda
        self.findings = agenda.findings
        self._failures: list[Trouble] = []
        self._missed = {seat: set(seen.missed) for seat, seen in agenda.state.seen.items()}
        self._parts_left = Counter((task.seat, name) for task in agenda.tasks for name in agenda.part_of(task).files)
        self._opened: set[str] = set()
        self._summaries: dict[str, Summary] = {}

    def reviewed(self, task: Task, *, opened: Collection[str], left_out: Collection[str]) -> None:
        """A file counts for a seat when every part that it is in has been answered."""
        self._opened.update(opened)
        for name in self.agenda.part_of(task).files:
            self._parts_left[task.seat, name] -= name not in left_out
            if self._parts_left[task.seat, name] == 0:
                self._missed[task.seat].discard(name)

    def summarise(self, seat: str, text: str, note: str, judgment: Judgment | None) -> None:
        """Of several parts, each has its own."""
        before = self._summaries.get(seat, Summary(seat=seat))
        self._summaries[seat] = Summary(
            seat=seat,
            text=" ".join(dict.fromkeys([before.text, text])).strip(),
            note=paragraphs(closed(before.note), note),
            is_of_edits=self.agenda.about["is_a_change"]
            and self.agenda.state.seen[seat].start != self.agenda.trees.base,
            judgment=next((each for each in JUDGMENTS if each in (before.judgment, judgment)), None),
        )

    def review(self, session_id: str, *, finished: bool) -> Review:
        agenda = self.agenda
        findings = ranked(self.findings)
        coverage = self._coverage(finished=finished)
        summaries = {each.seat: each for each in agenda.summaries} | self._summaries
        review = Review(
            outcome=outcome_of(findings, coverage),
            findings=findings,
            coverage=coverage,
            summaries=[
                each
                for seat in self._missed
                if (each := summaries.get(seat)) and (each.text or each.note or each.judgment)
            ],
            scope=_in_words(agenda.state),
            files=agenda.state.scope.files,
            folder=agenda.folder,
            rules=agenda.rule_files,
            gate=gate_of(findings, agenda.fail_on),
            added_dismissals=agenda.added_dismissals,
            first_edit=_first_edit(agenda),
            pull_request=agenda.state.pull.url if agenda.state.pull else None,
            again=self._command_to_go_on(session_id),
        )
        if agenda.has_a_plan and review.outcome != "incomplete":
            review.judgment = judgment_of(review)
        return review

    def _command_to_go_on(self, session_id: str) -> str:
        agenda = self.agenda
        pull = agenda.state.pull
        words = [
            "researchkit review",
            f"--pr {pull.url}" if pull and not agenda.folder else f"--session {session_id}",
            "--post" if agenda.posts else "",
            f"--quorum {agenda.quorum}" if agenda.quorum else "",
            f"--fail-on {agenda.fail_on}" if agenda.fail_on else "",
        ]
        return " ".join(filter(None, words))

    def state(self) -> State:
        state = self.agenda.state
        changes = {
            "seen": {
                seat: Seen(start=state.seen[seat].start, missed=sorted(missed)) for seat, missed in self._missed.items()
            },
            "next_id": max([state.next_id, *(finding.id + 1 for finding in self.findings)]),
            "trails": {finding.id: finding.trail for finding in self.findings},
        }
        return state.model_copy(update=changes)

    def _covered_by(self, seat: str) -> set[str]:
        """Until it has seen what left the change, it has not reviewed the rest as that now stands."""
        files = self.agenda.patches.keys()
        due = self._missed[seat].intersection(self.agenda.diffs[self.agenda.state.seen[seat].start])
        return files - due if due <= files else set()

    def _coverage(self, *, finished: bool) -> Coverage:
        agenda = self.agenda
        by_seat = {seat: self._covered_by(seat) for seat in self._missed}
        reviewers = Counter(name for covered in by_seat.values() for name in covered)
        too_few = f"fewer than {agenda.quorum} members reviewed it"
        missed = [
            NamedFile(path=name, reason=too_few if reviewers[name] else "no member reviewed it")
            for name in agenda.patches
            if reviewers[name] < (agenda.quorum or 1)
        ]
        return Coverage(
            files=len(agenda.patches) + len(agenda.coverage.unreviewed),
            reviewed=len(agenda.patches) - len(missed),
            reviewed_by={seat: len(covered) for seat, covered in by_seat.items()},
            opened=len(self._opened & agenda.patches.keys()),
            unreviewed=[*agenda.coverage.unreviewed, *missed],
            skipped=agenda.coverage.skipped,
            failures=self._failures,
            unchecked=unchecked_ids(self.findings),
            families=len(set(agenda.state.families.values())),
            finished=finished,
        )


class Ledger(Tally):
    """The tally of a turn that is running."""

    def __init__(self, turn: RunningTurn, agenda: Agenda) -> None:
        super().__init__(agenda)
        self._running = turn

    def note(self, trouble: Trouble) -> None:
        """The report has the whole of it. The notice is for somebody who is waiting."""
        if trouble in self._failures:
            return
        self._failures.append(trouble)
        if trouble.error.kind != Kind.NOT_INSTALLED:  # that is known at once, and has a line of its own
            self._running.notice(f"The {trouble.role} {trouble.seat} had trouble: {trouble.error.message}")

    def store(self, *, finished: bool = False) -> Review:
        review = self.review(self._running.session.id, finished=finished)
        self._running.report(Result(review=review), self.state())
        return review


def _first_edit(agenda: Agenda) -> Place | None:
    for name, patch in agenda.patches.items():
        outline = parts.outline(patch)
        if outline.shown:
            return Place(path=name, line=min(outline.added or outline.shown), in_project=True)
    return None


def unchecked_ids(findings: list[Finding]) -> list[int]:
    return sorted(each.id for each in findings if each.status == "open" and each.awaits_check)


def _in_words(state: State) -> str:
    is_narrowed = state.paths and not state.scope.files
    return f"{state.scope.words}, in {', '.join(state.paths)}" if is_narrowed else state.scope.words
