"""What a call works with: what it shares with the rest of its turn, and the draft of its own answer."""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from researchkit.config.settings import Settings
from researchkit.engine.workspace import Workspace
from researchkit.errors import Problem
from researchkit.harnesses.events import Answered, Failed
from researchkit.sessions import events
from researchkit.sessions.model import Answer, AnswerStatus, Citation, Turn, Usage
from researchkit.sessions.store import Session
from researchkit.text.escaping import well_formed


class TurnContext(NamedTuple):
    session: Session
    turn: Turn  # as it was when the first call began
    workspace: Workspace
    settings: Settings
    announce: events.Listener
    notice: Callable[[str], None]
    store: Callable[[Answer], Awaitable[None]]  # returns when that is on disk


@dataclass
class Draft:
    """The fields of an `Answer`, as they are learnt along the way. Nobody but its own call sees it."""

    status: AnswerStatus = "cancelled"
    text: str = ""
    remarks: list[str] = field(default_factory=list)
    error: Problem | None = None
    model: str | None = None
    requested_model: str | None = None
    vendor_session_id: str | None = None
    seconds: float | None = None
    usage: Usage = field(default_factory=Usage)
    files_read: list[str] = field(default_factory=list)
    lines_read: dict[str, list[list[int]]] = field(default_factory=dict)
    searches: int = 0
    citations: list[Citation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    layers: list[str] = field(default_factory=list)

    def keep_remark(self, text: str) -> None:
        if text.strip():
            self.remarks.append(well_formed(text).strip("\n"))

    def end_with(self, ending: Answered | Failed) -> None:
        self.text = well_formed(ending.text).strip("\n")
        self.remarks = [remark for remark in self.remarks if remark != self.text]
        if isinstance(ending, Answered):
            self.status = "answered"
            return
        if self.status != "skipped":
            self.status = "failed"
        problem = ending.problem
        self.error = Problem(problem.kind, well_formed(problem.message), well_formed(problem.hint))

    def answer(self, placeholder: Answer, **changes: object) -> Answer:
        """An immutable copy, which shares no list with this draft."""
        fields = {name: copy.copy(value) for name, value in vars(self).items()}
        return placeholder.model_copy(update=fields | changes)
