"""Running a turn: waiting for its place, giving a mode its rounds, and storing how it ended."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import anyio
from pydantic import BaseModel

from researchkit.config import log
from researchkit.config.members import Member
from researchkit.config.settings import load_settings
from researchkit.config.text import counted
from researchkit.engine import confinement, quotas
from researchkit.engine.context import TurnContext
from researchkit.engine.jobs import SubmittedTurn
from researchkit.engine.member import MemberRun
from researchkit.engine.question import Question
from researchkit.engine.recorder import Recorder
from researchkit.engine.workspace import Workspace
from researchkit.errors import ResearchKitError
from researchkit.process.threads import in_thread
from researchkit.project.tree import Tree
from researchkit.sessions import events, leftovers
from researchkit.sessions.events import Listener
from researchkit.sessions.model import SEATS_ROUND, Answer, Memory, Problem, Round, Turn, now

POLL = 0.05  # seconds between looks at the queue, the cancel mark and the caller's wish to stop
Rounds = Callable[["Run"], Awaitable[None]]
ShouldStop = Callable[[], bool]


def never() -> bool:
    return False


class Run:
    """What a mode works with. It fails the turn by raising `ResearchKitError`.

    `turn` is immutable. Each step replaces it with the next, which is stored and then announced.
    """

    def __init__(self, submitted: SubmittedTurn, recorder: Recorder) -> None:
        self.session = submitted.session
        self.turn = submitted.turn
        self._recorder = recorder
        self._context: TurnContext | None = None
        self._saved: Turn | None = None
        self.needs_an_answer = True  # the turn fails if no seat answers

    async def ask_seats(self, shape: type[BaseModel] | None = None) -> list[Answer]:
        """The round in which the session's own members get the turn's question. It fills `turn.answers`."""
        header = await in_thread(self.session.header)
        seated = {seat.seat: seat.member for seat in header.seats}
        waiting = [answer for answer in self.turn.answers if answer.status == "running"]
        await self._round(SEATS_ROUND, waiting, seated, Question.of(self.turn, shape))
        return self.turn.answers

    async def ask(self, name: str, members: Mapping[str, Member], question: Question) -> list[Answer]:
        """A further round: ask `members`, each under its own label, at once. It is added to `turn.rounds`."""
        waiting = [_placeholder(label, member) for label, member in members.items()]
        self._store(self.turn.with_round(Round(name=name, answers=waiting)))
        return await self._round(name, waiting, members, question)

    async def ask_one(
        self, name: str, label: str, member: Member, question: Question, *, then: Callable[[Answer], Awaitable[None]]
    ) -> Answer:
        """One more member in the round `name`, for a round in which each gets a question of its own.

        `then` gets the answer as soon as there is one, and is not cancelled. This returns when the process is gone.
        """
        context = await self._turn_context()
        placeholder = _placeholder(label, member)
        member_run = self._member_run(context, name, question, placeholder, member)
        self._store(self.turn.with_answer(name, placeholder))
        delivered: list[Answer] = []

        async def hand_on(answer: Answer) -> None:
            with anyio.CancelScope(shield=True):
                await then(answer)

        def deliver(_: MemberRun, answer: Answer) -> None:
            delivered.append(answer)
            self._keep(name, answer, member_run.memory)
            tasks.start_soon(hand_on, answer)

        try:
            async with anyio.create_task_group() as tasks:
                await member_run.run(deliver)
        finally:
            if not delivered:
                self._keep(name, member_run.cancelled(notes=[]))
        return delivered[0]

    def answer_for_seat(self, answer: Answer) -> None:
        """In place of `ask_seats`: a seat's entry in `turn.answers`, made from what it said in other rounds."""
        self._keep(SEATS_ROUND, answer)

    async def tree(self) -> Tree:
        """The project, as this turn's members see it."""
        return (await self._turn_context()).workspace.tree

    def report(self, result: BaseModel, state: BaseModel | None = None) -> None:
        """The mode's result so far. Its fields become fields of the JSON output. `state` is only stored."""
        changes = {"result": result.model_dump(), "state": state.model_dump(mode="json") if state else {}}
        self._store(self.turn.model_copy(update=changes))

    def notice(self, text: str) -> None:
        self.turn = self.turn.model_copy(update={"notices": [*self.turn.notices, text]})
        self._recorder.announce(events.Notice(text=text))

    async def wait_for_earlier_turns(self) -> None:
        def ahead() -> list[int]:
            return [number for number in self.session.live_turns() if number < self.turn.turn]

        if earlier := await in_thread(ahead):
            self.notice(f"Queued behind turn {earlier[-1]} of this session.")
            self._store(self.turn)
        while earlier:
            await anyio.sleep(POLL)
            earlier = await in_thread(ahead)

    async def _round(
        self, name: str, waiting: list[Answer], members: Mapping[str, Member], question: Question
    ) -> list[Answer]:
        context = await self._turn_context()
        asked = [self._member_run(context, name, question, answer, members[answer.seat]) for answer in waiting]
        given = len(self.turn.answered) if name == SEATS_ROUND else 0
        quorum = question.policy.quorum
        outcomes: dict[str, Answer] = {}

        def answered() -> int:
            return given + sum(answer.status == "answered" for answer in outcomes.values())

        def has_quorum() -> bool:
            return quorum is not None and answered() >= quorum

        def deliver(member_run: MemberRun, answer: Answer) -> None:
            outcomes[answer.seat] = answer
            self._keep(name, answer, member_run.memory)
            if has_quorum():
                tasks.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as tasks:
                for member_run in asked:
                    tasks.start_soon(member_run.run, deliver)
        finally:
            notes = [f"The quorum of {quorum} was reached first."] if has_quorum() else []
            for member_run in asked:
                if member_run.seat not in outcomes:
                    outcomes[member_run.seat] = member_run.cancelled(notes)
                    self._keep(name, outcomes[member_run.seat])
        if quorum and not has_quorum():
            self.notice(f"The quorum of {quorum} was not reached: {counted(answered(), 'member')} answered.")
        return [outcomes[answer.seat] for answer in waiting]

    def _member_run(
        self, context: TurnContext, name: str, question: Question, placeholder: Answer, member: Member
    ) -> MemberRun:
        async def store(answer: Answer) -> None:
            self._store(self.turn.with_answer(name, answer))
            await self._recorder.caught_up()

        return MemberRun(
            context, question, placeholder, member, on_replaced=partial(self._keep_replaced, name), store=store
        )

    def _keep(self, name: str, answer: Answer, memory: Memory | None = None) -> None:
        self._store(self.turn.with_answer(name, answer))
        if memory:
            self._recorder.store(partial(self.session.remember, answer.seat, memory))
        self._recorder.announce(events.Answered(round=name, answer=answer))
        self._recorder.store(partial(quotas.note, answer))

    def _keep_replaced(self, name: str, answer: Answer) -> None:
        self._store(self.turn.with_round(Round(name=name, answers=[answer], replaced=True)))

    def _store(self, turn: Turn) -> None:
        self.turn = turn
        self._recorder.store(self._save_newest)

    def _save_newest(self) -> None:
        """On the recorder's thread. When steps come faster than the disk takes them, one write serves several."""
        turn = self.turn
        if turn is not self._saved:
            self.session.save(turn)
            self._saved = turn

    async def _turn_context(self) -> TurnContext:
        if self._context is not None:
            await self._recorder.caught_up()  # a seat that is asked again reads what the last round remembered
            return self._context
        settings = await in_thread(load_settings)
        self._context = TurnContext(
            session=self.session,
            number=self.turn.turn,
            workspace=await in_thread(partial(Workspace, self.turn, self.session, settings)),
            settings=settings,
            announce=self._recorder.announce,
            notice=self.notice,
        )
        return self._context


def _placeholder(label: str, member: Member) -> Answer:
    return Answer(seat=label, member=str(member), harness=member.harness)


def run_turn(submitted: SubmittedTurn, rounds: Rounds, listener: Listener, should_stop: ShouldStop = never) -> Turn:
    """Run the turn to its end, or until it is told to stop or somebody cancels it. Returns it as it was stored."""
    confinement.probe_early()
    session = submitted.session
    turn = submitted.turn
    recorder = Recorder(session, turn.turn, listener)
    recorder.announce(started(session.id, submitted.kind, turn))
    for notice in turn.notices:
        recorder.announce(events.Notice(text=notice))
    with contextlib.suppress(OSError):  # a full disk is reported when the turn is saved
        leftovers.mark(session.folder, turn.turn)

    run = Run(submitted, recorder)
    error: ResearchKitError | None = None
    completed = False
    try:
        completed, error = anyio.run(_until_stopped, run, rounds, should_stop)
    except Exception as crash:
        error = log.internal_error(crash, session.folder)
    finally:
        turn = _ended(run, error, completed=completed)
        recorder.store(partial(session.finish, turn))
        for before, after in zip(run.turn.answers, turn.answers, strict=True):
            if before.status == "running":
                recorder.announce(events.Answered(round=SEATS_ROUND, answer=after))
        recorder.close()
        session.release(turn.turn, submitted.lock)
    return turn.model_copy(update={"notices": [*turn.notices, *recorder.notices]})


def started(session_id: str, kind: str, turn: Turn) -> events.Started:
    seats = [answer.seat for answer in turn.answers if answer.harness]
    return events.Started(session_id=session_id, kind=kind, turn=turn.turn, seats=seats)


async def _until_stopped(run: Run, rounds: Rounds, should_stop: ShouldStop) -> tuple[bool, ResearchKitError | None]:
    """Whether the mode got to its end, and the error with which it did."""
    cancel_mark = run.session.live(run.turn.turn, "cancel")
    completed = False
    error = None

    async def watch() -> None:
        while not should_stop() and not os.path.exists(cancel_mark):
            await anyio.sleep(POLL)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        await run.wait_for_earlier_turns()
        try:
            await rounds(run)
        except ResearchKitError as raised:
            error = raised
        completed = True
        tasks.cancel_scope.cancel()
    return completed, error


def _ended(run: Run, error: ResearchKitError | None, *, completed: bool) -> Turn:
    turn = run.turn.model_copy(update={"finished_at": now()})
    if error:
        return turn.ended("failed", Problem(**error.as_json()))
    if not completed:
        return turn.ended("cancelled")
    return turn.ended("done" if turn.answered or not run.needs_an_answer else "failed")
