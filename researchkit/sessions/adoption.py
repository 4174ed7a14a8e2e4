"""A session of Paldom/researchkit, in our own terms."""

import re
from typing import NamedTuple

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.text import one_line, well_formed
from researchkit.config.vendors import vendor_named, vendor_of_model
from researchkit.errors import ResearchKitError
from researchkit.sessions.foreign import ForeignSession, ForeignTurn
from researchkit.sessions.model import Answer, Header, Memory, Problem, Seat, Turn

_VENDOR_ID = re.compile(r"\w[\w.-]{0,200}", re.ASCII)  # it lands in a vendor's arguments
_NO_TEXT = "Paldom/researchkit, which ran this turn, stored no answers."


class Adopted(NamedTuple):
    header: Header
    turns: list[Turn]
    memories: dict[str, Memory]  # by seat


def converted(session_id: str, original: ForeignSession) -> Adopted:
    seats: dict[str, Seat] = {}
    memories = {}
    for spec, vendor_id in original.members.items():
        member = _member(spec)
        if member is None:
            continue
        name = members.seat_for(member, [seat.seat for seat in seats.values()])
        seats[spec] = Seat(seat=name, harness=member.harness, model=member.model, effort=member.effort)
        if _VENDOR_ID.fullmatch(vendor_id):
            answered = [number for number, turn in enumerate(original.turns, 1) if spec in turn.answered]
            memories[name] = Memory(vendor_id=vendor_id, last_turn=max(answered, default=0))

    turns = [_turn(number, turn, original.cwd, seats) for number, turn in enumerate(original.turns, 1)]
    header = Header(
        session_id=session_id,
        kind="session",
        cwd=original.cwd,
        title=one_line(turns[0].question, 200) if turns else "",
        created_at=original.created_at,
        updated_at=original.updated_at,
        turn_count=len(turns),
        status=turns[-1].status if turns else "done",
        seats=list(seats.values()),
        unseated=[spec for spec in original.members if spec not in seats],
    )
    return Adopted(header, turns, memories)


def _member(spec: str) -> Member | None:
    """None for one that cannot be seated here. There, a bare model id names its vendor's CLI."""
    name = re.split("[:@]", spec)[0]
    if not vendor_named(name) and (vendor := vendor_of_model(name)):
        spec = f"{vendor.name}:{spec}"
    try:
        return members.parse_one(spec)
    except ResearchKitError:
        return None


def _turn(number: int, original: ForeignTurn, cwd: str, seats: dict[str, Seat]) -> Turn:
    answers = []
    for spec in dict.fromkeys([*original.answered, *original.failed]):
        seat = seats.get(spec)
        answer = Answer(seat=seat.seat if seat else spec, member=spec, harness=seat.harness if seat else None)
        if spec in original.answered:
            answers.append(answer.model_copy(update={"status": "answered", "notes": [_NO_TEXT]}))
        else:
            error = Problem(kind="vendor", message=well_formed(original.failed[spec]))
            answers.append(answer.model_copy(update={"status": "failed", "error": error}))
    return Turn(
        turn=number,
        question=well_formed(original.question),
        cwd=cwd,
        status="done" if original.answered else "failed",
        started_at=original.at,
        finished_at=original.at,
        answers=answers,
        imported=True,
    )
