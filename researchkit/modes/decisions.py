"""The record of what was decided at each of a standing adviser's decision points, and the report on it."""

from dataclasses import dataclass

from pydantic import BaseModel

from researchkit.config.prompts import paragraphs
from researchkit.config.text import counted, one_line
from researchkit.errors import ResearchKitError
from researchkit.modes.prose import labelled, listed
from researchkit.modes.standing import STANDING
from researchkit.project.attachments import checked_question
from researchkit.sessions.model import Stored, Turn, Usage, now
from researchkit.sessions.store import Session, storage_error

KIND = STANDING.kind


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What the caller says about a point."""

    point: int | None = None  # by default the newest
    decision: str | None = None
    changed: bool | None = None
    why: str | None = None
    outcome: str | None = None


class Decision(Stored):
    decision: str | None = None
    changed: bool | None = None
    why: str | None = None
    at: str | None = None


class Record(Decision):
    """A field that was never set is neither stored nor printed."""

    outcome: str | None = None
    earlier: list[Decision] | None = None  # what corrections replaced


class Recorded(BaseModel):
    session_id: str
    kind: str
    point: int
    record: Record

    def as_json(self) -> dict[str, object]:
        return self.model_dump(exclude_unset=True)


class Point(BaseModel):
    point: int
    question: str
    leaning: str
    blind: bool
    advice: str | None
    missing_check: str | None
    decision: str | None
    changed: bool | None
    why: str | None
    outcome: str | None


class Cost(BaseModel):
    turns: int | None
    tokens: int | None


class AdviserCost(Cost):
    member: str


class Report(BaseModel):
    session_id: str
    kind: str
    points: list[Point]
    changed: list[int]
    unrecorded: list[int]
    adviser: AdviserCost
    run: Cost


def record(session: Session, entry: Entry) -> Recorded:
    """Store what was decided at a decision point, or add its outcome."""
    point = session.turn_number(entry.point)
    _require_complete(entry)
    if entry.changed and STANDING.result_of(session.turn(point)).counsel is None:
        raise ResearchKitError(f"No advice was given at point {point}.", "Record it as --unchanged.")
    try:
        with session.editing():
            state = session.state()
            records = state.setdefault("records", {})
            stored = Record.model_validate(records.get(str(point), {}))
            _amend(stored, entry, point)
            records[str(point)] = stored.model_dump(exclude_unset=True)
            session.save_state(state)
    except OSError as error:
        raise storage_error(error) from None
    return Recorded(session_id=session.id, kind=KIND, point=point, record=stored)


def _require_complete(entry: Entry) -> None:
    is_only_an_outcome = entry.outcome is not None and entry.changed is None and entry.why is None
    if entry.decision is None and not is_only_an_outcome:
        hint = "Give --decision with --changed or --unchanged, or --outcome."
        raise ResearchKitError("There is nothing to record.", hint)
    if entry.decision is not None and entry.changed is None:
        raise ResearchKitError("Did the advice change the decision?", "Add --changed or --unchanged.")
    if entry.changed and not entry.why:
        raise ResearchKitError("A changed decision needs its reason.", "Add --why TEXT.")


def _amend(stored: Record, entry: Entry, point: int) -> None:
    if entry.decision is not None:
        if stored.decision is not None:
            corrected = Decision(decision=stored.decision, changed=stored.changed, why=stored.why, at=stored.at)
            stored.earlier = [*(stored.earlier or []), corrected]
        stored.decision = checked_question(entry.decision, "decision")
        stored.changed = entry.changed
        stored.why = entry.why
        stored.at = now()
    elif stored.decision is None:
        raise ResearchKitError(f"Point {point} has no decision yet.", "Record it with --decision first.")
    if entry.outcome is not None:
        stored.outcome = checked_question(entry.outcome, "outcome")


def report(session: Session, run_turns: int | None = None, run_tokens: int | None = None) -> Report:
    records = session.state().get("records", {})
    points = []
    usage = Usage()
    for turn in session.turns():
        points.append(_point(turn, Record.model_validate(records.get(str(turn.turn), {}))))
        usage = usage.plus(turn.answers[0].usage)
    tokens = None
    if usage.input_tokens is not None:
        tokens = usage.input_tokens + (usage.output_tokens or 0)
    return Report(
        session_id=session.id,
        kind=KIND,
        points=points,
        changed=[point.point for point in points if point.changed],
        unrecorded=[point.point for point in points if point.decision is None],
        adviser=AdviserCost(member=str(session.header().seats[0].member), turns=len(points), tokens=tokens),
        run=Cost(turns=run_turns, tokens=run_tokens),
    )


def _point(turn: Turn, stored: Record) -> Point:
    counsel = STANDING.result_of(turn).counsel
    return Point(
        point=turn.turn,
        question=turn.question,
        leaning=turn.options["leaning"],
        blind=turn.options["blind"],
        advice=counsel.result.recommendation if counsel else None,
        missing_check=counsel.result.missing_check if counsel else None,
        decision=stored.decision,
        changed=stored.changed,
        why=stored.why,
        outcome=stored.outcome,
    )


def render(report: Report) -> str:
    totals = [
        f"Changed by the advice: {_numbered(report.changed)}",
        f"Never recorded: {_numbered(report.unrecorded)}",
        f"The adviser, {report.adviser.member}: {_cost(report.adviser)}",
        f"The run: {_cost(report.run)}",
    ]
    caveat = "This records what changed. It does not show that a change was for the better."
    return paragraphs("## Decision points", *map(_section, report.points), listed("In all", totals), caveat)


def _numbered(numbers: list[int]) -> str:
    return ", ".join(f"point {number}" for number in numbers) or "none"


def _section(point: Point) -> str | None:
    decided = "not recorded"
    if point.decision:
        effect = "changed" if point.changed else "not changed"
        decided = f"{point.decision} ({effect} by the advice)"
    leaning = point.leaning
    if point.blind:
        leaning += " (not shown to the adviser)"
    facts = {
        "Leaning": leaning,
        "Advice": point.advice or "none was given",
        "Missing check": point.missing_check,
        "Decision": decided,
        "Why": point.why,
        "Outcome": point.outcome,
    }
    heading = f"{point.point}. {one_line(point.question, 100)}"
    return listed(heading, (labelled(f"{label}:", fact) for label, fact in facts.items() if fact))


def _cost(cost: Cost) -> str:
    turns = "turns not given" if cost.turns is None else counted(cost.turns, "turn")
    tokens = "tokens not given" if cost.tokens is None else counted(cost.tokens, "token")
    return f"{turns}, {tokens}"
