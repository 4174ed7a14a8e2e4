"""Ending a turn when the host cancels the call that began it, since nobody then has its id.

A host that only goes away cancels nothing, and the turn goes on. The handler cannot tell the two apart, so the
notification is read here.
"""

from typing import Any

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

from researchkit.engine.follow import ask_to_stop
from researchkit.sessions.store import Session


class Cancellations:
    """A middleware. The notification may come before or after the turn is stored."""

    def __init__(self) -> None:
        self._turns: dict[str, tuple[Session, int]] = {}  # by the id of the request that began each
        self._cancelled: set[str] = set()

    def began(self, request_id: str, session: Session, number: int) -> None:
        self._turns[request_id] = (session, number)
        self._stop_if_cancelled(request_id)

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        if ctx.method == "notifications/cancelled" and ctx.params:
            request_id = str(ctx.params.get("requestId"))
            self._cancelled.add(request_id)
            self._stop_if_cancelled(request_id)
        return await call_next(ctx)

    def _stop_if_cancelled(self, request_id: str) -> None:
        if request_id in self._cancelled and request_id in self._turns:
            session, number = self._turns[request_id]
            if number in session.live_turns():
                ask_to_stop(session, number)
