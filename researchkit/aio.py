"""The Python API as asyncio coroutines, with the same names and results.

Cancelling one cancels its turn. It ends when the members are gone, and finished answers are stored.
"""

import asyncio
import contextvars
import functools
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

import anyio

from researchkit import api
from researchkit.api import calls
from researchkit.errors import ResearchKitError
from researchkit.process.threads import in_thread

P = ParamSpec("P")
T = TypeVar("T")


def _as_coroutine(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        stop = threading.Event()
        context = contextvars.copy_context()
        context.run(calls.SHOULD_STOP.set, stop.is_set)
        work = asyncio.create_task(in_thread(lambda: context.run(function, *args, **kwargs)))
        try:
            return await asyncio.shield(work)
        finally:
            stop.set()
            await _finished(work)

    return call


async def _finished(task: asyncio.Task[Any]) -> None:
    with anyio.CancelScope(shield=True):
        await asyncio.wait([task])


async def events(call: Coroutine[Any, Any, object]) -> AsyncGenerator[dict[str, Any], None]:
    """The events of `--jsonl` for a question or a `wait` that is not yet awaited, as in `events(ask("Why?"))`.

    The last is `done`, which holds the result. Closing the iterator before that cancels the call.
    """
    if not asyncio.iscoroutine(call):
        raise ResearchKitError("events needs a call that has not started.", "Pass aio.ask(...) itself, not a task.")
    loop = asyncio.get_running_loop()
    arrived: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()

    def on_event(event: dict[str, Any]) -> None:
        loop.call_soon_threadsafe(arrived.put_nowait, event)

    async def listen() -> None:
        calls.ON_EVENT.set(on_event)
        await call

    task = asyncio.create_task(listen())
    task.add_done_callback(lambda _: arrived.put_nowait(None))
    try:
        while event := await arrived.get():
            yield event
        await task
    finally:
        task.cancel()
        await _finished(task)


advise = _as_coroutine(api.advise)
ask = _as_coroutine(api.ask)
backtest = _as_coroutine(api.backtest)
cancel = _as_coroutine(api.cancel)
change_seats = _as_coroutine(api.change_seats)
checkpoint = _as_coroutine(api.checkpoint)
council = _as_coroutine(api.council)
escalate = _as_coroutine(api.escalate)
explore = _as_coroutine(api.explore)
export = _as_coroutine(api.export)
interview = _as_coroutine(api.interview)
list_sessions = _as_coroutine(api.list_sessions)
persona = _as_coroutine(api.persona)
persona_check = _as_coroutine(api.persona_check)
persona_list = _as_coroutine(api.persona_list)
persona_new = _as_coroutine(api.persona_new)
persona_timeline = _as_coroutine(api.persona_timeline)
review = _as_coroutine(api.review)
review_report = _as_coroutine(api.review_report)
show = _as_coroutine(api.show)
standing = _as_coroutine(api.standing)
standing_record = _as_coroutine(api.standing_record)
standing_report = _as_coroutine(api.standing_report)
usage = _as_coroutine(api.usage)
wait = _as_coroutine(api.wait)
