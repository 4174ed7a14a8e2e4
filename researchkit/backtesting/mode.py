"""`backtest` as a mode: its plan, and its way through the cases, one at a time."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from researchkit.backtesting import cases, report, scores
from researchkit.backtesting.cases import Case, Miner
from researchkit.backtesting.replay import Record, Replay
from researchkit.backtesting.scores import Result
from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.paths import project_dir
from researchkit.engine.plan import Plan, require_idle
from researchkit.engine.seating import Seating, choose_seats, require_same_members
from researchkit.engine.turn import LASTING, RunningTurn
from researchkit.errors import Kind, ResearchKitError
from researchkit.modes.mode import Mode
from researchkit.modes.options import Flag, PanelOptions, SessionOptions, Texts
from researchkit.modes.subject import project_of, subject_of
from researchkit.process.threads import in_thread
from researchkit.project.diff.span import of_commits
from researchkit.project.git import Git, repository_of
from researchkit.reviewing.options import DEFAULT_JOBS
from researchkit.reviewing.parts import MAX_PART
from researchkit.sessions import ages, search
from researchkit.sessions.model import Answer, Frozen, ModeData, Policy, Seat, Status, Turn
from researchkit.sessions.store import Session
from researchkit.text.markdown import listed
from researchkit.text.wording import counted, paragraphs

DEFAULT_CASES = 10
MOST_CASES = 200
MOST_MEMBERS = 8  # every panel of them is scored
_CASES_PER_QUIET_COMMIT = 4


class BacktestOptions(SessionOptions, PanelOptions):
    case: Annotated[Texts, Flag("Replay this commit, which that one fixed; repeatable.", "BUG:FIX")] = ()
    limit: Annotated[int | None, Field(ge=1, le=MOST_CASES), Flag("How many cases to find; by default 10.", "N")] = None
    since: Annotated[str | None, Flag("Only fixes from then on: such as 26w or 2026-01-31.", "AGE")] = None
    judge: Annotated[str | None, Flag("Who compares findings with fixes; by default the first member.", "SPEC")] = None
    fresh: Annotated[bool, Flag("Ask again what an earlier backtest has asked.")] = False

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        """Every member is measured to its end, on the commit alone."""
        return {name: flag for name, flag in super().flags().items() if name not in ("quorum", "context_files")}


class Task(Frozen):
    cases: list[Case]  # and after them the commits that nobody had to fix
    chosen_by: list[str]  # the flags
    members: list[str]
    judge: str | None
    review_calls: int  # that are still to be made
    judge_calls: int


class Backtest(Mode[BacktestOptions, Result]):
    kind = "backtest"
    options = BacktestOptions
    result = Result
    has_whole_results = True

    def plan(self, options: BacktestOptions) -> Plan:
        options.refuse("backtest", "question", "quorum", "context_files")
        if options.case:
            options.refuse("--case", "limit", "since")
        session = options.find_session(self.kind)
        git = repository_of(project_of(session) if session and not options.cwd else project_dir(options.cwd))
        topic = None
        if session:
            options.refuse("--session", "fresh")
            require_same_members(options.choice, session.header(), git.folder, hint="Leave out --session.")
            seating = Seating()
        else:
            seating = choose_seats(options.choice, git.folder)
            if len(seating.join) > MOST_MEMBERS:
                raise ResearchKitError(f"That is {len(seating.join)} members.", f"Measure at most {MOST_MEMBERS}.")
            topic = f"backtest of {', '.join(sorted(map(str, seating.join)))} in {git.folder}"
            session = None if options.fresh else next(search.on_topics(topic), None)

        turn_count = session.header().turn_count if session else 0
        if session:
            require_idle(session, after_turn=turn_count)
            seating = replace(seating, join=())
        seats = seating.applied_to(session.header().seats if session else [])
        task, notices = _task(options, git, session, seats)
        fixed = sum(case.fixed_by is not None for case in task.cases)
        at_the_top = options.model_copy(update={"cwd": git.folder})
        return Plan(
            kind=self.kind,
            subject=subject_of(at_the_top, session, question=f"Backtest of {counted(fixed, 'case')}."),
            seating=replace(seating, only=()),
            policy=Policy(),
            task=task,
            helpers=[*(seat.member for seat in seats), *map(members.parse_one, filter(None, [task.judge]))],
            topic=topic,
            follows_turn=turn_count,
            notices=notices,
        )

    async def run(self, turn: RunningTurn) -> Status:
        task = turn.stored.task.read(Task)
        run = _Run(turn, task, earlier=await in_thread(partial(_answers_of, turn.session, but=turn.stored.turn)))
        backtest = await run.report()
        for number, case in enumerate(task.cases, 1):
            if await run.replay(case, f"{number} of {len(task.cases)}"):
                backtest = await run.report()
        if all(case.status != "unfinished" for case in backtest.cases):
            return "done"
        hint = f"Go on with: researchkit backtest --session {turn.session.id}"
        raise ResearchKitError("Some cases were not finished.", hint, kind=Kind.INCOMPLETE)

    def render(self, result: Result, turn: Turn) -> str:
        return report.render(result.backtest) if result.backtest else ""

    def render_task(self, task: ModeData) -> str:
        planned = task.read(Task)
        calls = [
            f"{counted(planned.review_calls + planned.judge_calls, 'call')} in all, which spend your quota.",
            f"{planned.review_calls:,} to review, by {', '.join(planned.members)}.",
            f"{planned.judge_calls:,} to judge, by {planned.judge or 'the first member that can'}.",
        ]
        return paragraphs(
            listed("Cases", (report.case_line(case) for case in planned.cases if case.fixed_by)),
            listed(report.QUIET, (report.case_line(c) for c in planned.cases if not c.fixed_by)),
            listed("Calls", calls),
        )


BACKTEST = Backtest()


def _answers_of(session: Session | None, *, but: int | None = None) -> list[Answer]:
    turns, _ = session.readable_turns() if session else ([], [])
    return [answer for turn in turns if turn.turn != but for answer in turn.answers]


def _named(git: Git, pairs: Iterable[str]) -> list[Case]:
    """Each once, however it is spelled."""
    by_commits: dict[tuple[str, str | None], Case] = {}
    for pair in pairs:
        case = cases.named(git, pair)
        by_commits[case.commit, case.fixed_by] = case
    return list(by_commits.values())


def _task(options: BacktestOptions, git: Git, session: Session | None, seats: list[Seat]) -> tuple[Task, list[str]]:
    chosen_by = [f"{name} {value}" for name in ("case", "limit", "since") if (value := getattr(options, name))]
    previous = session.newest_turn() if session else None
    before = previous.task.read(Task) if previous else None
    notices: list[str] = []
    if previous and before and _goes_on(options, previous, is_the_same_choice=chosen_by == before.chosen_by):
        chosen, chosen_by = before.cases, before.chosen_by
    elif options.case:
        chosen = _named(git, options.case)
    else:
        chosen, notices = _found(git, options.limit or DEFAULT_CASES, options.since)

    answers = _answers_of(session)
    review_calls = judge_calls = 0
    for case in chosen:
        record = Record(case, answers)
        waiting = record.seats_to_ask(seats)
        review_calls += len(waiting) * _parts_of(git, case.commit) if waiting else 0
        judge_calls += bool(case.fixed_by and (waiting or record.to_judge(seats) is not None))
    if session and any(Record(case, answers).reviewed(seat.seat) for case in chosen for seat in seats):
        notices.append(f"What {session.id} has already asked is used again. --fresh asks anew.")
    judge = str(members.parse_one(options.judge)) if options.judge else None
    judge = judge or (before.judge if before and options.session else None)
    names = [str(seat.member) for seat in seats]
    task = Task(
        cases=chosen,
        chosen_by=chosen_by,
        members=names,
        judge=judge,
        review_calls=review_calls,
        judge_calls=judge_calls,
    )
    return task, notices


def _goes_on(options: BacktestOptions, previous: Turn, *, is_the_same_choice: bool) -> bool:
    """With the cases that it had, though the history may have grown since."""
    if options.session and not (options.case or options.limit or options.since):
        return True
    backtest = previous.result.read(Result).backtest
    return is_the_same_choice and not options.case and not (backtest and backtest.is_complete)


def _found(git: Git, limit: int, since: str | None) -> tuple[list[Case], list[str]]:
    start = datetime.fromisoformat(ages.start_of(since)).timestamp() if since else 0
    miner = Miner(git, since=start) if git.commit("HEAD") else None
    found = miner.cases(limit) if miner else []
    if miner is None or not found:
        hint = "Run `git fetch --unshallow`." if git.is_shallow() else "Name one with --case BUG:FIX."
        raise ResearchKitError(f"No commit with a later fix was found{f' since {since}' if since else ''}.", hint)
    notices = []
    if len(found) < limit:
        where = f"in {cases.SECONDS} s of looking" if miner.ran_out_of_time else "in this history"
        notices.append(f"Found only {counted(len(found), 'case')} {where}.")
    quiet = miner.quiet(found, math.ceil(len(found) / _CASES_PER_QUIET_COMMIT))
    if not quiet:
        notices.append("No commit was found whose code all still stands, so the noise is not measured.")
    return [*found, *quiet], notices


def _parts_of(git: Git, commit: str) -> int:
    """An estimate, since to know takes a reading of the whole history."""
    span = of_commits(git, commit)
    patch = git.run("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--unified=25", *span.arguments, "--")
    return max(math.ceil(len(patch) / MAX_PART), 1)


class _Run:
    def __init__(self, turn: RunningTurn, task: Task, earlier: list[Answer]) -> None:
        self._turn = turn
        self._task = task
        self._earlier = earlier
        self._seats = turn.session.header().active
        named = [members.parse_one(task.judge)] if task.judge else []
        self._judges = named or list(dict.fromkeys(seat.member for seat in self._seats))
        self._skipped: dict[str, str] = {}
        self._out: set[str] = set()  # the members that another call would not help

    @property
    def _answers(self) -> list[Answer]:
        return [*self._earlier, *self._turn.stored.answers]

    async def report(self) -> scores.Backtest:
        backtest = await in_thread(partial(scores.tally, self._task.cases, self._seats, self._answers, self._skipped))
        self._turn.report(Result(backtest=backtest))
        return backtest

    def _able(self, candidates: list[Member]) -> list[Member]:
        return [member for member in candidates if str(member) not in self._out]

    async def replay(self, case: Case, place: str) -> bool:
        """Whether anybody was asked."""
        record = Record(case, self._answers)
        waiting = [seat for seat in record.seats_to_ask(self._seats) if self._able([seat.member])]
        can_judge = bool(self._able(self._judges))
        if not waiting and not (can_judge and record.to_judge(self._seats) is not None):
            return False
        self._turn.notice(f"{place}: {case.commit[:12]} {case.subject}")
        try:
            replay = await in_thread(partial(Replay, Path(self._turn.stored.cwd), case))
            calls = [
                call for seat in waiting for call in replay.calls(seat, record.parts_missing(seat.seat, replay.parts))
            ]
            if calls:
                self._note_failures(await self._turn.ask(calls, limit=DEFAULT_JOBS))
            await self._judge(case, replay)
        except ResearchKitError as error:
            self._skipped[case.commit] = str(error)
        return True

    async def _judge(self, case: Case, replay: Replay) -> None:
        record = Record(case, self._answers)
        findings = record.to_judge(self._seats)
        for part, judge in enumerate(self._able(self._judges) if findings is not None else (), 1):
            call = await in_thread(
                partial(replay.call_to_judge, judge, findings or [], part=part, is_fair=bool(record.is_fair))
            )
            (answer,) = await self._turn.ask([call])
            if answer.status == "answered":
                return
            self._note_failures([answer])

    def _note_failures(self, answers: list[Answer]) -> None:
        for answer in answers:
            if answer.error and answer.member not in self._out:
                self._turn.notice(f"{answer.seat} failed: {answer.error}")
            if answer.error and answer.error.kind in LASTING:
                self._out.add(answer.member)
