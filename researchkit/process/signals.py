"""Turning Ctrl-C, SIGTERM and SIGHUP into a request to stop, so that clean-up always runs to its end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupt:
    number: int | None = None

    def __call__(self) -> bool:
        return self.number is not None


@contextmanager
def deferred() -> Iterator[Interrupt]:
    interrupt = Interrupt()

    def note(number: int, _frame: object) -> None:
        interrupt.number = interrupt.number or number

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under nohup it stays ignored
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupt
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
