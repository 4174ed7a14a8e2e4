"""Turns and sessions as the JSON that programs rely on. It may gain fields; it never loses one."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from researchkit.errors import Problem
from researchkit.modes.registry import mode_of
from researchkit.sessions.events import AnswerStored, Event
from researchkit.sessions.model import Answer, Header, Seat, Status, Turn
from researchkit.sessions.search import Summary, conversations_about

Json = dict[str, Any]  # on its way out of the program


class TurnDocument(BaseModel):
    """The fields of the mode's result join these."""

    session_id: str
    kind: str
    turn: int
    question: str
    cwd: str
    status: Status
    started_at: str
    finished_at: str | None
    answers: list[Answer]
    error: Problem | None
    notices: list[str]
    attachments: list[str]


class SessionDocument(BaseModel):
    session_id: str
    kind: str
    cwd: str
    created_at: str
    updated_at: str
    turn_count: int
    seats: list[Seat]
    about: str | None  # the session that this conversation began from
    conversations: list[str]  # those that began from this one


def turn_json(session_id: str, kind: str, turn: Turn) -> Json:
    mode = mode_of(kind)
    shown = {
        "session_id": session_id,
        "kind": kind,
        "answers": turn.seat_answers,
        "attachments": [item.name for item in turn.attachments],
    }
    document = TurnDocument.model_validate(dict(turn) | shown).model_dump(mode="json")
    document |= turn.result.model_dump()
    if turn.status == "running" and mode.has_drafts:
        document |= dict.fromkeys(mode.result.model_fields)
    for field, name in mode.other_rounds.items():
        document[field] = [answer.model_dump(mode="json") for answer in turn.in_round(name)]
    return document


def header_json(header: Header) -> Json:
    conversations = conversations_about(header)
    return SessionDocument.model_validate(dict(header) | {"conversations": conversations}).model_dump()


def session_json(header: Header, turns: Iterable[Turn]) -> Json:
    return header_json(header) | {"turns": [turn_json(header.session_id, header.kind, turn) for turn in turns]}


def listing_json(summaries: Iterable[Summary]) -> list[Json]:
    documents = [summary._asdict() for summary in summaries]
    for document in documents:
        if document["snippet"] is None:
            del document["snippet"]
    return documents


def event_json(event: Event) -> Json:
    if isinstance(event, AnswerStored):
        return {"type": event.type, **event.answer.model_dump(mode="json")}
    return event.model_dump()


def done_json(document: Json) -> Json:
    """The last event."""
    return {"type": "done", **document}
