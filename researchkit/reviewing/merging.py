"""Turning one turn's reports into findings: grouped, and joined to those of earlier turns that they repeat.

A likeness may join a report to an open finding, where it stays in sight. It never joins one to a closed finding.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from researchkit.reviewing import grouping, parts
from researchkit.reviewing.agenda import Agenda
from researchkit.reviewing.findings import SEVERITIES, Finding, Place, Report, is_at_least, ranked
from researchkit.reviewing.grouping import Claim, Comparison

_SAME_WORDS = 0.9  # the share of their words that two details have in common, if one repeats the other
_WORD = re.compile(r"\w+")


class Located(NamedTuple):
    report: Report
    place: Place
    source: str  # the reply that it came in
    is_preexisting: bool


def merged(agenda: Agenda, reports: Sequence[Located], turn: int) -> list[Finding]:
    """The agenda's findings are left as they are, so this can be done again when more reports have come."""
    findings = [finding.model_copy(deep=True) for finding in agenda.findings]
    lateness = _Lateness(agenda)
    fresh = []
    covered: dict[int, Finding] = {}  # by the id of their saved dismissal
    for each in reports:
        if repeated := repeated_word_for_word(each.report, findings):
            _report_again(repeated, _finding_of([each], turn, lateness), agenda)
        elif entry := repeated_word_for_word(each.report, agenda.saved):
            finding = covered.setdefault(entry.id, _finding_of([each], turn, lateness))
            finding.add([each.report])
            finding.dismiss(entry.why, saved_as=entry.saved_as)
            agenda.observe(finding)
        else:
            fresh.append(each)

    claims = [_claim(each.source, f"{each.report.title}\n{each.report.detail}", each.place) for each in fresh]
    still_open = _Open(findings, claims, agenda)
    new = list(covered.values())
    for positions in grouping.group(claims):
        finding = _finding_of([fresh[position] for position in positions], turn, lateness)
        if alike := still_open.alike(finding, positions):
            alike.add(finding.reports)
        else:
            agenda.observe(finding)
            new.append(finding)
    for number, finding in enumerate(ranked(new), agenda.state.next_id):
        finding.id = number
    return findings + new


def _claim(source: str, text: str, place: Place) -> Claim:
    code = "\n".join(place.code.lines) if place.code else ""
    return Claim(source, text, place.path, place.line, code)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def repeated_word_for_word(report: Report, findings: list[Finding]) -> Finding | None:
    title = _words(report.title)
    detail = set(_words(report.detail))
    for finding in findings:
        if (finding.path, finding.line) != (report.path, report.line):
            continue
        if finding.status != "open" and not is_at_least(finding.severity, report.severity):
            continue
        for earlier in finding.reports:
            words = set(_words(earlier.detail))
            if _words(earlier.title) == title and len(words & detail) >= _SAME_WORDS * len(words | detail):
                return finding
    return None


def _report_again(earlier: Finding, repeat: Finding, agenda: Agenda) -> None:
    """One that was dismissed stays so, and so does one that a checker has closed in this very version."""
    is_closed = earlier.status in ("fixed", "rejected")
    may_be_true_now = is_closed and earlier.trail.checked_in != agenda.trees
    is_no_longer_aside = earlier.status in ("deferred", "preexisting") and repeat.status == "open"
    if may_be_true_now or is_no_longer_aside or earlier.status == "gone":
        if earlier.status != "fixed":  # so that a checker may find again that it is fixed
            agenda.observe(earlier)
        earlier.status = repeat.status
        earlier.in_change = True
        earlier.trail.was_confirmed = False
        earlier.forget_check()
    earlier.add(repeat.reports)


class _Open:
    """Every wording that each open finding has had, beside this turn's claims."""

    def __init__(self, findings: list[Finding], claims: list[Claim], agenda: Agenda) -> None:
        self._claims = list(claims)
        self._by_path: dict[str | None, list[tuple[int, Finding]]] = {}
        self._agenda = agenda
        for finding in findings:
            for report in finding.reports if finding.status == "open" else ():
                self._by_path.setdefault(finding.path, []).append((len(self._claims), finding))
                self._claims.append(_claim("earlier", f"{report.title}\n{report.detail}", finding))
        self._comparison = Comparison(self._claims if self._by_path else [])

    def alike(self, new: Finding, positions: list[int]) -> Finding | None:
        candidates = [
            (self._comparison.repeats(position, wording), finding)
            for position in positions
            for wording, finding in self._by_path.get(new.path, ())
            if self._may_join(new, finding)
        ]
        strength, best = max(candidates, key=lambda candidate: candidate[0], default=(0, None))
        return best if strength else None

    def _may_join(self, new: Finding, earlier: Finding) -> bool:
        """A line that was just written can have a new defect that sounds like an old one. A checker can tell."""
        since = self._agenda.diffs.get(self._agenda.last_seen.get(earlier.id, ""), {})
        is_just_written = new.line in parts.outline(since.get(new.path or "", "")).added
        is_this_version = earlier.trail.seen_in == self._agenda.trees
        is_known_untouched = is_this_version or (earlier.id in self._agenda.last_seen and not is_just_written)
        return is_known_untouched and is_at_least(earlier.severity, new.severity)


class _Lateness:
    """A lesser point about code that has already been reviewed would keep a review from ever ending."""

    def __init__(self, agenda: Agenda) -> None:
        self.agenda = agenda
        self._edited_names = cache(self._names_in)

    def _names_in(self, start: str) -> set[str]:
        return {name for patch in self.agenda.diffs[start].values() for name in parts.outline(patch).names}

    def _starts(self, finding: Finding) -> set[str]:
        return {self.agenda.state.seen[seat].start for seat in finding.seats}

    def is_about_covered_lines(self, finding: Finding) -> bool:
        if is_at_least(finding.severity, "high") or not self.agenda.adds(finding.path, finding.line):
            return False
        patches = (self.agenda.diffs[start].get(finding.path or "", "") for start in self._starts(finding))
        return all(finding.line not in parts.outline(patch).shown for patch in patches)

    def names_an_edit(self, finding: Finding) -> bool:
        """As a caller does, whose callee has changed."""
        texts = [finding.own_line, *(f"{report.title} {report.detail}" for report in finding.reports)]
        words = set(_WORD.findall(" ".join(texts)))
        return any(not words.isdisjoint(self._edited_names(start)) for start in self._starts(finding))


def _finding_of(group: list[Located], turn: int, lateness: _Lateness) -> Finding:
    """It takes its words from the gravest report, and its place from the first that names a real one."""
    gravest_first = sorted(group, key=lambda each: SEVERITIES.index(each.report.severity))
    lead = gravest_first[0].report
    finding = Finding(
        id=0, severity=lead.severity, title=lead.title, detail=lead.detail, assumes=lead.assumes, found_in_turn=turn
    )
    places = [each.place for each in gravest_first]
    finding.move_to(max(places, key=lambda place: (place.code is not None, place.in_project, place.path is not None)))
    finding.add(each.report for each in group)

    finding.trail.is_late = lateness.is_about_covered_lines(finding)
    if all(each.is_preexisting for each in group) and not lateness.agenda.is_new_file(finding.path):
        finding.status = "preexisting"
    elif finding.trail.is_late and not lateness.names_an_edit(finding):
        finding.status = "deferred"
    return finding
