"""What the functions of the API share: from keywords to a plan, and from that to a dict."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import cast

from researchkit import worker
from researchkit.api import types
from researchkit.display import documents
from researchkit.display.documents import Json
from researchkit.engine.plan import Plan
from researchkit.engine.preview import preview
from researchkit.engine.submit import submit
from researchkit.engine.turn import ShouldStop, never
from researchkit.modes.registry import mode_of
from researchkit.sessions import events

# `researchkit.aio` sets these around a call.
SHOULD_STOP: ContextVar[ShouldStop] = ContextVar("should_stop", default=never)
ON_EVENT: ContextVar[Callable[[Json], None] | None] = ContextVar("on_event", default=None)


def run(kind: str, keywords: Mapping[str, object], **arguments: object) -> types.Turn:
    mode = mode_of(kind)
    options = mode.parse({**keywords, **arguments})
    plan = mode.plan(options)
    if options.dry_run:
        return concluded(preview(plan).model_dump(mode="json"))
    if options.detach:
        owned = worker.detach(plan)
        return concluded(documents.turn_json(owned.session.id, kind, owned.turn))
    return concluded(_run_here(plan))


def listener() -> events.Listener:
    on_event = ON_EVENT.get()
    if on_event is None:
        return events.ignore
    return lambda event: on_event(documents.event_json(event))


def concluded(document: Json) -> types.Turn:
    if on_event := ON_EVENT.get():
        on_event(documents.done_json(document))
    return cast(types.Turn, document)


def _run_here(plan: Plan) -> Json:
    """In a thread of its own, so that it also works where a loop is already running, as in a notebook."""
    told_to_stop = SHOULD_STOP.get()
    caller_has_left = threading.Event()
    owned = submit(plan)
    with ThreadPoolExecutor(1) as pool:
        try:
            running = pool.submit(
                worker.run_here, owned, listener(), lambda: told_to_stop() or caller_has_left.is_set()
            )
            turn = running.result()
        finally:
            caller_has_left.set()
    return documents.turn_json(owned.session.id, plan.kind, turn)
