"""Which recipe runs each kind of session. This is also the detached worker's entry point."""

from collections.abc import Callable
from importlib import import_module

import anyio

from researchkit.engine import jobs, run
from researchkit.engine.jobs import Job, Ticket
from researchkit.engine.observer import Observer
from researchkit.process import signals
from researchkit.sessions.model import Turn

_MODULES = {"session": "conversation", "advise": "conversation", "explore": "council", "persona": "personas"}


def conduct(ticket: Ticket, observer: Observer, stop: Callable[[], bool] = bool) -> Turn:
    """Run a submitted turn in this process."""
    mode = import_module(f"researchkit.modes.{_MODULES.get(ticket.kind, ticket.kind)}")
    return anyio.run(run.own, ticket, mode.conduct, observer, stop)


def detach(job: Job) -> Ticket:
    """Submit a turn and leave it to a worker."""
    ticket = jobs.submit(job)
    jobs.hand_over(ticket, __name__)
    return ticket


def main() -> None:
    with signals.deferred() as interrupt:
        conduct(jobs.handed_over(), Observer(), interrupt)
