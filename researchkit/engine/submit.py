"""Storing a plan as a turn, before anything is sent. Whoever then holds the turn's lock owns it."""

from dataclasses import replace
from typing import NamedTuple

from researchkit.config.paths import sessions_dir
from researchkit.engine.plan import Plan
from researchkit.engine.seating import Seating
from researchkit.process import programs
from researchkit.sessions import leftovers, search
from researchkit.sessions.model import Turn
from researchkit.sessions.store import ATTACHMENTS, MATERIALS, Session, shared_lock, storage_error


class OwnedTurn(NamedTuple):
    session: Session
    kind: str
    turn: Turn
    lock: int


def submit(plan: Plan) -> OwnedTurn:
    programs.fill_standard_streams()
    leftovers.sweep()
    try:
        if plan.subject.session or not plan.one_per_topic:
            return _store(plan)
        with shared_lock():
            return _store(_in_the_session_of_its_topic(plan))
    except OSError as error:
        raise storage_error(error) from None


def _in_the_session_of_its_topic(plan: Plan) -> Plan:
    """Another process may have opened that since this was planned."""
    session = next(search.on_topics(plan.topic or ""), None)
    if session is None:
        return plan
    return replace(plan, subject=replace(plan.subject, session=session), seating=Seating())


def _store(plan: Plan) -> OwnedTurn:
    files = {f"{ATTACHMENTS}/{name}": content for name, content in plan.subject.files.items()}
    files |= {f"{MATERIALS}/{name}": content for name, content in plan.materials.items()}
    session = plan.subject.session
    if session:
        with session.editing():
            header, turn = plan.next_turn()
            lock = session.add_turn(header, turn, files)
    else:
        header, turn = plan.next_turn()
        session = Session(sessions_dir() / header.session_id)
        with session.creating() as new:
            lock = new.add_turn(header, turn, files)
    return OwnedTurn(session, plan.kind, turn, lock)
