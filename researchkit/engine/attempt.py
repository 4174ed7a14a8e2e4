"""One run of a vendor CLI, folded into one ending."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import anyio

from researchkit.config import log
from researchkit.config.prompts import prompt
from researchkit.config.vendors import same_model
from researchkit.door.server import Door
from researchkit.door.tools import Tools, ToolUse
from researchkit.engine import vendor_files
from researchkit.engine.launch import Staged
from researchkit.engine.retries import Retries
from researchkit.errors import Kind, Problem
from researchkit.harnesses import events
from researchkit.harnesses.events import Answered, Ending, Event, Failed
from researchkit.harnesses.failures import LOST_TOOLS, NO_TOOLS, SANDBOXED
from researchkit.harnesses.unparsed import UNPARSED_CALL, holds_a_call
from researchkit.process import network
from researchkit.process.supervisor import MAX_LINE, MAX_OUTPUT, Child
from researchkit.process.threads import in_thread
from researchkit.text.decoding import MIB
from researchkit.text.escaping import well_formed
from researchkit.text.wording import one_line

OS_LAYER = "the OS layer"  # what is rejected, when the sandbox cannot start this CLI
_STREAM_LAG = 0.3
SILENCE = 60.0  # seconds without output, after which that is shown
_WATCH = 0.5  # seconds between looks at the silence and at the CLI's journal
_RECORDS_WAIT = 5.0  # for a CLI to exit, and so finish its files, once it has printed its answer


class Attempt:
    def __init__(
        self,
        staged: Staged,
        tools: Tools,
        retries: Retries,
        *,
        report: Callable[[str], None],
        wrote: Callable[[str], None],
        note: Callable[[str], None],
        opened: Callable[[str], None],
        exact: bool,
    ) -> None:
        """With `exact`, the first sign of another model than the one requested ends the attempt."""
        self._exact = exact and not staged.launch.renames_models
        self._staged = staged
        self._tools = tools
        self._reader = staged.launch.reader
        self._retries = retries
        self._report = report
        self._wrote = wrote
        self._note = note
        self._opened = opened
        self._door: Door | None = None
        self._calls_announced = 0  # of our tools, in the CLI's own output
        self._has_output = False
        self._sandbox_complaint: str | None = None
        self._child = Child(staged.command, self._on_stdout, self._on_stderr)
        self._ended = anyio.Event()
        self._ending: Ending | None = None
        self._unconfirmed: Answered | None = None
        self._crash: Exception | None = None
        self._last_output = anyio.current_time()
        self._shown_minutes = 0
        self.closed = anyio.Event()
        self.vendor_id: str | None = None
        self.resolved: str | None = None
        self.model: str | None = None
        self.substitution: str | None = None
        self.spent: events.Spent | None = None
        self.searches = 0

    async def run(self) -> None:
        """Returns when the process is gone. It never raises: a fault of ours comes out of `result`."""
        try:
            await self._run()
        except Exception as error:
            self._crash = error
            self._ended.set()
        finally:
            self._staged.clear()
            self.closed.set()

    async def result(self) -> Ending:
        """Known before `run` returns, where an answer need not wait for its process to exit."""
        await self._ended.wait()
        if self._ending is None:
            raise self._crash or RuntimeError("the attempt ended with no result")
        return self._ending

    @property
    def said(self) -> str:
        """What it has written so far, unless that may be another model's."""
        return "" if self._may_be_another_model else well_formed(self._reader.said)

    @property
    def has_begun(self) -> bool:
        """Whether the model has written or called anything."""
        return bool(self._reader.said or self._reader.calls)

    @property
    def overflowed(self) -> bool:
        return self._child.overflowed

    @property
    def _may_be_another_model(self) -> bool:
        return self._exact and (self.model is None or self.substitution is not None)

    def abandon(self, failure: Problem) -> Failed:
        """Stop the CLI, keeping what it has said."""
        failed = Failed(failure, self._reader.said)
        self._end(failed)
        return failed

    async def _run(self) -> None:
        if self._staged.session_is_gone:
            return self._end(events.Gone())
        if log.enabled():
            log.debug("%s starts: %s", self._staged.seat, self._staged.described())
        async with anyio.create_task_group() as watching:
            if self._staged.request.tools:
                self._door = Door(self._tools, self._staged.request.scratch, self._on_call)
                watching.start_soon(self._door.serve)
            watching.start_soon(self._watch, self._journal())
            code = await self._exit_code()
            watching.cancel_scope.cancel()
        self._log("exits with status %s", code)
        if self._child.overflowed:
            caps = f"{MAX_OUTPUT // MIB} MiB in all or {MAX_LINE // MIB} MiB in one line"
            self._end(Failed(Problem(Kind.TOO_LARGE, f"It printed more than {caps}.", "Ask for a shorter answer.")))
        if self._sandbox_complaint and not self._has_output:
            notice = f"It could not be started under the OS layer ({self._sandbox_complaint})."
            self._end(events.Rejected(OS_LAYER, lasts=False, notice=notice))
        if self._unconfirmed:
            reading = partial(vendor_files.lines_newest_first, self._staged.request.state)
            self.spent = await in_thread(partial(self._reader.spent, reading)) or self.spent
            self._end(await in_thread(partial(self._reader.confirm, self._unconfirmed, reading)))
        return self._end(self._reader.exited(code))

    async def _exit_code(self) -> int | None:
        try:
            return await self._child.run()
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            self._end(self._reader.fail(Kind.VENDOR, f"It could not be started: {reason}."))
            return None

    async def _on_call(self, activity: ToolUse) -> str | None:
        """A call of one of our tools. Returns what the model should be told with its result."""
        self._progressed(f"{activity.verb} {activity.target}")
        limit = self._staged.request.max_turns
        if limit is None or await self._rounds_used() < limit - 1:
            return None
        return prompt("last-turn")

    @property
    def _calls_served(self) -> int:
        return self._door.calls_received if self._door else 0

    async def _rounds_used(self) -> int:
        """Only the CLI's stream tells which calls came together, and it may lag behind the call itself."""
        with anyio.move_on_after(_STREAM_LAG):
            while self._reader.calls < self._calls_served:
                await anyio.sleep(0.01)
        return self._reader.rounds + (self._reader.calls < self._calls_served)

    def _progressed(self, doing: str) -> None:
        self._last_output = anyio.current_time()
        self._retries.progressed(self._last_output)
        self._shown_minutes = 0
        if doing:
            self._report(one_line(well_formed(doing), 120))

    def _journal(self) -> vendor_files.Journal | None:
        pattern = self._staged.launch.journal
        return vendor_files.Journal(self._staged.request.state, pattern) if pattern else None

    async def _watch(self, journal: vendor_files.Journal | None) -> None:
        while True:
            await anyio.sleep(_WATCH)
            if self._is_over:
                return
            for line in journal.new_lines() if journal else ():
                self._take(self._reader.journal(line))
            self._show_silence()

    def _show_silence(self) -> None:
        minutes = int((anyio.current_time() - self._last_output) // SILENCE)
        if minutes > self._shown_minutes:
            fault = self._retries.latest
            after = f" after a retry ({fault.kind})" if fault else ""
            self._report(f"silent for {minutes} min{after}")
        elif minutes < self._shown_minutes and self._retries.latest is None:
            self._report("thinking")
        self._shown_minutes = minutes

    @property
    def _is_over(self) -> bool:
        return self._ending is not None or self._unconfirmed is not None

    def _on_stdout(self, line: str) -> None:
        self._has_output = True
        self._last_output = anyio.current_time()
        if not self._is_over:
            self._take(self._reader.stdout(line))
            self._pass_on_text()

    def _pass_on_text(self) -> None:
        """Nothing is shown from a member that has just been stopped, or from a model that may be the wrong one."""
        text = self._reader.take_new_text()
        if text and not self._may_be_another_model and not isinstance(self._ending, Failed):
            self._wrote(well_formed(text))

    def _on_stderr(self, line: str) -> None:
        self._log("stderr: %s", line)
        if self._staged.sandbox and self._staged.sandbox.complaint(line):
            self._sandbox_complaint = one_line(line, 300)
        if not self._is_over:
            self._take(self._reader.stderr(line))

    def _log(self, message: str, value: object) -> None:
        if log.enabled():
            log.debug(f"%s {message}", self._staged.seat, self._staged.redact(str(value)))

    def _take(self, happened: Iterable[Event]) -> None:
        for event in happened:
            match event:
                case events.Opened(vendor_id):
                    self.vendor_id = well_formed(vendor_id)
                    self._opened(self.vendor_id)
                    self._report("thinking")
                case events.Resolved(model):
                    self.resolved = well_formed(model)
                    self._compare(self.resolved)
                case events.AnsweredBy(model):
                    self.model = well_formed(model)
                    self._compare(self.model)
                case events.Called(doing, is_a_search):
                    self.searches += is_a_search
                    self._progressed(doing)
                    if not doing:  # what it does through the door, the door reports
                        self._expect_at_the_door()
                    self._stop_at_the_cap()
                case events.Noted(text):
                    self._note(one_line(well_formed(text), 500))
                case events.Retrying():
                    self._retry(event)
                case events.Spent():
                    self.spent = event
                case Answered() if self._reader.has_records and not self._is_over:
                    self._unconfirmed = event
                    self._child.stop(_RECORDS_WAIT)
                case _:
                    self._end(event)

    def _expect_at_the_door(self) -> None:
        self._calls_announced += 1
        if self._door:
            self._door.expect_calls(self._calls_announced)

    def _stop_at_the_cap(self) -> None:
        cap = self._staged.request.max_turns
        if cap and self._reader.rounds >= cap and not self._staged.installed.harness.caps_turns:
            self._end(self._reader.out_of_turns())

    def _compare(self, model: str) -> None:
        asked = self._staged.request.model
        if asked and not any(same_model(name, model) for name in (asked, *self._staged.launch.model_names)):
            self.substitution = f"{model} was used in place of {asked}."
            if self._exact:
                self._end(self._reader.fail(Kind.MODEL, self.substitution)._replace(text=""))

    def _retry(self, event: events.Retrying) -> None:
        """Gives up only on news of a failure: a CLI that has gone quiet may have a model that is thinking."""
        self._last_output = anyio.current_time()
        if event.problem.kind == Kind.NETWORK and network.restricted():
            self.abandon(replace(event.problem, is_transient=False))
        elif final := self._retries.cli_retries(event.problem, event.delay, anyio.current_time()):
            self.abandon(final)
        else:
            self._report(f"retrying: {event.status or event.problem.kind}")

    def _end(self, ending: Ending) -> None:
        if self._ending is not None:
            return
        receipt = self._staged.launch.receipt
        if isinstance(ending, Answered) and receipt and not receipt.exists():
            ending = self._reader.fail(Kind.UNSAFE, "This build did not load the prompt from its private file.")
        if isinstance(ending, Answered) and holds_a_call(ending.text, self._staged.request.tools):
            ending = Failed(UNPARSED_CALL, ending.text)
        if isinstance(ending, Answered) and self._door and not self._door.was_listed:
            ending = Failed(NO_TOOLS)
        if isinstance(ending, Answered) and self._door and self._door.is_cut_off:
            ending = self._after_losing_its_tools(ending, self._door)
        if isinstance(ending, Failed) and ending.problem.kind == Kind.NETWORK and network.restricted():
            ending = Failed(replace(SANDBOXED, message=f"{SANDBOXED.message} {ending.problem.message}"), ending.text)
        self._ending = ending
        self._child.stop(self._staged.grace if isinstance(ending, Answered) else 0)
        self._ended.set()

    def _after_losing_its_tools(self, answered: Answered, door: Door) -> Ending:
        if not door.replies_delivered:
            return Failed(LOST_TOOLS, answered.text)
        self._note("It lost the connection to its tools, so it may not have read all that it meant to.")
        return answered
