"""One run of a vendor CLI, folded into one outcome."""

from collections.abc import Callable, Iterable

import anyio

from researchkit.config.text import MIB, well_formed
from researchkit.config.vendors import same_model
from researchkit.engine.staging import Staged
from researchkit.harnesses import events
from researchkit.harnesses.events import Ending, Event, Failed
from researchkit.harnesses.failures import SANDBOXED, Failure
from researchkit.process import network
from researchkit.process.supervisor import MAX_LINE, MAX_OUTPUT, Child

RETRY_BUDGET = 80.0  # seconds of retrying with no progress; the request in flight brings it to about 90
_BRIEF_RETRYING = 10.0
_RECOVERED = 60.0  # a retry that went this long without failing had worked, so a new fault starts a new budget


class Attempt:
    def __init__(self, staged: Staged, grace: float, report: Callable[[str, str], None], *, exact: bool) -> None:
        """With `exact`, the first sign of another model than the one requested ends the attempt."""
        self._exact = exact
        self._staged = staged
        self._reader = staged.launch.reader
        self._grace = grace
        self._report = report
        self._child = Child(staged.command, self._on_stdout, self._on_stderr)
        self._ended = anyio.Event()
        self._retrying_since: float | None = None
        self._retry_due = 0.0
        self._progress = anyio.current_time()
        self._retries: list[Failure] = []
        self.closed = anyio.Event()
        self.ending: Ending | None = None
        self.vendor_id: str | None = None
        self.resolved: str | None = None
        self.model: str | None = None
        self.substitution: str | None = None
        self.spent: events.Spent | None = None
        self.files_read: list[str] = []
        self.searched = False

    async def run(self) -> None:
        try:
            if self._staged.session_is_gone:
                return self._end(events.Gone())
            code = await self._child.run()
            if self._child.overflowed:
                caps = f"{MAX_OUTPUT // MIB} MiB in all or {MAX_LINE // MIB} MiB in one line"
                self._end(Failed(Failure("too_large", f"It printed more than {caps}.", "Ask for a shorter answer.")))
            self._end(self._reader.exited(code))
        except OSError as error:
            self._end(self._reader.fail("vendor", f"It could not be started: {error.strerror or error}."))
        finally:
            self._staged.clear()
            self.closed.set()

    async def result(self, deadline: float, timeout: float) -> Ending:
        """Known before `run` returns: an answer need not wait for its process to exit."""
        with anyio.CancelScope(deadline=deadline):
            await self._ended.wait()
        retrying = f" It was retrying after: {self._retries[-1].message}" if self._retries else ""
        self._end(self._reader.fail("timeout", f"No answer within {timeout:g} s.{retrying}"))
        assert self.ending is not None
        return self.ending

    @property
    def gave_up_early(self) -> bool:
        """On a passing fault. Codex does not retry a 429 at all, and grok for only two seconds."""
        retried = anyio.current_time() - (self._retrying_since or self._progress)  # not every CLI shows its retries
        return isinstance(self.ending, Failed) and self.ending.failure.passing and retried < _BRIEF_RETRYING

    def _compare(self, model: str) -> None:
        asked = self._staged.request.model
        if asked and not same_model(asked, model):
            self.substitution = f"{model} was used in place of {asked}."
            if self._exact:
                self._end(self._reader.fail("model", self.substitution)._replace(text=""))

    def _on_stdout(self, line: str) -> None:
        if self.ending is None:
            self._take(self._reader.stdout(line))

    def _on_stderr(self, line: str) -> None:
        if self.ending is None:
            self._take(self._reader.stderr(line))

    def _take(self, happened: Iterable[Event]) -> None:
        for event in happened:
            match event:
                case events.Opened(vendor_id):
                    self.vendor_id = vendor_id
                    self._report("thinking", "")
                case events.Resolved(model):
                    self.resolved = model
                    self._compare(model)
                case events.AnsweredBy(model):
                    self.model = model
                    self._compare(model)
                case events.Using(verb, target):
                    self._retrying_since, self._retries = None, []
                    self._progress = anyio.current_time()
                    self.searched |= verb == "searching"
                    self._report(verb, well_formed(target))
                case events.Read(path):
                    self.files_read.append(well_formed(path))
                case events.Retrying():
                    self._retry(event)
                case events.Spent():
                    self.spent = event
                case _:
                    self._end(event)

    def _retry(self, event: events.Retrying) -> None:
        """Gives up only on news of a failure: a retry that has gone quiet may be a model that is thinking."""
        if anyio.current_time() > self._retry_due + _RECOVERED:
            self._retrying_since, self._retries = None, []
        self._retry_due = anyio.current_time() + event.delay
        self._retries.append(found := event.failure)
        self._retrying_since = self._retrying_since or anyio.current_time()
        # A login that has just expired gets one 401, is refreshed, and then works.
        chances = 1 if found.kind == "auth" else 0
        hopeless = found.kind == "network" and network.restricted()
        if hopeless or (not found.passing and found.kind not in ("vendor", "empty") and len(self._retries) > chances):
            self._end(Failed(found))
        elif anyio.current_time() - self._retrying_since + event.delay > RETRY_BUDGET:
            wait = f" It resets in {event.delay:.0f} s." if event.delay >= 10 else ""
            self._end(Failed(found._replace(message=found.message + wait, passing=False)))
        else:
            self._report(f"retrying: {event.status or found.kind}", "")

    def _end(self, ending: Ending) -> None:
        if self.ending is not None:
            return
        receipt = self._staged.launch.receipt
        if isinstance(ending, events.Answered) and receipt and not receipt.exists():
            ending = self._reader.fail("unsafe", "This build did not load the prompt from its private file.")
        if isinstance(ending, Failed) and ending.failure.kind == "network" and network.restricted():
            ending = Failed(SANDBOXED._replace(message=f"{SANDBOXED.message} {ending.failure.message}"), ending.text)
        self.ending = ending
        self._child.stop(self._grace if isinstance(ending, events.Answered) else 0)
        self._ended.set()
