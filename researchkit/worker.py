"""Running a stored turn with its mode, here or in a detached process. `main` is that process."""

import os
import sys
from pathlib import Path

from researchkit.engine.plan import Plan
from researchkit.engine.submit import OwnedTurn, submit
from researchkit.engine.turn import ShouldStop, run_turn
from researchkit.modes.registry import mode_of
from researchkit.process import programs, signals
from researchkit.sessions import events
from researchkit.sessions.events import Listener
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session


def run_here(owned: OwnedTurn, listener: Listener, should_stop: ShouldStop) -> Turn:
    return run_turn(owned, mode_of(owned.kind).run, listener, should_stop)


def detach(plan: Plan) -> OwnedTurn:
    """Store the turn and leave it to a worker, which inherits its lock. So the lock is never free in between."""
    owned = submit(plan)
    argv = [*programs.helper(__name__), str(owned.session.folder), str(owned.turn.turn), str(owned.lock)]
    try:
        programs.detach(argv, keep_fd=owned.lock, log=owned.session.folder / "worker.log")
    finally:
        os.close(owned.lock)
    return owned


def main() -> None:
    folder, number, lock = sys.argv[1:]
    with signals.deferred() as interrupt:
        session = Session(Path(folder))
        owned = OwnedTurn(session, session.header().kind, session.turn(int(number)), int(lock))
        run_here(owned, events.ignore, interrupt)
