"""What every member of a turn shares."""

from collections.abc import Callable
from typing import NamedTuple

from researchkit.config.settings import Settings
from researchkit.engine.workspace import Workspace
from researchkit.sessions import events
from researchkit.sessions.store import Session


class TurnContext(NamedTuple):
    session: Session
    number: int
    workspace: Workspace
    settings: Settings
    announce: events.Listener
    notice: Callable[[str], None]
