"""Talking to one member's CLI: resume its session or rebuild it, send the question, and retry what can be retried."""

import os
import shutil
from functools import partial

import anyio
from anyio.abc import TaskGroup

from researchkit.config.prompts import prompt
from researchkit.door.record import Record
from researchkit.door.tools import Tools
from researchkit.engine import replies, resuming, transcript
from researchkit.engine.attempt import OS_LAYER, Attempt
from researchkit.engine.confinement import os_layer, require_layers
from researchkit.engine.context import Draft, TurnContext
from researchkit.engine.installed import Installed
from researchkit.engine.launch import Staged, request_for, stage
from researchkit.engine.plan import Call
from researchkit.engine.prompt import Briefing, brief, prompt_limit, too_long
from researchkit.engine.retries import Retries
from researchkit.errors import Kind, Problem
from researchkit.harnesses.contract import Request
from researchkit.harnesses.events import Answered, Ending, Failed, Gone, Rejected
from researchkit.harnesses.failures import problem_of
from researchkit.process.threads import in_thread
from researchkit.sessions import events
from researchkit.sessions.model import Answer, Memory
from researchkit.sessions.store import VendorSession
from researchkit.text.redaction import Redactor

_SHORTER_BRIEFINGS = 3  # each with a third of the last one's transcript
_SHORTEST_TRANSCRIPT = 6000  # characters; to leave out less would not help


class Dialogue:
    """It notes what it learns in `draft`. Its processes run in `processes`, so they can end after the answer."""

    _installed: Installed

    def __init__(self, context: TurnContext, call: Call, draft: Draft) -> None:
        self._context = context
        self._call = call
        self._policy = call.policy
        self._seat = call.seat
        self._member = call.member
        self._folder = context.session.vendor_dir(call.name)
        self._draft = draft
        self._attempt: Attempt | None = None
        self._retries = Retries(anyio.current_time())
        self._limit = prompt_limit(call.member.harness)  # characters
        self._setting = resuming.frozen_setting(call.policy, context.workspace)
        self._briefed: Briefing | None = None
        self.memory = Memory()
        self.has_memory = False  # the stored one has been read, so `memory` may replace it
        self.view = context.workspace.view(call.policy)
        self.record = Record()
        self.sees_images = True
        self.takes_pictures = False
        self.redact = Redactor(os.environ, files=())  # once it is launched, this knows its CLI's keys too

    @property
    def said(self) -> str:
        """What it has written so far."""
        return self._attempt.said if self._attempt else ""

    @property
    def latest_fault(self) -> Problem | None:
        return self._retries.latest

    def abandon(self, reason: Problem) -> Failed:
        """Stop the CLI, if one is running, and keep what it has said."""
        return self._attempt.abandon(reason) if self._attempt else Failed(reason)

    def report(self, doing: str) -> None:
        self._context.announce(events.Activity(seat=self._seat, doing=doing))

    async def ask(self, processes: TaskGroup) -> Ending:
        await self._prepare()
        ending = await self._ask_briefed(processes)
        if isinstance(ending, Gone) and self.memory.vendor_id:
            self._forget(f"{self._member.harness} no longer has the session")
            ending = await self._ask_briefed(processes)
        elif isinstance(ending, Failed) and self._may_be_its_session(ending):
            ending = await self._ask_in_a_new_session(processes, ending.problem)
        return await self._with_shorter_briefings(processes, ending)

    def _may_be_its_session(self, failed: Failed) -> bool:
        """Whether a resumed session may be full or damaged. Vendors have no one way of saying so."""
        attempt = self._attempt
        if not self.memory.vendor_id or attempt is None or attempt.overflowed:
            return False
        if failed.problem.kind == Kind.TOO_LARGE:
            return True
        was_refused_at_once = not attempt.has_begun and not failed.problem.is_transient and not self.latest_fault
        return failed.problem.kind == Kind.VENDOR and was_refused_at_once

    async def _ask_in_a_new_session(self, processes: TaskGroup, refusal: Problem) -> Ending:
        """If that fails in the same way the session was not to blame, and it is kept."""
        assert self._attempt
        kept = self.memory
        notes = list(self._draft.notes)
        await self._attempt.closed.wait()
        if self._attempt.vendor_id is None:  # the CLI could not even open what it had stored
            await in_thread(partial(shutil.rmtree, self._folder, ignore_errors=True))
        is_full = refusal.kind == Kind.TOO_LARGE
        state = "was full" if is_full else f"could not be used ({self.redact(refusal.message)})"
        self._forget(f"its session with {self._member.harness} {state}")
        ending = await self._ask_briefed(processes)
        if isinstance(ending, Failed) and not is_full:
            self.memory = kept
            self._draft.notes = notes
            self._draft.vendor_session_id = kept.vendor_id
        return ending

    async def _with_shorter_briefings(self, processes: TaskGroup, ending: Ending) -> Ending:
        """The transcript itself may be more than a small model takes. The briefing says what it leaves out."""
        for _ in range(_SHORTER_BRIEFINGS):
            is_too_large = isinstance(ending, Failed) and ending.problem.kind == Kind.TOO_LARGE
            briefed = self._briefed
            if not is_too_large or briefed is None or briefed.transcript_size < _SHORTEST_TRANSCRIPT:
                break
            self._draft.notes = [note for note in self._draft.notes if note not in briefed.notes]
            self._limit = len(briefed.text) - briefed.transcript_size * 2 // 3
            ending = await self._ask_briefed(processes)
        return ending

    async def ask_for_repair(self, processes: TaskGroup, reply: str, problem: str) -> Ending:
        reminder = None if self.memory.vendor_id or self._briefed is None else self._briefed.text
        schema = replies.schema_of(self._call.shape)
        text = prompt("repair", reminder=reminder, reply=reply, problem=problem, schema=schema)
        return await self._send_with_retries(processes, text)

    async def _prepare(self) -> None:
        if self._policy.remember:
            self.memory = await in_thread(partial(self._context.session.memory, self._seat))
            self.has_memory = True
        self._installed = await in_thread(self._safe_cli)
        await self._pin_model()

        harness = self._installed.harness
        host = self._installed.host
        self.view = self._context.workspace.view(self._policy, harness.denied_reads(host))
        self.sees_images = harness.sees_images(self.memory.model, host)
        self.takes_pictures = harness.takes_pictures
        if self._installed.version is None:
            self._draft.notes.append("Its version could not be read, so it was not checked.")

        if self.memory.vendor_id and self.memory.setting not in ("", self._setting):
            self._forget("its folder or instructions have changed")

    def _safe_cli(self) -> Installed:
        installed = Installed(self._member.harness, self._context.settings)
        installed.require_safe_version()
        require_layers(self._context.settings)
        return installed

    async def _pin_model(self) -> None:
        if self.memory.model is None:
            member = await in_thread(partial(self._installed.with_defaults, self._member))
            self.memory.model = member.model
            self.memory.effort = member.effort
            if self._policy.remember:  # now, so that a turn that is cancelled fixes them too
                await anyio.to_thread.run_sync(self._context.session.remember, self._seat, self.memory)
        self._draft.requested_model = self.memory.model

    def _forget(self, reason: str) -> None:
        kept = self.memory.model_dump(include={"model", "effort", "failed_citations"})
        self.memory = Memory(**kept)
        self._draft.notes.append(f"Rebuilt from the transcript: {reason}.")

    async def _ask_briefed(self, processes: TaskGroup) -> Ending:
        briefed = await in_thread(partial(brief, self._call, self._context.workspace, self.memory, limit=self._limit))
        self._briefed = briefed
        ending = await self._send_with_retries(processes, briefed.text)
        if not isinstance(ending, Gone):
            self._draft.notes += briefed.notes
        if isinstance(ending, Answered):
            self.memory.files |= briefed.files
            self.memory.failed_citations = []
            return ending._replace(text=self._with_seats(ending.text, briefed.shared))
        return ending

    def _with_seats(self, reply: str, shared: dict[str, Answer]) -> str:
        text = transcript.with_seats(reply, shared)
        seats = {letter: answer.seat for letter, answer in shared.items()}
        if key := transcript.key_to_letters(text, seats):
            self._draft.notes.append(f"Where it calls an answer by a bare letter, {key}.")
        return text

    async def _send_with_retries(self, processes: TaskGroup, text: str) -> Ending:
        """Do the retrying that the CLI did not."""
        self._retries = Retries(anyio.current_time())
        while True:
            ending = await self._send(processes, text)
            if not isinstance(ending, Failed):
                return ending
            pause = self._retries.cli_gave_up(ending.problem, anyio.current_time())
            if isinstance(pause, Problem):
                return Failed(pause, ending.text)
            cause = "429" if ending.problem.kind == Kind.QUOTA else ending.problem.kind
            self.report(f"retrying: {cause}")
            await anyio.sleep(pause)

    async def _send(self, processes: TaskGroup, text: str) -> Ending:
        if self._attempt:
            await self._attempt.closed.wait()  # a vendor's session has one writer at a time
        if problem := too_long(self._member.harness, text):
            return Failed(problem)
        attempt = await self._next_attempt(text)
        processes.start_soon(attempt.run)
        try:
            ending = await attempt.result()
        finally:
            self._note_activity(attempt)
        if isinstance(ending, Rejected):
            return await self._send_without(ending, processes, text)
        if isinstance(ending, Answered):
            self._note_answer(attempt, ending)
        return ending

    async def _next_attempt(self, text: str) -> Attempt:
        request = await in_thread(partial(self._request, text))
        staged = await anyio.to_thread.run_sync(self._stage, request)  # not abandoned: it writes keys
        self.redact = self._installed.redactor(staged.command.env)
        self._draft.layers = staged.layers
        self._draft.notes += [note for note in staged.launch.notes if note not in self._draft.notes]
        tools = Tools(self.view, request.tools, self.record, sees_images=self.sees_images)
        self._attempt = Attempt(
            staged,
            tools,
            self._retries,
            report=self.report,
            wrote=self._wrote,
            note=self._note,
            opened=self._opened,
            exact=self._policy.adviser,
        )
        return self._attempt

    def _request(self, text: str) -> Request:
        return request_for(
            self._installed.harness,
            prompt=text,
            call=self._call,
            memory=self.memory,
            workspace=self._context.workspace,
            folder=self._folder,
        )

    def _stage(self, request: Request) -> Staged:
        layer = os_layer(self._context.settings)
        works = layer.problem is None and OS_LAYER not in self._installed.host.rejected
        return stage(self._seat, self._installed, request, self._context.workspace, layer if works else None)

    def _opened(self, vendor_id: str) -> None:
        """At once, so that removing the session finds this one even if it is abandoned or we are killed."""
        if self._policy.remember and vendor_id != self.memory.vendor_id:
            self._context.session.note_vendor_session(VendorSession(self._member.harness, vendor_id))

    def _wrote(self, text: str) -> None:
        if self._call.shape is None:  # half of a JSON object tells a reader nothing
            self._context.announce(events.Text(seat=self._seat, text=text))

    def _note(self, text: str) -> None:
        """In the answer, and at once for whoever waits."""
        text = self.redact(text)
        if text not in self._draft.notes:
            self._draft.notes.append(text)
            self._context.notice(f"{self._seat}: {text}")

    async def _send_without(self, rejected: Rejected, processes: TaskGroup, text: str) -> Ending:
        if rejected.option in self._installed.host.rejected:
            return Failed(problem_of(self._member.harness, Kind.VENDOR, f"It does not accept {rejected.option}."))
        if rejected.option == OS_LAYER and self._context.settings.sandbox == "required":
            reason = f"The config requires the OS layer. {rejected.notice}"
            return Failed(Problem(Kind.UNSAFE, reason, 'Mend that, or set sandbox = "auto".'))
        if notice := rejected.notice:
            if rejected.option == OS_LAYER:
                notice += " It runs under its own switches alone."
            self._note(notice)
        self._installed.learn(rejected)
        return await self._send(processes, text)

    def _note_activity(self, attempt: Attempt) -> None:
        draft = self._draft
        draft.files_read = self.record.files_read
        draft.lines_read = self.record.lines_read
        draft.model = attempt.model or draft.model
        if self._policy.remember:
            draft.vendor_session_id = self.memory.vendor_id or attempt.vendor_id
        draft.searches += attempt.searches
        if attempt.spent:
            draft.usage = draft.usage.plus(resuming.usage_of(attempt.spent, self.memory))

    def _note_answer(self, attempt: Attempt, answered: Answered) -> None:
        for remark in answered.remarks:
            self._draft.keep_remark(remark)
        if attempt.substitution:
            self._draft.notes.append(attempt.substitution)
        else:
            self.memory.model = attempt.resolved or self.memory.model
        if self._policy.remember:
            self.memory.vendor_id = attempt.vendor_id or self.memory.vendor_id
            self.memory.last_turn = self._context.turn.turn
            self.memory.setting = self._setting
