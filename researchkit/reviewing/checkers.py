"""The round in which a fresh member reads the code and tries to refute each open finding."""

import itertools
import json
from collections.abc import Mapping
from typing import NamedTuple

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.engine import replies
from researchkit.engine.plan import Call
from researchkit.engine.transcript import cut
from researchkit.engine.turn import LASTING, RunningTurn
from researchkit.errors import Kind, Problem
from researchkit.reviewing.finders import in_one_line, some_lines
from researchkit.reviewing.findings import CHECKS, Finding, Trouble
from researchkit.reviewing.forms import Checked, Checks
from researchkit.reviewing.ledger import Ledger
from researchkit.reviewing.materials import Materials
from researchkit.reviewing.parts import MAX_PART
from researchkit.sessions.model import Answer
from researchkit.text.markdown import closed
from researchkit.text.wording import paragraphs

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
    def __init__(self, turn: RunningTurn, ledger: Ledger, materials: Materials, members: Mapping[str, Member]) -> None:
        self._running = turn
        self._ledger = ledger
        self._agenda = ledger.agenda
        self._materials = materials
        self._members = members
        self._calls = itertools.count(1)
        self._asked: dict[str, Batch] = {}  # by the seat of the call that checks it
        self._unusable: set[str] = set()
        self._duplicates: list[tuple[int, int]] = []
        self._policy = turn.stored.policy.model_copy(update={"system": prompt("instructions/review-checker")})

    async def ask_all(self) -> None:
        due = [each for each in self._ledger.findings if each.awaits_check]
        known = self._agenda.state.families
        families = {seat: known.get(seat, member.family) for seat, member in self._members.items()}
        waiting = batches(due, families)
        while waiting:
            calls = [self._call_for(batch) for batch in waiting]
            answers = await self._running.ask(calls, limit=self._agenda.jobs, on_answer=self._record)
            handed_on = [self._handed_on(self._asked[answer.seat]) for answer in answers if answer.error]
            waiting = [batch for batch in handed_on if batch.seats]
        for one, other in sorted(self._duplicates, reverse=True):  # so that 3 joins 2 before 2 joins 1
            self._join(one, other)

    def _call_for(self, batch: Batch) -> Call:
        checker = batch.seats[0]
        seat = f"{checker}.check-{next(self._calls)}"
        self._asked[seat] = batch
        text = self._question_text(batch.findings)
        return Call(
            seat=seat, member=self._members[checker], round=ROUND, prompt=text, policy=self._policy, shape=Checks
        )

    def _handed_on(self, failed: Batch) -> Batch:
        return failed._replace(seats=tuple(seat for seat in failed.seats[1:] if seat not in self._unusable))

    async def _record(self, answer: Answer) -> None:
        (checker, *_), findings = self._asked[answer.seat]
        if answer.error:
            self._note_trouble(checker, answer.error)
        else:
            self._apply_all(checker, findings, replies.parse(Checks, answer.text).checks)
        self._ledger.store()

    def _question_text(self, findings: list[Finding]) -> str:
        agenda = self._agenda
        paths = {finding.path for finding in findings}
        ids = {finding.id for finding in findings}
        related = [
            each for each in self._ledger.findings if each.id not in ids and each.status in ("open", "dismissed")
        ]
        related.sort(key=lambda finding: finding.path not in paths)
        entries = [json.dumps(self._entry(finding), ensure_ascii=False) for finding in findings]
        patches = [self._materials.patch_of(path) for path in sorted(filter(None, paths))]
        return prompt(
            "review-check",
            items="[\n" + ",\n".join(entries) + "\n]",
            others="\n".join(map(in_one_line, related[:_MOST_OTHERS])),
            rules=agenda.rules,
            commit_messages=agenda.commit_messages,
            other_files=some_lines([name for name in agenda.state.files if name not in paths]),
            diff="".join(cut(patch, MAX_PART // len(patches)) for patch in patches),
        )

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
        if finding.found_in_turn < self._running.stored.turn:
            entry["from_an_earlier_round"] = True
        return entry

    def _note_trouble(self, seat: str, error: Problem) -> None:
        if error.kind in LASTING:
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
            self._note_trouble(
                seat, Problem(kind=Kind.MALFORMED, message=f"It gave no verdict on {', '.join(left_out)}.")
            )

    def _apply(self, check: Checked, finding: Finding, seat: str) -> None:
        finding.checker = seat
        finding.reason = check.reason
        state = self._agenda.state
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
