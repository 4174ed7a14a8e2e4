"""A conversation about a session of another kind. It starts from a copy of that one's result."""

from dataclasses import replace
from pathlib import Path

from researchkit.config import members
from researchkit.config.prompts import tagged
from researchkit.engine.plan import Plan, Subject
from researchkit.errors import ResearchKitError
from researchkit.modes.mode import MARKDOWN, AnyMode
from researchkit.project.frozen.store import OBJECTS
from researchkit.sessions.model import Background, Policy, Seat, Turn
from researchkit.sessions.store import Session
from researchkit.text.wording import cut, paragraphs

_NEWEST_TURNS = 6  # that members are told of, beside the first
_ROOM = 120_000  # characters for the results, and again for what one member said


def seats_of(original: Session) -> list[Seat]:
    """A council that judged a conversation has none, but it has that conversation's answers."""
    if seats := original.header().active:
        return seats
    answered = [(answer.seat, members.parse_one(answer.member)) for answer in original.newest_turn().answered]
    return [Seat(seat=seat, harness=each.harness, model=each.model, effort=each.effort) for seat, each in answered]


def starting_from(original: Session, mode: AnyMode, plan: Plan) -> Plan:
    """`plan` is that of a first turn, which this gives its background."""
    if original.live_turns():
        raise ResearchKitError(f"{original.id} is still running.", f"Run: researchkit sessions wait {original.id}")
    readable, damage = original.readable_turns()
    if not readable:
        raise damage[0] if damage else ResearchKitError(f"{original.id} has no turn.", "Ask without --session.")
    turns = [*readable[:-_NEWEST_TURNS][:1], *readable[-_NEWEST_TURNS:]]
    last = next((turn for turn in reversed(readable) if turn.policy != Policy()), readable[-1])
    policy = mode.policy_for_questions(last.policy, plan.policy)
    background = Background(
        kind=mode.kind,
        result=_results(mode, turns),
        said={seat.seat: _said_by(seat.seat, readable) for seat in plan.seating.inherited},
    )
    packs = original.material(OBJECTS).glob("pack/*") if policy.frozen else ()
    return replace(
        plan,
        subject=in_its_folder(_with_attachments(plan.subject, original, turns), last, policy),
        policy=policy,
        background=background,
        about=original.id,
        materials={f"{OBJECTS}/pack/{path.name}": path.open("rb") for path in packs},
        notices=[*original.how_found, _what_it_is(original, mode, last.policy, policy, plan.subject)],
    )


def in_its_folder(subject: Subject, earlier: Turn, policy: Policy) -> Subject:
    """A persona that works in a part of the project stays there."""
    return replace(subject, cwd=Path(earlier.cwd)) if policy.root else subject


def _what_it_is(original: Session, mode: AnyMode, before: Policy, now: Policy, subject: Subject) -> str:
    text = f"This is a new conversation about the {mode.kind} {original.id}."
    if now.frozen:
        return f"{text} Members read the version that was reviewed."
    return text if before.access == now.access else f"{text} Members now read {subject.cwd}, and not the web."


def _results(mode: AnyMode, turns: list[Turn]) -> str:
    if mode.has_whole_results:
        turns = [turn for turn in turns if turn.result.model_dump()][-1:] or turns[-1:]
    room = _ROOM // len(turns)
    texts = []
    for turn in turns:
        result = paragraphs(mode.in_format(MARKDOWN, turn, whole=True), mode.for_questions(turn))
        question = turn.question if mode.has_whole_results else turn.prompt or turn.question
        asked = tagged("question", cut(question, room // 4))
        texts.append(paragraphs(asked, cut(result, room), str(turn.error or "")))
    return paragraphs(*texts)


def _said_by(seat: str, turns: list[Turn]) -> str:
    """With what it said as a checker, whose calls are named after it."""
    answers = [answer for turn in turns for answer in turn.answers if answer.seat.partition(".")[0] == seat]
    texts = list(dict.fromkeys(answer.text for answer in answers if answer.status == "answered"))
    kept = [*texts[:-_NEWEST_TURNS][:1], *texts[-_NEWEST_TURNS:]]
    return paragraphs(*(cut(text, _ROOM // len(kept)) for text in kept))


def _with_attachments(subject: Subject, original: Session, turns: list[Turn]) -> Subject:
    earlier = {item.name: item for turn in turns for item in turn.attachments}
    offered = {item.file for item in earlier.values()}
    files = {path.name: path.open("rb") for path in original.attachments() if path.name in offered}
    attachments = [*earlier.values(), *subject.attachments]
    return replace(subject, session=None, attachments=attachments, files={**files, **subject.files})
