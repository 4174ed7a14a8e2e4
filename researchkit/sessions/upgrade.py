"""The only code that knows an older format of ours, or that of Paldom/researchkit. It changes none of their files.

Each file says which format it is in, and is converted as it is read. So one session can hold turns of several formats.
"""

import json
import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.paths import sessions_dir
from researchkit.config.vendors import vendor_named, vendor_of_model
from researchkit.errors import Kind, Problem, ResearchKitError
from researchkit.sessions import ages
from researchkit.sessions.model import SEATS_ROUND, Answer, Header, Memory, Seat, Turn
from researchkit.text.escaping import well_formed
from researchkit.text.wording import one_line

Fields = dict[str, Any]

# Format 1


def current_turn(stored: Fields) -> Fields:
    if "format" in stored:
        return stored
    turn = dict(stored)
    policy = dict(turn.pop("terms", {}))
    for name in ("prompt", "timeout", "quorum"):
        if name in policy:
            turn[name] = policy.pop(name)
    turn["added_dirs"] = policy.pop("extra_dirs", [])
    turn["policy"] = policy

    result = dict(turn.get("result", {}))
    chairs = result.pop("chairs", None)
    if result.get("verdict"):
        result["verdict"] = {"refuted": [], **result["verdict"]}
    turn["result"] = result

    task = turn.pop("options", {})
    if "amendment" in task:
        task = {"action": "amend", **task["amendment"]}
    elif "materials" in task:
        task = {"action": "review", **task}
    turn["task"] = task
    if "judged_at" in turn.get("state", {}):
        turn["state"] = _review_state(turn["state"])

    rounds = turn.pop("rounds", [])
    if chairs and not rounds:  # release 0.1.0 kept them only in the result
        rounds = [{"name": "chair", "answers": chairs}]
    judges_a_conversation = "conversation" in task or (chairs is not None and not policy.get("system"))
    sums_up_the_finders = task.get("action") == "review"
    seats = [{**answer, "borrowed": judges_a_conversation or sums_up_the_finders} for answer in turn.get("answers", [])]
    turn["answers"] = [*seats, *_answers_in(rounds)]
    _keep_first_tries(turn["answers"], rounds)
    return turn


def _review_state(stored: Fields) -> Fields:
    """It names no trees, so its findings go on, and nothing counts as reviewed."""
    trails = {number: {"was_confirmed": True} for number in stored.get("confirmed", [])}
    return {**stored, "trails": trails}


def _answers_in(rounds: list[Fields]) -> list[Fields]:
    answers: list[Fields] = []
    for each in rounds:
        if each.get("replaced"):
            continue
        for answer in each["answers"]:
            earlier = [held for held in answers if (held["round"], held["seat"]) == (each["name"], answer["seat"])]
            answers.append({**answer, "round": each["name"], "part": len(earlier) + 1})
    return answers


def _keep_first_tries(answers: list[Fields], rounds: list[Fields]) -> None:
    """A reply that had to be repaired was a round of its own. It is now a remark of its repair."""
    for each in rounds:
        if not each.get("replaced"):
            continue
        for first_try in each["answers"]:
            place = (each["name"], first_try["seat"])
            repairs = [answer for answer in answers if (answer.get("round", SEATS_ROUND), answer["seat"]) == place]
            text = first_try["text"].strip("\n")
            if repairs and not any(text in (answer["text"], *answer.get("remarks", [])) for answer in repairs):
                repairs[-1]["remarks"] = [*repairs[-1].get("remarks", []), text]


def current_memory(stored: Fields) -> Fields:
    """Release 0.1.0 opened a vendor's session in the project, where no CLI starts now. Such a one is rebuilt."""
    if "format" in stored:
        return stored
    memory = dict(stored)
    if memory.pop("opened_in_project", True) and memory.get("setting"):
        memory["setting"] = "in the project"
    return memory


# Paldom/researchkit shares our command and our folder. A session of its is one file, of which we make a copy.

FOREIGN_SUFFIX = ".json"
COPY_MARK = "imported"  # in our copy: the `updated_at` of the file that it was made from
_VENDOR_ID = re.compile(r"\w[\w.-]{0,200}", re.ASCII)  # it lands in a vendor's arguments
_NO_TEXT = "Paldom/researchkit, which ran this turn, stored no answers."


class Imported(NamedTuple):
    header: Header
    turns: list[Turn]
    memories: dict[str, Memory]  # by seat


def foreign_file(session_id: str) -> Path:
    return sessions_dir() / f"{session_id}{FOREIGN_SUFFIX}"


def is_foreign(session_id: str) -> bool:
    """Whether that file stands for the session. It does until our copy of it has been changed."""
    if not os.path.isfile(foreign_file(session_id)):
        return False
    copy = sessions_dir() / session_id
    try:
        updated_at = json.loads((copy / "session.json").read_bytes())["updated_at"]
        return bool(updated_at == (copy / COPY_MARK).read_text())
    except (OSError, ValueError, LookupError, TypeError):
        return not copy.exists()


def read_foreign(session_id: str) -> Imported:
    path = foreign_file(session_id)
    try:
        return _imported(session_id, json.loads(path.read_bytes()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
        message = f"{path} cannot be read as a session of Paldom/researchkit."
        raise ResearchKitError(message, "It was left as it is. Mend it, or delete it.", kind=Kind.DAMAGED) from None


def _imported(session_id: str, stored: Fields) -> Imported:
    seats: dict[str, Seat] = {}
    memories = {}
    for spec, vendor_id in stored["members"].items():
        member = _foreign_member(spec)
        if member is None:
            continue
        name = members.seat_for(member, [seat.seat for seat in seats.values()])
        seats[spec] = Seat(seat=name, harness=member.harness, model=member.model, effort=member.effort)
        if _VENDOR_ID.fullmatch(str(vendor_id or "")):
            answered = [
                number for number, turn in enumerate(stored["turns"], 1) if spec in (turn.get("answered") or [])
            ]
            memories[name] = Memory(vendor_id=str(vendor_id), last_turn=max(answered, default=0))

    turns = [_foreign_turn(number, turn, stored["cwd"], seats) for number, turn in enumerate(stored["turns"], 1)]
    header = Header(
        session_id=session_id,
        kind="session",
        cwd=stored["cwd"],
        title=one_line(turns[0].question, 200) if turns else "",
        created_at=_stamp(stored["created_at"]),
        updated_at=_stamp(stored["updated_at"]),
        turn_count=len(turns),
        status=turns[-1].status if turns else "done",
        seats=list(seats.values()),
        unseated=[spec for spec in stored["members"] if spec not in seats],
    )
    return Imported(header, turns, memories)


def _foreign_member(spec: str) -> Member | None:
    """None for one that cannot be seated here. There, a bare model id names its vendor's CLI."""
    name = re.split("[:@]", spec)[0]
    if not vendor_named(name) and (vendor := vendor_of_model(name)):
        spec = f"{vendor.name}:{spec}"
    try:
        return members.parse_one(spec)
    except ResearchKitError:
        return None


def _foreign_turn(number: int, stored: Fields, cwd: str, seats: dict[str, Seat]) -> Turn:
    answered = stored.get("answered") or []
    failed = stored.get("failed") or {}
    answers = []
    for spec in dict.fromkeys([*answered, *failed]):
        seat = seats.get(spec)
        error = None if spec in answered else Problem(Kind.VENDOR, well_formed(str(failed[spec])))
        answer = Answer(
            seat=seat.seat if seat else spec,
            member=spec,
            harness=seat.harness if seat else None,
            status="failed" if error else "answered",
            error=error,
            notes=[] if error else [_NO_TEXT],
        )
        answers.append(answer)
    return Turn(
        turn=number,
        question=well_formed(str(stored["question"])),
        cwd=cwd,
        status="done" if answered else "failed",
        started_at=_stamp(stored["at"]),
        finished_at=_stamp(stored["at"]),
        answers=answers,
        imported=True,
    )


def _stamp(value: str | float) -> str:
    moment = datetime.fromisoformat(value) if isinstance(value, str) else datetime.fromtimestamp(value)
    return ages.stamp(moment)
