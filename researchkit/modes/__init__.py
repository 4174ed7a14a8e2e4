"""One module for each way of asking. It owns its options, its rounds, its result and how that is shown."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from researchkit.modes.mode import Mode

# Each kind of session, and where its mode is defined.
_MODES = {
    "session": "conversation.SESSION",
    "advise": "conversation.ADVISE",
    "council": "council.COUNCIL",
    "explore": "council.EXPLORE",
    "review": "review.mode.REVIEW",
    "checkpoint": "checkpoint.CHECKPOINT",
    "interview": "interview.INTERVIEW",
    "standing": "standing.STANDING",
    "persona": "personas.PERSONA",
    "escalate": "escalate.ESCALATE",
}


def mode_of(kind: str) -> "Mode[Any, Any]":
    """A kind that a later release stored is shown as a conversation."""
    module, _, name = _MODES.get(kind, _MODES["session"]).rpartition(".")
    mode: Mode[Any, Any] = getattr(import_module(f"{__name__}.{module}"), name)
    return mode
