"""The round in which a fresh member reads the code and tries to refute each open finding."""

import itertools
import json
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.engine import replies
from researchkit.engine.plan import Call
from researchkit.engine.turn import LASTING, RunningTurn
from researchkit.errors import Kind, Problem
from researchkit.reviewing import parts, verdicts
from researchkit.reviewing.finders import in_one_line, some_lines
from researchkit.reviewing.findings import Finding, Report, Trouble
from researchkit.reviewing.forms import Checked, Checks
from researchkit.reviewing.ledger import Ledger
from researchkit.reviewing.parts import MAX_PART
from researchkit.sessions.model import Answer
from researchkit.text.wording import cut, one_line

ROUND = "check"
BATCH = 10  # findings for one call
_LONGEST_DETAIL = 3000
_MOST_REPORTS = 20  # the newest, of each finding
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


def _objection(asked: set[int], reply: str) -> str | None:
    """A checker that has mixed up the ids would close the wrong findings."""
    try:
        foreign = {check.id for check in replies.parse(Checks, reply).checks} - asked
        if foreign:
            return f"you were not asked about #{min(foreign)}, but only about {_numbers(sorted(asked))}"
        return replies.what_is_ambiguous(Checks, reply)
    except ValueError as error:
        return str(error)


def _numbers(ids: list[int]) -> str:
    return ", ".join(f"#{number}" for number in ids)


def _other_wording(report: Report, finding: Finding) -> str | None:
    """With its own place, where a checker has joined reports about two files."""
    is_elsewhere = report.path not in (None, finding.reports[0].path)
    if (report.title, report.detail) == (finding.title, finding.detail) and not is_elsewhere:
        return None
    place = f" (at {report.path}:{report.line})" if is_elsewhere else ""
    return cut(f"{report.title}{place}: {report.detail}", _LONGEST_DETAIL)


def _as_one_diff(patches: list[str]) -> str:
    return "".join(cut(parts.numbered(patch), MAX_PART // len(patches)) for patch in patches)


class Checkers:
    def __init__(self, turn: RunningTurn, ledger: Ledger, members: Mapping[str, Member]) -> None:
        self._running = turn
        self._ledger = ledger
        self._agenda = ledger.agenda
        self._members = members
        self._calls = itertools.count(1)
        self._asked: dict[str, Batch] = {}  # by the seat of the call that checks it
        self._unusable: set[str] = set()
        self._duplicates: list[tuple[int, int]] = []
        self._policy = turn.stored.policy.model_copy(
            update={"system": prompt("instructions/review-checker", **self._agenda.about)}
        )

    async def ask_all(self) -> None:
        due = [each for each in self._ledger.findings if each.awaits_check]
        known = self._agenda.state.families
        families = {seat: known.get(seat, member.family) for seat, member in self._members.items()}
        waiting = batches(due, families)
        while waiting:
            calls = [self._call_for(batch) for batch in waiting]
            answers = await self._running.ask(calls, limit=self._agenda.jobs, on_answer=self._record)
            handed_on = [self._handed_on(self._asked[answer.seat]) for answer in answers if answer.status != "answered"]
            waiting = [batch for batch in handed_on if batch.seats]
        for one, other in sorted(self._duplicates, reverse=True):  # so that 3 joins 2 before 2 joins 1
            self._join(one, other)

    def _call_for(self, batch: Batch) -> Call:
        checker = batch.seats[0]
        seat = f"{checker}.check-{next(self._calls)}"
        self._asked[seat] = batch
        text = self._question_text(batch.findings)
        return Call(
            seat=seat,
            member=self._members[checker],
            round=ROUND,
            prompt=text,
            policy=self._policy,
            shape=Checks,
            objection=partial(_objection, {finding.id for finding in batch.findings}),
        )

    def _handed_on(self, failed: Batch) -> Batch:
        return failed._replace(seats=tuple(seat for seat in failed.seats[1:] if seat not in self._unusable))

    async def _record(self, answer: Answer) -> None:
        (checker, *_), findings = self._asked[answer.seat]
        if answer.error:
            self._note_trouble(checker, answer.error)
        else:
            self._apply_all(checker, findings, answer)
        self._ledger.store()

    def _question_text(self, findings: list[Finding]) -> str:
        agenda = self._agenda
        paths = {finding.path for finding in findings}
        ids = {finding.id for finding in findings}
        related = [
            each
            for each in self._ledger.findings
            if each.id not in ids and (each.status == "open" or each.path in paths) and not each.saved_as
        ]
        related.sort(key=lambda finding: finding.path not in paths)
        saved = [f"{in_one_line(each)} {one_line(each.detail, 600)}" for each in agenda.saved_about(paths)]
        entries = [json.dumps(self._entry(finding), ensure_ascii=False) for finding in findings]
        shown = self._likely_causes(findings)
        return prompt(
            "review-check",
            items="[\n" + ",\n".join(entries) + "\n]",
            others="\n".join([*saved, *map(in_one_line, related[:_MOST_OTHERS])]),
            rules=agenda.rules,
            commit_messages=agenda.commit_messages,
            description=agenda.description,
            other_files=some_lines([name for name in agenda.patches if name not in shown]),
            diff=_as_one_diff([agenda.patches[path] for path in shown]),
            edits=self._edits_since(findings),
        )

    def _likely_causes(self, findings: list[Finding]) -> list[str]:
        """A finding outside the diff was caused by something in it."""
        names = [name for finding in findings for name in (finding.path or "", *(finding.trail.causes or ()))]
        return [name for name in dict.fromkeys(names) if name in self._agenda.patches]

    def _edits_since(self, findings: list[Finding]) -> list[tuple[str, str]]:
        """The ids of some findings, and the edits since they were last seen or their lines were reviewed."""
        agenda = self._agenda
        by_start: dict[str, list[Finding]] = {}
        for finding in findings:
            if finding.id in agenda.last_seen:
                by_start.setdefault(agenda.last_seen[finding.id], []).append(finding)
            elif finding.trail.is_late:
                by_start.setdefault(agenda.state.seen[finding.reports[-1].seat].start, []).append(finding)
        edits = []
        for start, since_then in by_start.items():
            paths = {finding.path for finding in since_then}
            own_first = sorted(agenda.diffs[start].items(), key=lambda item: item[0] not in paths)
            text = cut("".join(parts.numbered(patch) for _, patch in own_first), MAX_PART // len(by_start))
            edits.append((_numbers([finding.id for finding in since_then]), text))
        return edits

    def _entry(self, finding: Finding) -> dict[str, object]:
        """It does not say who found it, or how many did: a checker should weigh the code, and not the crowd."""
        entry: dict[str, object] = {"id": finding.id, "title": finding.title, "severity": finding.severity}
        entry["detail"] = cut(finding.detail, _LONGEST_DETAIL)
        entry["path"] = finding.path
        entry["line"] = finding.line
        if finding.place_problem:
            entry["place_problem"] = f"{finding.where} ({finding.place_problem})"
        newest = finding.reports[-_MOST_REPORTS:]
        if other_wordings := [wording for report in newest if (wording := _other_wording(report, finding))]:
            entry["also_put_as"] = list(dict.fromkeys(other_wordings))
        if failed := [citation for report in newest for citation in report.failed_citations]:
            entry["failed_citations"] = failed
        if finding.assumes:
            entry["assumes"] = cut(finding.assumes, _LONGEST_DETAIL)
        if finding.trail.seen_in is None or finding.trail.seen_in.head != self._agenda.trees.head:
            entry["from_an_earlier_round"] = True
        if finding.trail.was_confirmed:
            entry["already_confirmed"] = True
        if finding.status == "preexisting" or finding.trail.is_late:
            entry["give_its_origin"] = True
        return entry

    def _note_trouble(self, seat: str, error: Problem) -> None:
        if error.kind in LASTING:
            self._unusable.add(seat)
        self._ledger.note(Trouble(seat=seat, role="checker", error=error))

    def _apply_all(self, seat: str, findings: list[Finding], answer: Answer) -> None:
        checks = replies.parse(Checks, answer.text).checks
        left_out = []
        for finding in findings:
            its_checks = [check for check in checks if check.id == finding.id]
            if not its_checks:
                left_out.append(finding.id)
            elif len({each.verdict for each in its_checks}) > 1:
                reason = "It gave verdicts that contradict each other."
                self._apply(Checked(id=finding.id, verdict="unsure", reason=reason), finding, seat, answer)
            else:
                self._apply(its_checks[-1], finding, seat, answer)
        if left_out:
            self._note_trouble(seat, Problem(Kind.MALFORMED, f"It gave no verdict on {_numbers(left_out)}."))

    def _apply(self, check: Checked, finding: Finding, seat: str, answer: Answer) -> None:
        if verdicts.lacks_evidence(check, finding, answer):
            lacking = "without opening the place" if check.reason else "without a reason"
            message = f"It called #{finding.id} {check.verdict} {lacking}, which does not count. {check.reason}"
            self._note_trouble(seat, Problem(Kind.MALFORMED, message.strip()))
        else:
            if check.same_as and not finding.trail.was_confirmed:
                self._duplicates.append((finding.id, check.same_as))
            finding.checker = seat
            verdicts.apply(check, finding, answer, self._agenda)
            verdicts.compare_with_saved(check, finding, self._agenda)

    def _join(self, one: int, other: int) -> None:
        """The older finding keeps its id."""
        by_id = {finding.id: finding for finding in self._ledger.findings}
        if one == other or one not in by_id or other not in by_id or not verdicts.may_join(by_id[one], by_id[other]):
            return
        absorbed = by_id[max(one, other)]
        verdicts.join(by_id[min(one, other)], absorbed)
        self._ledger.findings = [finding for finding in self._ledger.findings if finding is not absorbed]
