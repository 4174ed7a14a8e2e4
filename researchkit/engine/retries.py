"""When to stop retrying. The time is passed in, so these rules need no clock of their own."""

from dataclasses import replace

from researchkit.errors import Kind, Problem

BUDGET = 80.0  # seconds of retrying with no progress; the request in flight brings it to about 90
STALL = 60.0  # a request that fails after this long was not refused: it hung
MAX_STALLS = 2
_PAUSES = (2.0, 8.0, 20.0, 30.0)  # seconds before each of our own retries
_BRIEF = 10.0  # a CLI that gives up within this many seconds has hardly tried


class Retries:
    """The faults that one member has met since it last got anywhere."""

    def __init__(self, now: float) -> None:
        self.latest: Problem | None = None
        self._request_began = now
        self._faults_began: float | None = None
        self._faults = 0
        self._stalls = 0
        self._pauses = iter(_PAUSES)
        self._cli_began_retrying: float | None = None

    def progressed(self, now: float) -> None:
        """The model called a tool or gave an answer, so the faults before that are over."""
        self.latest = None
        self._request_began = now
        self._faults_began = None
        self._cli_began_retrying = None
        self._faults = 0
        self._stalls = 0

    def cli_retries(self, fault: Problem, delay: float, now: float) -> Problem | None:
        """The CLI means to try again in `delay` seconds. Returns the failure to stop it with, if that is no use."""
        if self._cli_began_retrying is None:
            self._cli_began_retrying = now
        give_up = self._count(fault, delay, now)
        if fault.is_transient or fault.kind in (Kind.VENDOR, Kind.EMPTY):
            return give_up
        # A login that has just expired gets one 401, is refreshed, and then works.
        if fault.kind == Kind.AUTH and self._faults == 1:
            return give_up
        return fault

    def cli_gave_up(self, fault: Problem, now: float) -> float | Problem:
        """The seconds to wait before starting the CLI again, or the failure to end with.

        Codex does not retry a 429 at all, nor gemini a broken connection.
        """
        began = self._cli_began_retrying
        self._cli_began_retrying = None
        if not fault.is_transient or (began is not None and now - began >= _BRIEF):
            return fault
        pause = next(self._pauses, None)
        if pause is None:
            return fault
        give_up = self._count(fault, pause, now)
        if give_up is None:
            return pause
        return give_up if self._stalls >= MAX_STALLS else fault

    def _count(self, fault: Problem, delay: float, now: float) -> Problem | None:
        waited = now - self._request_began
        self.latest = fault
        self._faults += 1
        self._request_began = now + delay
        if waited >= STALL:
            self._stalls += 1
            self._faults_began = None  # a hung request is counted, and its time is not
        if self._faults_began is None:
            self._faults_began = now
        if self._stalls >= MAX_STALLS:
            message = f"Its reply stalled {self._stalls} times, the last for {waited:.0f} s. {fault.message}"
            return replace(fault, message=message, is_transient=False)
        if now - self._faults_began + delay > BUDGET:
            return replace(fault, is_transient=False)
        return None
