"""What the functions of the API share: from keywords to a job, and from that to a dict."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast

from researchkit.api import types
from researchkit.display import documents
from researchkit.display.documents import Json
from researchkit.engine import jobs
from researchkit.engine.jobs import Job
from researchkit.engine.preview import preview
from researchkit.engine.run import ShouldStop, never
from researchkit.errors import ResearchKitError
from researchkit.modes import mode_of, worker
from researchkit.sessions import events

# `researchkit.aio` sets these around a call.
SHOULD_STOP: ContextVar[ShouldStop] = ContextVar("should_stop", default=never)
ON_EVENT: ContextVar[Callable[[Json], None] | None] = ContextVar("on_event", default=None)
_LISTS = (
    "harnesses",
    "context_files",
    "add_dirs",
    "only",
    "add",
    "drop",
    "tried",
    "constraint",
    "prior",
    "paths",
    "dismiss",
    "reopen",
)


def run(kind: str, options: Mapping[str, Any], **more: Any) -> types.Turn:
    given = {**options, **more}
    detach = given.pop("detach", False)
    dry_run = given.pop("dry_run", False)
    if detach and dry_run:
        raise ResearchKitError("detach does not apply with dry_run.", "Leave one of them out.")
    given["flagship"] = given.pop("max", False)
    for name in (name for name in _LISTS if name in given):
        given[name] = as_list(given[name])

    job = mode_of(kind).plan(**given)
    if dry_run:
        return concluded(preview(job).model_dump())
    if detach:
        submitted = worker.detach(job)
        return concluded(documents.turn_json(submitted.session.id, kind, submitted.turn))
    return concluded(_run_here(job))


def as_list(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | int | Path) else list(values or ())


def listener() -> events.Listener:
    on_event = ON_EVENT.get()
    if on_event is None:
        return events.ignore
    return lambda event: on_event(documents.event_json(event))


def concluded(document: Json) -> types.Turn:
    if on_event := ON_EVENT.get():
        on_event(documents.done_json(document))
    return cast(types.Turn, document)


def _run_here(job: Job) -> Json:
    """In a thread of its own, so that it also works where a loop is already running, as in a notebook."""
    told_to_stop = SHOULD_STOP.get()
    caller_has_left = threading.Event()
    submitted = jobs.submit(job)
    with ThreadPoolExecutor(1) as pool:
        try:
            running = pool.submit(
                worker.run_here, submitted, listener(), lambda: told_to_stop() or caller_has_left.is_set()
            )
            turn = running.result()
        finally:
            caller_has_left.set()
    return documents.turn_json(submitted.session.id, job.kind, turn)
