"""A tool call's reply: start a turn in a worker, wait for as long as a host will, and give one page of it."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import anyio
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from researchkit import worker
from researchkit.display import going_on, markdown
from researchkit.engine.follow import follow
from researchkit.engine.plan import Plan
from researchkit.errors import ResearchKitError
from researchkit.mcp.cancellation import Cancellations
from researchkit.modes.registry import mode_of
from researchkit.process.threads import in_thread
from researchkit.sessions.events import Progress
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session
from researchkit.text.escaping import inert
from researchkit.text.wording import paragraphs

WAIT = 45.0  # seconds; hosts give up at 60
PAGE = 20_000  # characters; hosts cut a result at about 25,000 tokens, and some at 10,000
_PROGRESS = 2.0
Ctx = Context[Any, Any]


class Reply(BaseModel):
    status: str
    text: str
    session_id: str | None = None
    turn: int | None = None
    next_offset: int | None = None
    next: str | None = None

    @model_serializer(mode="wrap")
    def _without_nulls(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """With a return type, pydantic would publish that as the schema in place of the fields."""
        return {name: value for name, value in serialize(self).items() if value is not None}


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Only a ToolError's text reaches the caller."""
    try:
        yield
    except (ResearchKitError, OSError) as error:
        raise ToolError(str(error)) from None


def _doings(progress: Progress) -> list[str]:
    return [f"{seat} {busy.doing}" for seat, busy in progress.busy.copy().items()]


async def _report_progress(ctx: Ctx, session_id: str, progress: Progress) -> None:
    began = anyio.current_time()
    while True:
        doings = "; ".join(_doings(progress)) or "starting"
        await ctx.report_progress(anyio.current_time() - began, message=inert(f"{session_id}: {doings}"))
        await anyio.sleep(_PROGRESS)


async def started(ctx: Ctx, build: Callable[[], Plan], cancellations: Cancellations) -> Reply:
    began = anyio.current_time()
    with explained(), anyio.CancelScope(shield=True):
        submitted = await anyio.to_thread.run_sync(lambda: worker.detach(build()))
        cancellations.began(ctx.request_id, submitted.session, submitted.turn.turn)
    return await awaited(ctx, submitted.session, submitted.turn.turn, WAIT - (anyio.current_time() - began))


async def _followed(ctx: Ctx, session: Session, number: int, seconds: float, progress: Progress) -> Turn:
    has_left = threading.Event()
    reporting = asyncio.create_task(_report_progress(ctx, session.id, progress))
    try:
        return await in_thread(lambda: follow(session, number, progress, seconds, has_left.is_set))
    finally:
        has_left.set()
        reporting.cancel()


async def awaited(
    ctx: Ctx, session: Session, number: int, seconds: float, offset: int = 0, *, answers: bool = False
) -> Reply:
    progress = Progress()
    with explained():
        kind = (await in_thread(session.header)).kind
        turn = await _followed(ctx, session, number, min(seconds, WAIT), progress)

    with_answers = ", answers=true" if answers else ""
    call = f'wait(session="{session.id}", turn={number}, offset=%d{with_answers})'
    if turn.status == "running":
        return _still_running(session, turn, progress, call)
    skipped = [
        f"Skipped {a.member}: {a.error.message}"
        for a in turn.seat_answers
        if a.status == "skipped" and a.harness and a.error
    ]
    # A persona's own server has no `ask`. It is simply consulted again.
    ways_on = [] if kind == "persona" else await in_thread(lambda: going_on.tool_calls(session, kind, turn))
    text = paragraphs(markdown.whole_turn(kind, turn, verbose=answers), *turn.notices, *skipped, *ways_on)
    reply = paged(text, offset, turn.status, call)
    reply.session_id = session.id
    reply.turn = number
    if turn.status == "failed" and not mode_of(kind).succeeded(turn) and offset == 0:
        raise ToolError(paragraphs(reply.text, reply.next, f"session_id: {session.id}"))
    return reply


def _still_running(session: Session, turn: Turn, progress: Progress, call: str) -> Reply:
    """No result, since that can still change, and an offset into it would then skip a part."""
    finished = [f"{answer.seat} {answer.status}" for answer in turn.seat_answers if answer.status != "running"]
    return Reply(
        status=turn.status,
        text=inert("; ".join([*finished, *_doings(progress)])) or "starting",
        session_id=session.id,
        turn=turn.turn,
        next_offset=0,
        next=f"Still running: call {call % 0}.",
    )


def paged(text: str, offset: int, status: str, call: str) -> Reply:
    """`call` is how to get the next page, with %d for its offset."""
    text = inert(text)
    offset = max(offset, 0)
    # Other scripts take more tokens for a character, so a page is measured in bytes.
    page = text[offset : offset + PAGE].encode()[:PAGE].decode(errors="ignore")
    end = offset + len(page)
    if end < len(text):
        more = f"There are {len(text) - end:,} more characters: call {call % end}."
        return Reply(status=status, text=page, next_offset=end, next=more)
    return Reply(status=status, text=page)
