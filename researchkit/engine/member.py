"""One call to a member: its time limit, one repair of its reply, and the check of its evidence."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio
from anyio.abc import TaskGroup

from researchkit.config import log
from researchkit.engine import evidence, replies
from researchkit.engine.context import Draft, TurnContext
from researchkit.engine.dialogue import Dialogue
from researchkit.engine.plan import Call
from researchkit.errors import Kind, Problem, ResearchKitError
from researchkit.harnesses.contract import CannotSearch
from researchkit.harnesses.events import Answered, Ending, Failed, Gone, Rejected
from researchkit.harnesses.failures import problem_of
from researchkit.process.threads import in_thread
from researchkit.sessions.model import Answer, Memory
from researchkit.sessions.store import storage_error
from researchkit.text.wording import one_line

_CITATION_SECONDS = 5.0  # finding a bare file name lists the whole project
REPAIRED = "Its first reply was not in the form asked for, so it was asked once more."
_UNCHECKED = "Its citations could not be checked."


class MemberRun:
    def __init__(self, context: TurnContext, call: Call) -> None:
        self._context = context
        self._call = call
        self._policy = call.policy
        self._began: float | None = None
        self._draft = Draft()
        self._was_told_a_key = False  # in an error, which its CLI may have stored too
        self._dialogue = Dialogue(context, call, self._draft)

    async def run(self, deliver: Callable[[Answer, Memory | None], None]) -> None:
        """Delivers the answer as soon as it is complete, with what its seat must remember of it.

        Returns when its processes are gone.
        """
        dialogue = self._dialogue
        self._began = anyio.current_time()
        dialogue.report("starting")
        try:
            async with anyio.create_task_group() as processes:
                ending = await self._within_timeout(processes)
                self._draft.seconds = self._elapsed()
                self._draft.vendor_session_id = self._draft.vendor_session_id or dialogue.memory.vendor_id
                self._draft.end_with(self._without_keys(ending))
                try:
                    await self._check_evidence()
                finally:
                    deliver(self._answer(), dialogue.memory if dialogue.has_memory else None)
        finally:
            if not self._policy.remember or self._was_told_a_key:
                await self._remove_vendor_folder()

    def cancelled(self, notes: list[str]) -> Answer:
        """What is known of a call that was stopped before it delivered."""
        return self._answer(
            status="cancelled", text=self._dialogue.said, seconds=self._elapsed(), notes=[*self._draft.notes, *notes]
        )

    def not_asked(self, problem: Problem) -> Answer:
        return self._answer(status="failed", error=problem)

    def _answer(self, **changes: object) -> Answer:
        return self._draft.answer(self._call.placeholder, **changes)

    def _without_keys(self, ending: Answered | Failed) -> Answered | Failed:
        """Every failure passes here before it is stored or shown. An endpoint may quote the key that it refuses."""
        if isinstance(ending, Answered):
            return ending
        redact = self._dialogue.redact
        failed = ending.problem
        self._was_told_a_key = redact.finds_a_key_in(failed.message)
        return ending._replace(problem=replace(failed, message=redact(failed.message)))

    async def _remove_vendor_folder(self) -> None:
        folder = self._context.session.vendor_dir(self._call.name)
        with anyio.CancelScope(shield=True):
            await in_thread(partial(shutil.rmtree, folder, ignore_errors=True))

    def _elapsed(self) -> float | None:
        return None if self._began is None else round(anyio.current_time() - self._began, 2)

    async def _within_timeout(self, processes: TaskGroup) -> Answered | Failed:
        """One limit covers everything: probes, retries, a rebuild and a repair."""
        ending = None

        async def expire() -> None:
            await countdown(self._context.turn.timeout)
            timed.cancel_scope.cancel()

        async with anyio.create_task_group() as timed:
            timed.start_soon(expire)
            ending = await self._without_raising(processes)
            timed.cancel_scope.cancel()
        if ending is not None:
            return ending
        message = f"No answer within {self._context.turn.timeout:g} s."
        if fault := self._dialogue.latest_fault:
            message += f" It was retrying after: {fault.message}"
        return self._dialogue.abandon(problem_of(self._call.member.harness, Kind.TIMEOUT, message))

    async def _without_raising(self, processes: TaskGroup) -> Answered | Failed:
        try:
            return await self._ask(processes)
        except ResearchKitError as error:
            self._draft.status = "skipped" if isinstance(error, CannotSearch) else "failed"
            return Failed(error.problem)
        except OSError as error:
            return Failed(Problem(Kind.STORAGE, f"It could not be set up: {error}.", storage_error(error).hint))
        except Exception as error:  # whatever one vendor's files or output provoke, the others go on
            return self._dialogue.abandon(log.internal_error(error, self._context.session.folder).problem)

    async def _ask(self, processes: TaskGroup) -> Answered | Failed:
        ending = await self._dialogue.ask(processes)
        if isinstance(ending, Answered) and (problem := self._what_is_wrong_with(ending.text)):
            ending = await self._repair(processes, ending.text, problem)
        if isinstance(ending, Gone | Rejected):
            return Failed(
                problem_of(self._call.member.harness, Kind.VENDOR, "It lost its session in the middle of the turn.")
            )
        return ending

    def _what_is_wrong_with(self, reply: str) -> str | None:
        if self._call.objection:
            return self._call.objection(reply)
        if self._call.shape is None:
            return None
        try:
            replies.parse(self._call.shape, reply)
        except ValueError as error:
            return str(error)
        return None

    async def _repair(self, processes: TaskGroup, reply: str, problem: str) -> Ending:
        """Within this member's own run, so that a repair does not wait for the slowest member of the round."""
        self._dialogue.report("repairing its reply")
        self._draft.notes.append(REPAIRED)
        self._draft.keep_remark(reply)
        await self._context.store(self._answer(status="running"))
        ending = await self._dialogue.ask_for_repair(processes, reply, problem)
        if isinstance(ending, Answered) and not self._what_is_wrong_with(ending.text):
            return ending
        if isinstance(ending, Failed) and ending.problem.kind in (Kind.MODEL, Kind.UNSAFE):
            return ending
        if isinstance(ending, Answered | Failed):
            self._draft.keep_remark(ending.text)
        if isinstance(ending, Answered) and self._call.takes_prose:
            self._draft.notes.append("Its second reply was not in that form either, so the first is its answer.")
            return Answered(reply)
        message = f"Its reply was not in the form asked for: {one_line(problem, 200)}."
        if isinstance(ending, Failed):
            message += f" Asking again failed: {ending.problem.message}"
        return Failed(
            Problem(Kind.MALFORMED, message, "Its raw text is kept. Ask again, or use another member."), reply
        )

    async def _check_evidence(self) -> None:
        """Check an answer against what it was served. It is stored first, and a fault here costs only a note."""
        draft = self._draft
        if draft.status != "answered":
            return
        has_project = self._policy.access == "project"
        if has_project:
            draft.notes.append(_UNCHECKED)  # and so it stays, if the check does not get to its end
        await self._context.store(self._answer())
        try:
            self._note_attachments()
            if has_project:
                await self._check_reading()
                draft.notes.remove(_UNCHECKED)
        except Exception as error:
            log.debug("%s: its answer was not checked: %r", self._call.name, error)

    def _note_attachments(self) -> None:
        dialogue = self._dialogue
        self._draft.notes += evidence.attachment_notes(
            self._call,
            dialogue.record,
            sees_images=dialogue.sees_images,
            was_given_pictures=dialogue.takes_pictures,
        )

    async def _check_reading(self) -> None:
        dialogue = self._dialogue
        read_earlier = list(dialogue.memory.files)
        self._draft.notes += evidence.reading_notes(dialogue.record, has_read_before=bool(read_earlier))
        for path, digest in dialogue.record.digests.copy().items():
            if path not in dialogue.view.attachments:
                dialogue.memory.files[path] = digest
        await self._check_citations(read_earlier)

    async def _check_citations(self, read_earlier: list[str]) -> None:
        draft = self._draft
        shape = self._call.shape
        check = partial(
            evidence.checked_citations,
            replies.prose(shape, draft.text) if shape else draft.text,
            call=self._call,
            view=self._dialogue.view,
            record=self._dialogue.record,
            earlier=read_earlier,
        )
        with anyio.fail_after(_CITATION_SECONDS):
            draft.citations = await in_thread(check)
        self._dialogue.memory.failed_citations = [each.with_problem for each in draft.citations if each.has_failed]
        draft.notes += evidence.citation_notes(draft.citations)


_TICK = 0.25
_STOPPED = 1.0  # a tick this long means that the process was stopped, as when a laptop is closed
_CATCH_UP = 3.0  # seconds to read what arrived meanwhile


async def countdown(seconds: float) -> None:
    """Returns when the time is up. It counts only the time in which this process could run."""
    left = seconds
    while left > 0:
        before = anyio.current_time()
        await anyio.sleep(min(left, _TICK))
        elapsed = anyio.current_time() - before
        if elapsed >= _STOPPED:
            left = max(left - _TICK, _CATCH_UP)
        else:
            left -= elapsed
