"""A turn as the JSON object that programs rely on. It may gain fields; it never loses one."""

from collections.abc import Iterable
from typing import Any

from researchkit.modes import mode_of
from researchkit.sessions.events import Answered, Event
from researchkit.sessions.model import Header, Turn

Json = dict[str, Any]


def turn_json(session_id: str, kind: str, turn: Turn) -> Json:
    public = turn.model_dump(
        include={"turn", "question", "status", "answers", "cwd", "started_at", "finished_at", "error", "notices"}
    )
    attached = [item.name for item in turn.attachments]
    result = turn.result
    if turn.status == "running":
        result = result | dict.fromkeys(mode_of(kind).provisional)
    helpers = {
        name: [each.model_dump() for each in answers] for name, answers in mode_of(kind).helpers_of(turn).items()
    }
    return {"session_id": session_id, "kind": kind, **public, "attachments": attached, **result, **helpers}


def header_json(header: Header) -> Json:
    return header.model_dump(include={"session_id", "kind", "cwd", "created_at", "updated_at", "turn_count", "seats"})


def session_json(header: Header, turns: Iterable[Turn]) -> Json:
    return header_json(header) | {"turns": [turn_json(header.session_id, header.kind, turn) for turn in turns]}


def event_json(event: Event) -> Json:
    if isinstance(event, Answered):
        return {"type": event.type, "round": event.round, **event.answer.model_dump()}
    return event.model_dump()


def done_json(document: Json) -> Json:
    """The last event."""
    return {"type": "done", **document}
