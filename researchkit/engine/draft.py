"""An answer while it is being put together. Nobody but its member's run sees it."""

import copy
from dataclasses import dataclass, field

from researchkit.config.text import well_formed
from researchkit.harnesses.events import Answered, Failed
from researchkit.sessions.model import Answer, Citation, Problem, Usage


@dataclass
class Draft:
    """The fields of `Answer` that are learnt along the way."""

    status: str = "cancelled"
    text: str = ""
    remarks: list[str] = field(default_factory=list)
    error: Problem | None = None
    model: str | None = None
    requested_model: str | None = None
    vendor_session_id: str | None = None
    seconds: float | None = None
    usage: Usage = field(default_factory=Usage)
    files_read: list[str] = field(default_factory=list)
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
        failure = ending.failure
        self.error = Problem(kind=failure.kind, message=well_formed(failure.message), hint=well_formed(failure.hint))

    def answer(self, placeholder: Answer, **changes: object) -> Answer:
        """An immutable copy, which shares no list with this draft."""
        fields = {name: copy.copy(value) for name, value in vars(self).items()}
        return placeholder.model_copy(update=fields | changes)
