"""Turning one turn's reports into findings: grouped, and joined to those of earlier turns that they repeat."""

from collections.abc import Sequence
from typing import NamedTuple

from researchkit.reviewing import grouping
from researchkit.reviewing.findings import SEVERITIES, Finding, Place, Report, is_at_least, ranked
from researchkit.reviewing.grouping import Claim, Comparison
from researchkit.reviewing.state import Agenda

_COULD_REVIVE = 10  # lines from a closed finding within which an edit may have made it true


class Located(NamedTuple):
    report: Report
    place: Place
    source: str  # the reply that it came in


def merged(agenda: Agenda, reports: Sequence[Located], turn: int) -> list[Finding]:
    """The agenda's findings are left as they are, so this can be done again when more reports have come."""
    findings = [finding.model_copy(deep=True) for finding in agenda.findings]
    claims = [_claim(each.source, f"{each.report.title}\n{each.report.detail}", each.place) for each in reports]
    earlier = _Earlier(findings, claims)
    new = []
    for positions in grouping.group(claims):
        group = [reports[position] for position in positions]
        finding = _finding_of(group, turn)
        repeated, strength = earlier.repeated_by(positions)
        if repeated and not _may_be_new(finding, repeated, strength, agenda):
            _report_again(repeated, finding, agenda)
        else:
            if _is_late(finding, agenda):
                finding.status = "deferred"
            new.append(finding)
    for number, finding in enumerate(ranked(new), agenda.state.next_id):
        finding.id = number
    return findings + new


def _claim(source: str, text: str, place: Place) -> Claim:
    code = "\n".join(place.code.lines) if place.code else ""
    return Claim(source, text, place.path, place.line, code)


class _Earlier:
    """Every wording that each earlier finding has had, beside this turn's claims."""

    def __init__(self, findings: list[Finding], claims: list[Claim]) -> None:
        self._claims = list(claims)
        self._by_path: dict[str | None, list[tuple[int, Finding]]] = {}
        for finding in findings:
            for report in finding.reports:
                self._by_path.setdefault(finding.path, []).append((len(self._claims), finding))
                self._claims.append(_claim("earlier", f"{report.title}\n{report.detail}", finding))
        self._comparison = Comparison(self._claims if findings else [])

    def repeated_by(self, positions: list[int]) -> tuple[Finding | None, float]:
        best = None
        strongest = 0.0
        for position in positions:
            path = self._claims[position].path
            for candidate_path in self._by_path if path is None else (path, None):
                for wording, finding in self._by_path.get(candidate_path, ()):
                    strength = self._comparison.repeats(position, wording)
                    if strength > strongest:
                        best = finding
                        strongest = strength
        return best, strongest


def _finding_of(group: list[Located], turn: int) -> Finding:
    """It takes its words from the gravest report, and its place from the first that names a real one."""
    gravest_first = sorted(group, key=lambda each: SEVERITIES.index(each.report.severity))
    lead = gravest_first[0].report
    finding = Finding(id=0, severity=lead.severity, title=lead.title, detail=lead.detail, found_in_turn=turn)
    places = [each.place for each in gravest_first]
    finding.move_to(max(places, key=lambda place: (place.code is not None, place.in_project, place.path is not None)))
    finding.add(each.report for each in group)
    return finding


def _is_late(finding: Finding, agenda: Agenda) -> bool:
    """A lesser point about code that has already been reviewed would keep a review from ever ending."""
    if is_at_least(finding.severity, "high"):
        return False
    path = finding.path if finding.in_project else None
    return not agenda.is_fresh(path, finding.line)


def _may_be_new(finding: Finding, earlier: Finding, strength: float, agenda: Agenda) -> bool:
    """A line that was just written can have a new defect that sounds like an old one. If not, a checker can say so."""
    if finding.line is None or not agenda.is_fresh(finding.path, finding.line, margin=0):
        return False
    is_an_exact_repeat = any((report.title, report.line) == (finding.title, finding.line) for report in earlier.reports)
    if is_an_exact_repeat:
        return False
    is_only_alike = strength < grouping.SAME_AS_EARLIER
    if is_only_alike and is_at_least(finding.severity, "high"):  # too grave to lose to a doubtful match
        return True
    if earlier.line is None or earlier.line == finding.line:
        return False
    earlier_line_is_untouched = not agenda.is_fresh(earlier.path, earlier.line, margin=0)
    is_far_away = abs(earlier.line - finding.line) > _COULD_REVIVE
    return earlier_line_is_untouched or is_far_away


def _report_again(earlier: Finding, repeat: Finding, agenda: Agenda) -> None:
    if _comes_back(earlier, repeat, agenda):
        earlier.status = "open"
        earlier.forget_check()
        if repeat.code:
            earlier.move_to(repeat)
    earlier.add(repeat.reports)


def _comes_back(earlier: Finding, repeat: Finding, agenda: Agenda) -> bool:
    """One that was dismissed never does. The others go before a checker again if there is a reason."""
    if earlier.status == "deferred":
        return not _is_late(repeat, agenda)
    if earlier.status not in ("fixed", "rejected") or not agenda.state.has_changed_for(earlier):
        return False
    is_grave = is_at_least(repeat.severity, "high")  # the guard that held it off may have been anywhere
    return is_grave or agenda.is_fresh(repeat.path, repeat.line, margin=_COULD_REVIVE)
