"""The lines with which a result ends: how to ask about it, and how to ask again whoever did not answer."""

from researchkit.errors import ResearchKitError
from researchkit.modes.ask import ASK, unanswered
from researchkit.modes.registry import mode_of
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session


def commands(session: Session, kind: str, turn: Turn) -> list[str]:
    start = f"researchkit ask --session {session.id}"
    return _lines(session, kind, turn, ask=f'{start} "QUESTION"', retry=f"{start} --retry")


def tool_calls(session: Session, kind: str, turn: Turn) -> list[str]:
    start = f'ask(session="{session.id}"'
    return _lines(session, kind, turn, ask=f"{start}, question=...)", retry=f"{start}, retry=true)")


def _lines(session: Session, kind: str, turn: Turn, *, ask: str, retry: str) -> list[str]:
    if not mode_of(kind).invites_questions(turn):
        return []
    if kind != ASK.kind:
        return [f"To ask about this: {ask}"]
    try:
        waiting = unanswered(session, turn)
    except ResearchKitError:  # it has been removed meanwhile
        return []
    return [*([f"To ask {', '.join(waiting)} again: {retry}"] if waiting else []), f"To go on: {ask}"]
