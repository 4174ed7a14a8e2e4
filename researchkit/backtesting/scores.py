"""From what happened in each case to the figures of each member and each panel."""

import math
import shlex
from collections.abc import Sequence
from itertools import combinations
from statistics import mean
from typing import Literal, NamedTuple

from researchkit.backtesting.cases import Case
from researchkit.backtesting.replay import Record, ReplayedFinding, Reviewed
from researchkit.reviewing import grouping
from researchkit.sessions.model import Answer, Seat, Stored, Usage

FEWEST_CASES = 8  # for a recommendation, and so is this many catches:
FEWEST_CATCHES = 3
LEFT_OUT = ("unfair", "skipped")
_Z = 1.96


class Outcome(Case):
    status: Literal["counted", "unfair", "skipped", "unfinished"]
    reviewed_by: list[str]  # the seats that count in it
    caught_by: list[str]
    failures: dict[str, str]  # why each of the others does not
    defect: str | None = None
    why_unfair: str | None = None
    why_skipped: str | None = None
    judge: str | None = None
    findings: list[ReplayedFinding]


class Score(Stored):
    """Of a member or a panel, on the commits that all its seats reviewed."""

    seats: list[str]
    cases: int
    caught: int
    interval: list[float] | None  # 95%, of the share that it catches
    findings_per_case: float | None
    findings_per_quiet_commit: float | None
    seconds_per_commit: float | None
    cost_per_commit_usd: float | None


class Rematch(Stored):
    """One model seated twice, against that model beside another family's."""

    twice: list[str]
    mixed: list[str]
    cases: int
    only_twice: int  # catches
    only_mixed: int
    p: float  # of so uneven a split by chance


class Recommendation(Stored):
    seats: list[str]
    cases: int
    caught: int
    command: str


class Backtest(Stored):
    members: dict[str, str]  # by seat
    cases: list[Outcome]
    quiet: list[Outcome]
    scores: list[Score]
    rematches: list[Rematch]
    recommendation: Recommendation | None
    is_complete: bool


class Result(Stored):
    backtest: Backtest | None = None


class _Row(NamedTuple):
    outcome: Outcome
    reviews: dict[str, Reviewed]  # of the seats that count


def tally(cases: Sequence[Case], seats: Sequence[Seat], answers: Sequence[Answer], skipped: dict[str, str]) -> Backtest:
    """`skipped` says why, for each commit that cannot be replayed."""
    rows = [_row(case, seats, Record(case, answers)) for case in cases]
    for outcome, _ in rows:
        if outcome.commit in skipped and outcome.status == "unfinished":
            outcome.status = "skipped"
            outcome.why_skipped = skipped[outcome.commit]
    names = [seat.seat for seat in seats]
    panels = [list(panel) for size in range(1, len(names) + 1) for panel in combinations(names, size)]
    families = {answer.seat: answer.family for answer in answers if answer.status == "answered"}
    return Backtest(
        members={seat.seat: str(seat.member) for seat in seats},
        cases=[row.outcome for row in rows if row.outcome.fixed_by],
        quiet=[row.outcome for row in rows if not row.outcome.fixed_by],
        scores=[_score(panel, rows) for panel in panels],
        rematches=_rematches(seats, families, rows),
        recommendation=_recommendation(seats, panels, rows),
        is_complete=all(row.outcome.status in LEFT_OUT or len(row.reviews) == len(seats) for row in rows),
    )


def _row(case: Case, seats: Sequence[Seat], record: Record) -> _Row:
    """A review counts when it is whole and, in a case, when all its findings have been judged."""
    whole = {seat.seat: review for seat in seats if (review := record.reviewed(seat.seat))}
    reviews = whole
    if case.fixed_by:
        is_judged = {seat: all(each.matches is not None for each in whole[seat].findings) for seat in whole}
        reviews = {seat: whole[seat] for seat in whole if record.is_fair and is_judged[seat]}
    outcome = Outcome(
        **case.model_dump(),
        status="unfair" if record.is_fair is False else "counted" if reviews else "unfinished",
        reviewed_by=list(reviews),
        caught_by=[seat for seat, review in reviews.items() if any(each.matches for each in review.findings)],
        failures={seat: why for seat, why in record.failures.items() if seat not in whole},
        findings=[finding for review in whole.values() for finding in review.findings],
    )
    for answer, judgment in record.judgments[:1]:
        outcome.defect = judgment.defect
        outcome.why_unfair = None if judgment.is_fair else judgment.why_unfair
        outcome.judge = answer.member
    return _Row(outcome, reviews)


def _shared(panel: Sequence[str], rows: list[_Row], *, with_a_fix: bool) -> list[_Row]:
    return [row for row in rows if bool(row.outcome.fixed_by) == with_a_fix and row.reviews.keys() >= set(panel)]


def _catches(panel: Sequence[str], rows: list[_Row]) -> set[str]:
    return {f"{row.outcome.commit}:{row.outcome.fixed_by}" for row in rows if set(panel) & set(row.outcome.caught_by)}


def _score(panel: list[str], rows: list[_Row]) -> Score:
    cases = _shared(panel, rows, with_a_fix=True)
    quiet = _shared(panel, rows, with_a_fix=False)
    caught = len(_catches(panel, cases))
    reviews = [[row.reviews[seat] for seat in panel] for row in (*cases, *quiet)]
    usages = [review.usage for each in reviews for review in each]
    cost = Usage.total(usages).cost_usd if all(usage.cost_usd is not None for usage in usages) else None
    return Score(
        seats=panel,
        cases=len(cases),
        caught=caught,
        interval=interval(caught, len(cases)) if cases else None,
        findings_per_case=_mean([_distinct_findings(panel, row) for row in cases]),
        findings_per_quiet_commit=_mean([_distinct_findings(panel, row) for row in quiet]),
        seconds_per_commit=_mean([max(review.seconds for review in each) for each in reviews]),
        cost_per_commit_usd=None if cost is None else round(cost / len(reviews), 6),
    )


def _mean(values: Sequence[float]) -> float | None:
    return round(mean(values), 2) if values else None


def _distinct_findings(panel: list[str], row: _Row) -> int:
    """As a review would group them."""
    findings = [finding for seat in panel for finding in row.reviews[seat].findings]
    claims = [grouping.Claim(each.seat, f"{each.title}\n{each.detail}", each.path, each.line) for each in findings]
    return len(grouping.group(claims)) if len(panel) > 1 else len(claims)


def interval(hits: int, tries: int) -> list[float]:
    """Wilson's, which holds for few tries and for none or all hits."""
    centre = (hits + _Z**2 / 2) / (tries + _Z**2)
    reach = _Z * math.sqrt(hits * (tries - hits) / tries + _Z**2 / 4) / (tries + _Z**2)
    return [round(max(centre - reach, 0.0), 3), round(min(centre + reach, 1.0), 3)]


def sign_test(wins: int, losses: int) -> float:
    """Exact and two-sided."""
    as_uneven = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return round(min(2 * as_uneven / (1 << (wins + losses)), 1), 4)


def _rematches(seats: Sequence[Seat], families: dict[str, str], rows: list[_Row]) -> list[Rematch]:
    rematches = []
    for member in dict.fromkeys(seat.member for seat in seats):
        twice = [seat.seat for seat in seats if seat.member == member][:2]
        others = [seat.seat for seat in seats if families.get(seat.seat) != families.get(twice[0])]
        for other in others if len(twice) == 2 else ():
            mixed = [twice[0], other]
            if cases := _shared([*twice, other], rows, with_a_fix=True):
                only_twice = len(_catches(twice, cases) - _catches(mixed, cases))
                only_mixed = len(_catches(mixed, cases) - _catches(twice, cases))
                counts = {"cases": len(cases), "only_twice": only_twice, "only_mixed": only_mixed}
                rematches.append(Rematch(twice=twice, mixed=mixed, p=sign_test(only_twice, only_mixed), **counts))
    return rematches


def _recommendation(seats: Sequence[Seat], panels: list[list[str]], rows: list[_Row]) -> Recommendation | None:
    """On the cases that all reviewed. A member that reviewed none takes no part."""
    present = [seat.seat for seat in seats if _shared([seat.seat], rows, with_a_fix=True)]
    cases = _shared(present, rows, with_a_fix=True)
    catches = _catches(present, cases)
    if len(present) < 2 or len(cases) < FEWEST_CASES or len(catches) < FEWEST_CATCHES:
        return None

    def burden(panel: list[str]) -> tuple[int, float, float]:
        score = _score(panel, rows)
        return len(panel), score.findings_per_quiet_commit or 0, score.seconds_per_commit or 0

    enough = [panel for panel in panels if set(panel) <= set(present) and _catches(panel, cases) == catches]
    best = min(enough, key=burden)
    specs = ",".join(str(seat.member) for seat in seats if seat.seat in best)
    command = shlex.join(["researchkit", "doctor", "--save", "--harnesses", specs])
    return Recommendation(seats=best, cases=len(cases), caught=len(catches), command=command)
