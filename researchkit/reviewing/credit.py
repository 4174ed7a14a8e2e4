"""Who found what, for the count of usage."""

from researchkit.modes.mode import Credit
from researchkit.reviewing.findings import Finding, Result


def credits(result: Result) -> list[Credit]:
    findings = result.review.findings if result.review else []
    return [_credit(finding, seat) for finding in findings for seat in finding.seats]


def _credit(finding: Finding, seat: str) -> Credit:
    turns = [report.turn for report in finding.reports if report.seat == seat]
    is_closed_unfixed = finding.status in ("dismissed", "rejected")
    return Credit(
        seat=seat,
        turn=min(turns, default=finding.found_in_turn),
        outcome=finding.status if is_closed_unfixed else finding.check,
        alone=len(finding.seats) == 1,
    )
