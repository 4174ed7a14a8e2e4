"""What each member has cost, and what it has found."""

from collections.abc import Iterable

from pydantic import BaseModel

from researchkit.display.tables import table
from researchkit.errors import ResearchKitError
from researchkit.modes.mode import Credit
from researchkit.modes.registry import mode_of
from researchkit.sessions import ages, search
from researchkit.sessions.model import Answer, Usage
from researchkit.sessions.store import Session
from researchkit.text.wording import dollars, duration, paragraphs


class FindingCounts(BaseModel):
    confirmed: int = 0
    rejected: int = 0
    dismissed: int = 0
    alone: int = 0  # that no other member found, and that were neither rejected nor dismissed


class MemberUsage(BaseModel):
    member: str
    turns: int = 0
    failures: int = 0  # turns in which it failed
    seconds: float = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None  # only what its vendor reported
    turns_with_cost: int = 0
    findings: FindingCounts = FindingCounts()

    def add_turn(self, answers: list[Answer]) -> None:
        total = Usage(input_tokens=self.input_tokens, output_tokens=self.output_tokens, cost_usd=self.cost_usd)
        for answer in answers:
            total = total.plus(answer.usage)
            self.seconds = round(self.seconds + (answer.seconds or 0), 2)
        self.input_tokens = total.input_tokens
        self.output_tokens = total.output_tokens
        self.cost_usd = total.cost_usd
        self.turns += 1
        self.failures += any(answer.status == "failed" for answer in answers)
        self.turns_with_cost += any(answer.usage.cost_usd is not None for answer in answers)


class UsageReport(BaseModel):
    since: str | None = None
    members: list[MemberUsage] = []
    notices: list[str] = []

    def of(self, member: str) -> MemberUsage:
        for entry in self.members:
            if entry.member == member:
                return entry
        self.members.append(MemberUsage(member=member))
        return self.members[-1]


def of_all_sessions(query: search.Query) -> UsageReport:
    rows, notices = search.listing(query)
    report = of_sessions((row.session for row in rows if row.session.folder.is_dir()), query.since)
    report.notices += notices
    return report


def of_sessions(sessions: Iterable[Session], since: str | None = None) -> UsageReport:
    report = UsageReport(since=ages.start_of(since) if since else None)
    for session in sessions:
        try:
            _add_session(report, session)
        except ResearchKitError as error:
            report.notices.append(error.message)
    report.members.sort(key=lambda entry: (-entry.turns, entry.member))
    return report


def _add_session(report: UsageReport, session: Session) -> None:
    header = session.header()
    mode = mode_of(header.kind)
    counted_turns = set()
    credits: list[Credit] = []
    for number in range(1, header.turn_count + 1):
        try:
            turn = session.turn(number)
        except ResearchKitError as error:
            report.notices.append(error.message)
            continue
        if turn.imported or turn.started_at < (report.since or ""):
            continue
        counted_turns.add(number)
        _add_turn(report, turn.answers)
        credits = mode.credits(mode.result_of(turn)) or credits

    members = {seat.seat: str(seat.member) for seat in header.seats}
    for credit in credits:
        if credit.turn in counted_turns:
            findings = report.of(members.get(credit.seat, credit.seat)).findings
            findings.confirmed += credit.outcome == "confirmed"
            findings.rejected += credit.outcome == "rejected"
            findings.dismissed += credit.outcome == "dismissed"
            findings.alone += credit.alone and credit.outcome not in ("rejected", "dismissed")


def _add_turn(report: UsageReport, calls: list[Answer]) -> None:
    by_member: dict[str, list[Answer]] = {}
    for answer in calls:
        if answer.status not in ("skipped", "running") and not answer.borrowed:
            by_member.setdefault(answer.member, []).append(answer)
    for member, answers in by_member.items():
        report.of(member).add_turn(answers)


_UNKNOWN = "-"
_ABOUT_COST = "Cost is what the vendor reported, at API prices. It is not a bill."
_ABOUT_PARTIAL_COST = "A cost with + leaves out turns for which none was reported."


def render(report: UsageReport) -> str:
    if not report.members:
        return "No member was asked in that time." if report.since else "No member has been asked yet."
    spent = [("MEMBER", "TURNS", "FAILED", "TIME", "TOKENS IN", "OUT", "COST"), *map(_spent, report.members)]
    found = [_found(entry) for entry in report.members if entry.findings != FindingCounts()]
    findings = table([("FINDINGS OF", "CONFIRMED", "REJECTED", "DISMISSED", "ONLY IT FOUND"), *found])
    notes = [_ABOUT_COST]
    if any(map(_has_partial_cost, report.members)):
        notes.append(_ABOUT_PARTIAL_COST)
    return paragraphs(table(spent), findings if found else None, "\n".join(notes))


def _has_partial_cost(entry: MemberUsage) -> bool:
    return 0 < entry.turns_with_cost < entry.turns


def _spent(entry: MemberUsage) -> tuple[str, ...]:
    cost = _UNKNOWN if entry.cost_usd is None else dollars(entry.cost_usd)
    if _has_partial_cost(entry):
        cost += "+"
    tokens = [_UNKNOWN if count is None else f"{count:,}" for count in (entry.input_tokens, entry.output_tokens)]
    return (entry.member, str(entry.turns), str(entry.failures), duration(entry.seconds), *tokens, cost)


def _found(entry: MemberUsage) -> tuple[str, ...]:
    findings = entry.findings
    counts = (findings.confirmed, findings.rejected, findings.dismissed, findings.alone)
    return (entry.member, *map(str, counts))
