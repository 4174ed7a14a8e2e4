"""Running a turn: waiting for its place, letting a mode ask, and storing how it ended."""

import contextlib
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import anyio
from pydantic import BaseModel

from researchkit.config import log
from researchkit.config.members import Member
from researchkit.config.settings import load_settings
from researchkit.engine import quotas
from researchkit.engine.context import TurnContext
from researchkit.engine.member import MemberRun
from researchkit.engine.plan import Call, calls_to_seats
from researchkit.engine.recorder import Recorder
from researchkit.engine.submit import OwnedTurn
from researchkit.engine.workspace import Workspace
from researchkit.errors import Kind, Problem, ResearchKitError
from researchkit.process.threads import in_thread
from researchkit.sessions import events, leftovers
from researchkit.sessions.events import Listener
from researchkit.sessions.model import SEATS_ROUND, Answer, Memory, ModeData, Status, Turn, now
from researchkit.text.wording import counted

POLL = 0.05  # seconds between looks at the queue, the cancel mark and the caller's wish to stop
LASTING = (Kind.NOT_INSTALLED, Kind.AUTH, Kind.QUOTA, Kind.MODEL, Kind.UNSAFE)  # another call would end the same way
LET_GO = "It was let go before it had answered."

OnAnswer = Callable[[Answer], Awaitable[None]]
Rounds = Callable[["RunningTurn"], Awaitable[Status]]
ShouldStop = Callable[[], bool]


def never() -> bool:
    return False


class RunningTurn:
    """What a mode works with. `stored` is immutable: each step replaces it, and is stored and then announced."""

    def __init__(self, owned: OwnedTurn, recorder: Recorder) -> None:
        self.session = owned.session
        self.stored = owned.turn
        self._recorder = recorder
        self._context: TurnContext | None = None
        self._scopes: dict[str, list[anyio.CancelScope]] = {}  # of the calls under way, by seat
        self._saved: Turn | None = None

    def calls_to_seats(self, shape: type[BaseModel] | None = None) -> list[Call]:
        return calls_to_seats(self.session.header(), self.stored, shape)

    async def ask(
        self,
        calls: Sequence[Call],
        *,
        limit: int | None = None,
        quorum: int | None = None,
        on_answer: OnAnswer | None = None,
    ) -> list[Answer]:
        """The one way to ask members. It gives an answer for each call, when all their processes are gone.

        At most `limit` calls run at once. The rest are cancelled when `quorum` seats have answered. `on_answer` gets
        each answer as it comes, and is never cancelled. A member with a lasting fault is not started again.
        """
        context = await self.context()
        room = anyio.Semaphore(limit or len(calls))
        under_way = Counter((call.round, call.seat) for call in calls)  # how many of each seat's calls have not ended
        answers: dict[tuple[str, str, int], Answer] = {}
        lasting: dict[Member, Problem] = {}
        for call in calls:
            self._store(self.stored.with_answer(call.placeholder))

        def answered() -> int:
            """An answer is stored before it is checked, and counts only afterwards."""
            return sum(not under_way[SEATS_ROUND, answer.seat] for answer in self.stored.answered)

        def has_quorum() -> bool:
            return quorum is not None and answered() >= quorum

        def keep(answer: Answer, memory: Memory | None = None) -> None:
            answers[answer.place] = answer
            under_way[answer.round, answer.seat] -= 1
            self._keep(answer, memory, is_its_last=not under_way[answer.round, answer.seat])

        def deliver(call: Call, answer: Answer, memory: Memory | None) -> None:
            keep(answer, memory)
            if answer.error and answer.error.kind in LASTING:
                lasting[call.member] = answer.error
            if on_answer:
                tasks.start_soon(_uncancelled, on_answer, answer)
            if has_quorum():
                tasks.cancel_scope.cancel()

        async def make(call: Call) -> None:
            member = MemberRun(context, call)
            scope = anyio.CancelScope()
            self._scopes.setdefault(call.seat, []).append(scope)
            try:
                with scope:
                    async with room:
                        if problem := lasting.get(call.member):
                            deliver(call, member.not_asked(problem), None)
                        else:
                            await member.run(partial(deliver, call))
            finally:
                if call.placeholder.place not in answers:
                    reasons = {LET_GO: scope.cancel_called, f"The quorum of {quorum} was reached first.": has_quorum()}
                    keep(member.cancelled([reason for reason, holds in reasons.items() if holds]))

        async with anyio.create_task_group() as tasks:
            for call in calls:
                tasks.start_soon(make, call)
        self._scopes.clear()
        if quorum and not has_quorum():
            self.notice(f"The quorum of {quorum} was not reached: {counted(answered(), 'member')} answered.")
        return [answers[call.placeholder.place] for call in calls]

    def let_go_of_marked_seats(self) -> None:
        """Their calls end as cancelled, and the turn goes on."""
        for seat, scopes in self._scopes.items():
            mark = self.session.let_go_mark(self.stored.turn, seat)
            if os.path.exists(mark):
                mark.unlink(missing_ok=True)
                for scope in scopes:
                    scope.cancel()

    def report(self, result: BaseModel, state: BaseModel | None = None) -> None:
        """The mode's result so far. Its fields become fields of the JSON output. `state` is only stored."""
        self._store(self.stored.model_copy(update={"result": ModeData.of(result), "state": ModeData.of(state)}))

    def notice(self, text: str) -> None:
        self._store(self.stored.model_copy(update={"notices": [*self.stored.notices, text]}))
        self._recorder.announce(events.Notice(text=text))

    async def context(self) -> TurnContext:
        if self._context is None:
            settings = await in_thread(load_settings)
            self._context = TurnContext(
                session=self.session,
                turn=self.stored,
                workspace=await in_thread(partial(Workspace, self.stored, self.session, settings)),
                settings=settings,
                announce=self._recorder.announce,
                notice=self.notice,
                store=self._store_answer,
            )
        await self._recorder.caught_up()  # a seat that is asked again reads what the last round remembered
        return self._context

    async def _store_answer(self, answer: Answer) -> None:
        self._store(self.stored.with_answer(answer))
        await self._recorder.caught_up()

    def _keep(self, answer: Answer, memory: Memory | None, *, is_its_last: bool) -> None:
        """A seat that answers in several parts is announced once, after the last."""
        self._store(self.stored.with_answer(answer))
        if memory:
            self._recorder.store(partial(self.session.remember, answer.seat, memory))
        if answer.round != SEATS_ROUND:
            self._recorder.announce(events.AnswerStored(answer=answer))
        elif is_its_last:
            (whole,) = [each for each in self.stored.seat_answers if each.seat == answer.seat]
            self._recorder.announce(events.AnswerStored(answer=whole))
        self._recorder.store(partial(quotas.note, answer))

    def _store(self, turn: Turn) -> None:
        self.stored = turn
        self._recorder.store(self._save_newest)

    def _save_newest(self) -> None:
        """On the recorder's thread. When steps come faster than the disk takes them, one write serves several."""
        turn = self.stored
        if turn is not self._saved:
            self.session.save_turn(turn)
            self._saved = turn


async def _uncancelled(on_answer: OnAnswer, answer: Answer) -> None:
    with anyio.CancelScope(shield=True):
        await on_answer(answer)


def run_turn(owned: OwnedTurn, rounds: Rounds, listener: Listener, should_stop: ShouldStop = never) -> Turn:
    """Run the turn to its end, or until it is told to stop or somebody cancels it. Returns it as it was stored.

    `rounds` says how it ended, or fails it with a reason by raising `ResearchKitError`.
    """
    session, kind, turn, lock = owned
    recorder = Recorder(session, turn.turn, listener)
    for event in events.opening(session.id, kind, turn):
        recorder.announce(event)
    with contextlib.suppress(OSError):  # a full disk is reported when the turn is saved
        leftovers.mark(session.folder, turn.turn)

    running = RunningTurn(owned, recorder)
    status: Status = "cancelled"
    problem = None
    try:
        status, problem = anyio.run(_until_stopped, running, rounds, should_stop)
    except Exception as crash:
        status, problem = "failed", log.internal_error(crash, session.folder).problem
    finally:
        turn = running.stored.model_copy(update={"finished_at": now()}).ended(status, problem)
        recorder.store(partial(session.finish, turn))
        for before, after in zip(running.stored.seat_answers, turn.seat_answers, strict=True):
            if before.status == "running":
                recorder.announce(events.AnswerStored(answer=after))
        recorder.close()
        session.release(turn.turn, lock)
    return turn.model_copy(update={"notices": [*turn.notices, *recorder.notices]})


async def _until_stopped(turn: RunningTurn, rounds: Rounds, should_stop: ShouldStop) -> tuple[Status, Problem | None]:
    cancel_mark = turn.session.live(turn.stored.turn, "cancel")
    status: Status = "cancelled"
    problem = None

    async def watch() -> None:
        while not should_stop() and not os.path.exists(cancel_mark):
            turn.let_go_of_marked_seats()
            await anyio.sleep(POLL)
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        await _wait_for_earlier_turns(turn)
        try:
            status = await rounds(turn)
        except ResearchKitError as error:
            status, problem = "failed", error.problem
        tasks.cancel_scope.cancel()
    return status, problem


async def _wait_for_earlier_turns(turn: RunningTurn) -> None:
    def ahead() -> list[int]:
        return [number for number in turn.session.live_turns() if number < turn.stored.turn]

    if earlier := await in_thread(ahead):
        turn.notice(f"Queued behind turn {earlier[-1]} of this session.")
    while earlier:
        await anyio.sleep(POLL)
        earlier = await in_thread(ahead)
