"""One member's part in a round: its time limit, one repair of its reply, and the check of its evidence."""

import shutil
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from anyio.abc import TaskGroup

from researchkit.config import log
from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.config.text import one_line, well_formed
from researchkit.engine import evidence, shapes
from researchkit.engine.context import TurnContext
from researchkit.engine.countdown import countdown
from researchkit.engine.dialogue import Dialogue
from researchkit.engine.draft import Draft
from researchkit.engine.question import Question
from researchkit.harnesses.contract import CannotLaunch
from researchkit.harnesses.events import Answered, Ending, Failed, Gone, Rejected
from researchkit.harnesses.failures import Failure, failure
from researchkit.process.threads import in_thread
from researchkit.sessions.model import Answer, Memory, Problem
from researchkit.sessions.store import storage_error

_CITATION_SECONDS = 5.0  # finding a bare file name lists the whole project
_UNCHECKED = "Its citations could not be checked."


class MemberRun:
    def __init__(
        self,
        context: TurnContext,
        question: Question,
        placeholder: Answer,
        member: Member,
        *,
        on_replaced: Callable[[Answer], None],
        store: Callable[[Answer], Awaitable[None]],
    ) -> None:
        """`on_replaced` gets a reply in the wrong form, before its repair is asked for.

        `store` gets an answer before it is checked, and returns when that is on disk.
        """
        self.seat = placeholder.seat
        self._context = context
        self._question = question
        self._policy = question.policy
        self._placeholder = placeholder
        self._member = member
        self._on_replaced = on_replaced
        self._store = store
        self._began = anyio.current_time()
        self._draft = Draft()
        self._was_told_a_key = False  # in an error, which its CLI may have stored too
        self._dialogue = Dialogue(context, question, placeholder, member, self._draft)

    @property
    def memory(self) -> Memory | None:
        """What to store for its next turn."""
        return self._dialogue.memory if self._dialogue.has_memory else None

    async def run(self, deliver: Callable[["MemberRun", Answer], None]) -> None:
        """Calls `deliver` as soon as the answer is complete, and returns when its processes are gone."""
        self._dialogue.report("starting")
        try:
            async with anyio.create_task_group() as processes:
                ending = await self._within_timeout(processes)
                self._draft.seconds = self._elapsed()
                self._draft.vendor_session_id = self._draft.vendor_session_id or self._dialogue.memory.vendor_id
                self._draft.end_with(self._without_keys(ending))
                try:
                    await self._check_evidence()
                finally:
                    deliver(self, self._draft.answer(self._placeholder))
        finally:
            if not self._policy.remember or self._was_told_a_key:
                await self._remove_vendor_folder()

    def cancelled(self, notes: list[str]) -> Answer:
        """What is known of a member that was stopped before it delivered."""
        return self._draft.answer(
            self._placeholder,
            status="cancelled",
            text=self._dialogue.said,
            seconds=self._elapsed(),
            notes=[*self._draft.notes, *notes],
        )

    def _without_keys(self, ending: Answered | Failed) -> Answered | Failed:
        """Every failure passes here before it is stored or shown. An endpoint may quote the key that it refuses."""
        if isinstance(ending, Answered):
            return ending
        redact = self._dialogue.redact
        failed = ending.failure
        self._was_told_a_key = redact.finds_a_key_in(failed.message)
        return ending._replace(failure=failed._replace(message=redact(failed.message)))

    async def _remove_vendor_folder(self) -> None:
        folder = self._context.session.vendor_dir(self.seat)
        with anyio.CancelScope(shield=True):
            await in_thread(partial(shutil.rmtree, folder, ignore_errors=True))

    def _elapsed(self) -> float:
        return round(anyio.current_time() - self._began, 2)

    async def _within_timeout(self, processes: TaskGroup) -> Answered | Failed:
        """One limit covers everything: probes, retries, a rebuild and a repair."""
        ending = None

        async def expire() -> None:
            await countdown(self._policy.timeout)
            timed.cancel_scope.cancel()

        async with anyio.create_task_group() as timed:
            timed.start_soon(expire)
            ending = await self._without_raising(processes)
            timed.cancel_scope.cancel()
        if ending is not None:
            return ending
        message = f"No answer within {self._policy.timeout:g} s."
        if fault := self._dialogue.latest_fault:
            message += f" It was retrying after: {fault.message}"
        return self._dialogue.abandon(failure(self._member.harness, "timeout", message))

    async def _without_raising(self, processes: TaskGroup) -> Answered | Failed:
        try:
            return await self._ask(processes)
        except CannotLaunch as error:
            self._draft.status = "skipped" if error.skipped else "failed"
            return Failed(error.failure)
        except OSError as error:
            return Failed(Failure("storage", f"It could not be set up: {error}.", storage_error(error).hint))
        except Exception as error:  # whatever one vendor's files or output provoke, the others go on
            problem = log.internal_error(error, self._context.session.folder)
            return self._dialogue.abandon(Failure(problem.kind, problem.message, problem.hint))

    async def _ask(self, processes: TaskGroup) -> Answered | Failed:
        ending = await self._dialogue.ask(processes)
        if isinstance(ending, Answered) and (problem := self._what_is_wrong_with(ending.text)):
            ending = await self._repair(processes, ending.text, problem)
        if isinstance(ending, Gone | Rejected):
            return Failed(failure(self._member.harness, "vendor", "It lost its session in the middle of the turn."))
        return ending

    def _what_is_wrong_with(self, reply: str) -> str | None:
        if self._question.shape is None:
            return None
        try:
            shapes.parse(self._question.shape, reply)
        except ValueError as error:
            return str(error)
        return None

    async def _repair(self, processes: TaskGroup, reply: str, problem: str) -> Ending:
        """Within this member's own run, so that a repair does not wait for the slowest member of the round."""
        self._dialogue.report("repairing its reply")
        error = Problem(kind="malformed", message=well_formed(one_line(problem, 200)))
        first_try = self._draft.answer(
            self._placeholder, status="failed", text=well_formed(reply), error=error, seconds=self._elapsed()
        )
        self._on_replaced(first_try)
        self._draft.notes.append("Its first reply was not in the form asked for, so it was asked once more.")
        self._draft.keep_remark(reply)

        ending = await self._dialogue.follow_up(processes, prompt("repair", problem=problem), its_reply=reply)
        if isinstance(ending, Answered) and not self._what_is_wrong_with(ending.text):
            return ending
        if isinstance(ending, Failed) and ending.failure.kind in ("model", "unsafe"):
            return ending
        message = f"Its reply was not in the form asked for: {error.message}."
        if isinstance(ending, Failed):
            message += f" Asking again failed: {ending.failure.message}"
        if isinstance(ending, Answered | Failed):
            self._draft.keep_remark(ending.text)
        return Failed(Failure("malformed", message, "Its raw text is kept. Ask again, or use another member."), reply)

    async def _check_evidence(self) -> None:
        """Check an answer against what it was served. It is stored first, and a fault here costs only a note."""
        draft = self._draft
        if draft.status != "answered":
            return
        has_project = self._policy.access == "project"
        if has_project:
            draft.notes.append(_UNCHECKED)  # and so it stays, if the check does not get to its end
        await self._store(draft.answer(self._placeholder))
        try:
            self._note_attachments()
            if has_project:
                await self._check_reading()
                draft.notes.remove(_UNCHECKED)
        except Exception as error:
            log.debug("%s: its answer was not checked: %r", self.seat, error)

    def _note_attachments(self) -> None:
        dialogue = self._dialogue
        self._draft.notes += evidence.attachment_notes(
            self._question,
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
        shape = self._question.shape
        check = partial(
            evidence.checked_citations,
            shapes.prose(shape, draft.text) if shape else draft.text,
            question=self._question,
            view=self._dialogue.view,
            record=self._dialogue.record,
            earlier=read_earlier,
        )
        with anyio.fail_after(_CITATION_SECONDS):
            draft.citations = await in_thread(check)
        self._dialogue.memory.failed_citations = [each.with_problem for each in draft.citations if each.has_failed]
        draft.notes += evidence.citation_notes(draft.citations)
