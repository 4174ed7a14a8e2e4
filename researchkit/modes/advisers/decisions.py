"""The record of what was decided at each of a standing adviser's decision points, and the report on it."""

from typing import Annotated

from pydantic import BaseModel, Field

from researchkit.errors import ResearchKitError
from researchkit.modes.advisers.standing import STANDING, StandingTask
from researchkit.modes.options import Flag, Options
from researchkit.project.attachments import checked_question
from researchkit.sessions.model import Frozen, Turn, Usage, now
from researchkit.sessions.store import Session, storage_error
from researchkit.text.markdown import labelled, listed
from researchkit.text.wording import counted, one_line, paragraphs


class RecordOptions(Options):
    point: Annotated[int | None, Flag("Which decision point; by default the newest.", "N")] = None
    decision: Annotated[str | None, Flag("What you decided.", "TEXT")] = None
    changed: Annotated[
        bool | None, Flag("Whether the advice changed your leaning.", names=["--changed/--unchanged"])
    ] = None
    why: Annotated[str | None, Flag("Why it did or did not.", "TEXT")] = None
    outcome: Annotated[str | None, Flag("How it turned out; can be added later.", "TEXT")] = None


class Decision(Frozen):
    decision: str | None = None
    changed: bool | None = None
    why: str | None = None
    at: str | None = None


class DecisionRecord(Decision):
    outcome: str | None = None
    earlier: list[Decision] | None = None  # what corrections replaced


class _Records(Frozen):
    """The state of a standing adviser's session."""

    records: dict[int, DecisionRecord] = Field(default_factory=dict)  # by point


class Recorded(BaseModel):
    session_id: str
    kind: str
    point: int
    record: DecisionRecord

    def as_json(self) -> dict[str, object]:
        unset = {name for name in ("outcome", "earlier") if getattr(self.record, name) is None}
        return self.model_dump(exclude={"record": unset})


class DecisionPoint(BaseModel):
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


class DecisionReport(BaseModel):
    session_id: str
    kind: str
    points: list[DecisionPoint]
    changed: list[int]
    unrecorded: list[int]
    adviser: AdviserCost
    run: Cost


def record(session: Session, entry: RecordOptions) -> Recorded:
    """Store what was decided at a decision point, or add its outcome."""
    point = session.turn_number(entry.point)
    _require_complete(entry)
    if entry.changed and STANDING.result_of(session.turn(point)).counsel is None:
        raise ResearchKitError(f"No advice was given at point {point}.", "Record it as --unchanged.")
    try:
        with session.editing():
            state = session.state(_Records)
            stored = _amended(state.records.get(point, DecisionRecord()), entry, point)
            session.save_state(state.model_copy(update={"records": state.records | {point: stored}}))
    except OSError as error:
        raise storage_error(error) from None
    return Recorded(session_id=session.id, kind=STANDING.kind, point=point, record=stored)


def _require_complete(entry: RecordOptions) -> None:
    is_only_an_outcome = entry.outcome is not None and entry.changed is None and entry.why is None
    if entry.decision is None and not is_only_an_outcome:
        hint = "Give --decision with --changed or --unchanged, or --outcome."
        raise ResearchKitError("There is nothing to record.", hint)
    if entry.decision is not None and entry.changed is None:
        raise ResearchKitError("Did the advice change the decision?", "Add --changed or --unchanged.")
    if entry.changed and not entry.why:
        raise ResearchKitError("A changed decision needs its reason.", "Add --why TEXT.")


def _amended(stored: DecisionRecord, entry: RecordOptions, point: int) -> DecisionRecord:
    changes: dict[str, object] = {}
    if entry.decision is None and stored.decision is None:
        raise ResearchKitError(f"Point {point} has no decision yet.", "Record it with --decision first.")
    if entry.decision is not None:
        decision = checked_question(entry.decision, "decision")
        changes |= dict(Decision(decision=decision, changed=entry.changed, why=entry.why, at=now()))
    if entry.decision is not None and stored.decision is not None:
        corrected = Decision(decision=stored.decision, changed=stored.changed, why=stored.why, at=stored.at)
        changes["earlier"] = [*(stored.earlier or []), corrected]
    if entry.outcome is not None:
        changes["outcome"] = checked_question(entry.outcome, "outcome")
    return stored.model_copy(update=changes)


def report(session: Session, run_turns: int | None = None, run_tokens: int | None = None) -> DecisionReport:
    records = session.state(_Records).records
    turns = list(session.turns())
    points = [_point(turn, records.get(turn.turn, DecisionRecord())) for turn in turns]
    usage = Usage.total(answer.usage for turn in turns for answer in turn.answers)
    tokens = None
    if usage.input_tokens is not None:
        tokens = usage.input_tokens + (usage.output_tokens or 0)
    return DecisionReport(
        session_id=session.id,
        kind=STANDING.kind,
        points=points,
        changed=[point.point for point in points if point.changed],
        unrecorded=[point.point for point in points if point.decision is None],
        adviser=AdviserCost(member=str(session.header().seats[0].member), turns=len(points), tokens=tokens),
        run=Cost(turns=run_turns, tokens=run_tokens),
    )


def _point(turn: Turn, stored: DecisionRecord) -> DecisionPoint:
    task = turn.task.read(StandingTask)
    counsel = STANDING.result_of(turn).counsel
    return DecisionPoint(
        point=turn.turn,
        question=turn.question,
        leaning=task.leaning,
        blind=task.blind,
        advice=counsel.result.recommendation if counsel else None,
        missing_check=counsel.result.missing_check if counsel else None,
        decision=stored.decision,
        changed=stored.changed,
        why=stored.why,
        outcome=stored.outcome,
    )


def render(report: DecisionReport) -> str:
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


def _section(point: DecisionPoint) -> str | None:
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
