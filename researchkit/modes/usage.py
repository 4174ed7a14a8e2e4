"""What each member has cost, and what it has found."""

from collections.abc import Iterable

from pydantic import BaseModel

from researchkit.config.paths import sessions_dir
from researchkit.errors import ResearchKitError
from researchkit.modes import mode_of
from researchkit.modes.mode import Credit
from researchkit.sessions import ages, index
from researchkit.sessions.model import Answer, Usage
from researchkit.sessions.store import Session


class Findings(BaseModel):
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
    findings: Findings = Findings()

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


class Report(BaseModel):
    since: str | None = None
    members: list[MemberUsage] = []
    notices: list[str] = []

    def of(self, member: str) -> MemberUsage:
        for entry in self.members:
            if entry.member == member:
                return entry
        self.members.append(MemberUsage(member=member))
        return self.members[-1]


def of_all_sessions(query: index.Query) -> Report:
    rows, notices = index.listing(query)
    folders = (sessions_dir() / row["session_id"] for row in rows)
    report = of_sessions((Session(folder) for folder in folders if folder.is_dir()), query.since)
    report.notices += notices
    return report


def of_sessions(sessions: Iterable[Session], since: str | None = None) -> Report:
    report = Report(since=ages.start_of(since) if since else None)
    for session in sessions:
        try:
            _add_session(report, session)
        except ResearchKitError as error:
            report.notices.append(error.message)
    report.members.sort(key=lambda entry: (-entry.turns, entry.member))
    return report


def _add_session(report: Report, session: Session) -> None:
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
        _add_turn(report, mode.calls(turn))
        credits = mode.credits(mode.result_of(turn)) or credits

    members = {seat.seat: str(seat.member) for seat in header.seats}
    for credit in credits:
        if credit.turn in counted_turns:
            findings = report.of(members.get(credit.seat, credit.seat)).findings
            findings.confirmed += credit.outcome == "confirmed"
            findings.rejected += credit.outcome == "rejected"
            findings.dismissed += credit.outcome == "dismissed"
            findings.alone += credit.alone and credit.outcome not in ("rejected", "dismissed")


def _add_turn(report: Report, calls: list[Answer]) -> None:
    by_member: dict[str, list[Answer]] = {}
    for answer in calls:
        if answer.status not in ("skipped", "running"):
            by_member.setdefault(answer.member, []).append(answer)
    for member, answers in by_member.items():
        report.of(member).add_turn(answers)
