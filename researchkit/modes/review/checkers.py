"""The round in which a fresh member reads the code and tries to refute each open finding."""

import itertools
import json
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import anyio

from researchkit.config.members import Member
from researchkit.config.prompts import paragraphs, prompt, tagged
from researchkit.engine import shapes
from researchkit.engine.question import Question
from researchkit.engine.run import Run
from researchkit.engine.transcript import cut
from researchkit.modes.embedding import closed
from researchkit.modes.review.finders import LASTING_FAULTS, in_one_line
from researchkit.modes.review.findings import CHECKS, Finding, Trouble
from researchkit.modes.review.ledger import Ledger
from researchkit.modes.review.materials import Materials
from researchkit.modes.review.parts import MAX_PART
from researchkit.modes.review.replies import Checked, Checks
from researchkit.sessions.model import Answer, Problem

ROUND = "check"
BATCH = 10  # findings for one call
_LONGEST_DETAIL = 3000
_MOST_REPORTS = 6  # the newest, of each finding
_MOST_OTHERS = 100


class Batch(NamedTuple):
    seats: tuple[str, ...]  # the first checks it; another takes over if that fails
    findings: list[Finding]


def batches(findings: list[Finding], families: Mapping[str, str]) -> list[Batch]:
    """Findings in one file stay together, so that the checker reads it once and can see that two are one.

    `families` has each seat that may check, with the family of its model.
    """
    by_checker: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: (finding.path or "", finding.line or 0)):
        candidates = _most_independent(finding, families)
        already_busy = [seat for seat in candidates if seat in by_checker]
        by_checker.setdefault((already_busy or candidates)[0], []).append(finding)
    made = []
    for seat, assigned in by_checker.items():
        for start in range(0, len(assigned), BATCH):
            batch = assigned[start : start + BATCH]
            others = [other for other in families if all(other in _most_independent(each, families) for each in batch)]
            made.append(Batch(tuple(dict.fromkeys([seat, *others])), batch))
    return made


def _most_independent(finding: Finding, families: Mapping[str, str]) -> list[str]:
    of_another_family = [seat for seat, family in families.items() if family not in finding.families]
    not_a_finder = [seat for seat in families if seat not in finding.seats]
    return of_another_family or not_a_finder or list(families)


class Checkers:
    def __init__(self, run: Run, ledger: Ledger, materials: Materials, members: Mapping[str, Member]) -> None:
        self._run = run
        self._ledger = ledger
        self._plan = ledger.plan
        self._materials = materials
        self._members = members
        self._room = anyio.Semaphore(self._plan.jobs)
        self._calls = itertools.count(1)
        self._unusable: set[str] = set()
        self._duplicates: list[tuple[int, int]] = []
        self._policy = run.turn.policy.model_copy(update={"system": prompt("review-checker")})

    async def ask_all(self) -> None:
        due = [each for each in self._ledger.findings if each.awaits_check]
        known = self._plan.state.families
        families = {seat: known.get(seat, member.family) for seat, member in self._members.items()}
        async with anyio.create_task_group() as tasks:
            for batch in batches(due, families):
                tasks.start_soon(self._check, batch)
        for one, other in sorted(self._duplicates, reverse=True):  # so that 3 joins 2 before 2 joins 1
            self._join(one, other)

    async def _check(self, batch: Batch) -> None:
        for seat in batch.seats:
            async with self._room:
                if seat in self._unusable:
                    continue
                label = f"{seat}.check-{next(self._calls)}"
                question = Question(self._question_text(batch.findings), self._policy, shape=Checks)
                record = partial(self._record, seat, batch.findings)
                answer = await self._run.ask_one(ROUND, label, self._members[seat], question, then=record)
            if not answer.error:
                return

    async def _record(self, seat: str, findings: list[Finding], answer: Answer) -> None:
        if answer.error:
            self._note_trouble(seat, answer.error)
        else:
            self._apply_all(seat, findings, shapes.parse(Checks, answer.text).checks)
        self._ledger.store()

    def _question_text(self, findings: list[Finding]) -> str:
        plan = self._plan
        paths = {finding.path for finding in findings}
        ids = {finding.id for finding in findings}
        related = [
            each for each in self._ledger.findings if each.id not in ids and each.status in ("open", "dismissed")
        ]
        related.sort(key=lambda finding: finding.path not in paths)
        entries = [json.dumps(self._entry(finding), ensure_ascii=False) for finding in findings]
        sections = [prompt("review-check", items=tagged("to_check", "[\n" + ",\n".join(entries) + "\n]"))]
        if related:
            lines = "\n".join(map(in_one_line, related[:_MOST_OTHERS]))
            sections.append(prompt("review-check-others", known=tagged("others", lines)))
        if plan.rules:
            sections.append(prompt("review-rules", rules=plan.rules))
        if plan.commit_messages:
            sections.append(prompt("review-claims", messages=tagged("commit_messages", plan.commit_messages)))
        patches = [self._materials.patch_of(path) for path in sorted(filter(None, paths))]
        if diff := "".join(cut(patch, MAX_PART // len(patches)) for patch in patches):
            sections.append(tagged("diff", diff))
        return paragraphs(*sections)

    def _entry(self, finding: Finding) -> dict[str, object]:
        """It does not say who found it, or how many did: a checker should weigh the code, and not the crowd."""
        entry: dict[str, object] = {"id": finding.id, "title": finding.title, "severity": finding.severity}
        entry["detail"] = cut(finding.detail, _LONGEST_DETAIL)
        entry["path"] = finding.path
        entry["line"] = finding.line
        if finding.place_problem:
            entry["place_problem"] = f"{finding.where} ({finding.place_problem})"
        newest = finding.reports[-_MOST_REPORTS:]
        other_wordings = [
            report for report in newest if (report.title, report.detail) != (finding.title, finding.detail)
        ]
        if other_wordings:
            entry["also_put_as"] = [cut(f"{each.title}: {each.detail}", _LONGEST_DETAIL) for each in other_wordings]
        if failed := [citation for report in newest for citation in report.failed_citations]:
            entry["failed_citations"] = failed
        if finding.found_in_turn < self._run.turn.turn:
            entry["from_an_earlier_round"] = True
        return entry

    def _note_trouble(self, seat: str, error: Problem) -> None:
        if error.kind in LASTING_FAULTS:
            self._unusable.add(seat)
        self._ledger.note(Trouble(seat=seat, role="checker", error=error))

    def _apply_all(self, seat: str, findings: list[Finding], checks: list[Checked]) -> None:
        left_out = []
        for finding in findings:
            its_checks = [check for check in checks if check.id == finding.id]
            if not its_checks:
                left_out.append(f"#{finding.id}")
                continue
            check = its_checks[-1]
            if len({each.verdict for each in its_checks}) > 1:
                check = Checked(id=finding.id, verdict="unsure", reason="It gave verdicts that contradict each other.")
            self._apply(check, finding, seat)
        if left_out:
            self._note_trouble(seat, Problem(kind="malformed", message=f"It gave no verdict on {', '.join(left_out)}."))

    def _apply(self, check: Checked, finding: Finding, seat: str) -> None:
        finding.checker = seat
        finding.reason = check.reason
        state = self._plan.state
        was_confirmed = finding.id in state.confirmed
        has_changed = state.has_changed_for(finding)
        state.judged_at[finding.id] = state.digest
        if check.verdict == "confirmed":
            state.confirmed.add(finding.id)
        if check.same_as and not was_confirmed:
            self._note_duplicate(finding, check.same_as)
        if check.verdict == "fixed" and has_changed:
            finding.status = "fixed"
            finding.check = "confirmed" if was_confirmed else "unsure"
        elif check.verdict == "fixed":  # nothing has changed that could have fixed it
            finding.check = "unsure"
        elif check.verdict == "rejected" and was_confirmed and not has_changed:
            finding.check = "unsure"  # checkers disagree about the same code, so asking again cannot open a gate
        else:
            finding.check = check.verdict
            if check.verdict == "rejected":
                finding.status = "rejected"

    def _note_duplicate(self, finding: Finding, other_id: int) -> None:
        """Joining waits for every verdict, except with a dismissed finding, which gets none."""
        other = next((each for each in self._ledger.findings if each.id == other_id), None)
        if other is None or other.status != "dismissed":
            self._duplicates.append((finding.id, other_id))
        elif None in (finding.path, other.path) or finding.path == other.path:
            self._join(finding.id, other_id)

    def _join(self, duplicate_id: int, other_id: int) -> None:
        """The older finding keeps its id. Of two verdicts, the one that keeps a finding open stands."""
        by_id = {finding.id: finding for finding in self._ledger.findings}
        if duplicate_id == other_id or duplicate_id not in by_id or other_id not in by_id:
            return
        kept = by_id[min(duplicate_id, other_id)]
        absorbed = by_id[max(duplicate_id, other_id)]
        is_new = kept.found_in_turn == absorbed.found_in_turn
        if kept.status not in ("open", "dismissed") and not is_new:
            return
        reasons = dict.fromkeys([kept.reason, absorbed.reason])
        if kept.status != "dismissed" and CHECKS.index(absorbed.check) < CHECKS.index(kept.check):
            kept.status = absorbed.status
            kept.check = absorbed.check
            kept.checker = absorbed.checker
            kept.reason = absorbed.reason
        elif kept.checker == absorbed.checker and kept.check == absorbed.check:
            kept.reason = paragraphs(*map(closed, filter(None, reasons))) or None
        kept.add(absorbed.reports)
        self._ledger.findings = [finding for finding in self._ledger.findings if finding is not absorbed]
