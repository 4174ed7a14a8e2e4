"""Each kind of session, and its mode. One is imported when it is needed, as the commands are."""

from pkgutil import resolve_name

from researchkit.modes.mode import AnyMode

MODES = {
    "session": "researchkit.modes.ask:ASK",
    "advise": "researchkit.modes.ask:ADVISE",
    "council": "researchkit.modes.council:COUNCIL",
    "explore": "researchkit.exploring.mode:EXPLORE",
    "review": "researchkit.reviewing.mode:REVIEW",
    "backtest": "researchkit.backtesting.mode:BACKTEST",
    "checkpoint": "researchkit.modes.advisers.checkpoint:CHECKPOINT",
    "interview": "researchkit.modes.advisers.interview:INTERVIEW",
    "standing": "researchkit.modes.advisers.standing:STANDING",
    "persona": "researchkit.modes.advisers.persona:PERSONA",
    "escalate": "researchkit.modes.advisers.escalate:ESCALATE",
}


def mode_of(kind: str) -> AnyMode:
    """A kind that a later release stored is shown as a conversation."""
    mode: AnyMode = resolve_name(MODES.get(kind, MODES["session"]))
    return mode
