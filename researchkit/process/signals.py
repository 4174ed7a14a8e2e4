"""Turning Ctrl-C, SIGTERM and SIGHUP into a request to stop, so that clean-up always runs to its end."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


class Interrupt:
    number: int | None = None

    def __call__(self) -> bool:
        return self.number is not None


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def deferred() -> Iterator[Interrupt]:
    interrupt = Interrupt()

    def note(number: int, _frame: object) -> None:
        interrupt.number = interrupt.number or number

    with _handled_by(note):
        yield interrupt


@contextmanager
def on_quit(act: Callable[[], None]) -> Iterator[None]:
    """Ctrl-\\ does this instead. As a key it needs no raw terminal, and takes nothing that is typed ahead."""
    previous = signal.signal(signal.SIGQUIT, lambda number, frame: act())
    try:
        yield
    finally:
        signal.signal(signal.SIGQUIT, previous)


def raised() -> AbstractContextManager[None]:
    """For work that cannot look out for a request to stop. `Stopped` unwinds it, as Ctrl-C would."""

    def stop(number: int, _frame: object) -> None:
        raise Stopped(number)

    return _handled_by(stop)


@contextmanager
def _handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under nohup it stays ignored
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
