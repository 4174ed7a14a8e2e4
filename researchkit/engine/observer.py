"""How a face hears what happens in a turn."""

from researchkit.sessions.model import Answer


class Observer:
    """Hears nothing. The methods are called from the event loop, so an override must not block."""

    def activity(self, seat: str, doing: str) -> None:
        """An empty `doing` means that the seat has finished."""

    def answer(self, answer: Answer) -> None:
        """Called once the answer is stored."""

    def notice(self, text: str) -> None: ...
