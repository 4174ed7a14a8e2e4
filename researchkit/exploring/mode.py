"""`explore` as a mode: its plan, and its rounds of searching, checking and writing."""

import math
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import BaseModel

from researchkit.config import members
from researchkit.config.prompts import prompt
from researchkit.engine import replies, transcript
from researchkit.engine.plan import Call, Plan, require_idle
from researchkit.engine.seating import Seating, choose_seats, is_installed, require_same_members
from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.exploring import judges, pages, report
from researchkit.exploring.claims import FAILED, Claim, Findings, Result
from researchkit.exploring.dossier import Dossier
from researchkit.exploring.judges import Judges
from researchkit.exploring.writing import write_up
from researchkit.modes import verdicts
from researchkit.modes.chairs import CHAIR, ChairOptions
from researchkit.modes.mode import Mode
from researchkit.modes.options import Flag, SessionOptions
from researchkit.modes.subject import subject_of
from researchkit.process.threads import in_thread
from researchkit.sessions.model import Answer, Frozen, ModeData, Policy, Status, Turn
from researchkit.sessions.store import Session
from researchkit.text.markdown import listed
from researchkit.text.wording import counted, cut

MOST_PARTS = 3
_PLANNER = "planner"  # its seat, and its round
_GAPS = "gaps"
_MOST_GAPS = 12  # of each kind
_DEEPER = "Go deeper: settle what stayed unanswered, and find better sources for what did not hold."


class ExploreOptions(SessionOptions, ChairOptions):
    deep: Annotated[bool, Flag("Split it into up to three parts, and search once more for the gaps.")] = False


class Task(Frozen):
    chair: str | None = None
    deep: bool = False
    searches: int = 0  # calls, at most
    calls: int = 0  # of every kind, at most, if none fails


class Parts(BaseModel):
    parts: list[str]


class Explore(Mode[ExploreOptions, Result]):
    kind = "explore"
    options = ExploreOptions
    result = Result
    answers_are = "fallback"
    other_rounds: ClassVar = {"chairs": CHAIR, "judges": judges.ROUND, "planners": _PLANNER, "gap_answers": _GAPS}

    def plan(self, options: ExploreOptions) -> Plan:
        session = options.find_session(self.kind)
        subject = subject_of(options, session, question=options.question or (_DEEPER if session else None))
        header = session.header() if session else None
        previous = session.newest_turn() if session else None
        if session and header:
            require_idle(session, after_turn=header.turn_count)
            require_same_members(options.choice, header, subject.cwd, hint="Start a new one.")
        seating = Seating() if session else choose_seats(options.choice, subject.cwd)
        seats = len(header.active if header else seating.join)
        lenses = options.lenses_for(seats) or (previous.policy.lenses if previous else {})
        chair = options.chair or (previous.task.read(Task).chair if previous else None)
        named = [members.parse_one(chair)] if chair else []
        return Plan(
            kind=self.kind,
            subject=subject,
            seating=seating,
            policy=Policy(system=prompt("instructions/explore"), access="web", remember=False, lenses=lenses),
            prompt=_going_deeper(session, subject.question) if session else None,
            quorum=options.quorum,
            task=_task(str(named[0]) if named else None, seats, deep=options.deep),
            helpers=named,
            follows_turn=header.turn_count if header else None,
        )

    async def run(self, turn: RunningTurn) -> Status:
        task = turn.stored.task.read(Task)
        earlier = await in_thread(lambda: _newest_result(turn.session))
        dossier = Dossier(earlier, pages.Shelf(turn.session.material("pages")), turn.stored.turn)
        turn.report(Result())
        calls = [replace(call, takes_prose=True) for call in turn.calls_to_seats(Findings)]
        if task.deep:
            dossier.result.parts = await _parts(turn, task, calls)
        await _search(turn, dossier, _for_each_part(calls, dossier.result.parts), quorum=turn.stored.quorum)
        if not dossier.answers:
            return "failed"
        await write_up(turn, dossier, task.chair)
        turn.report(dossier.snapshot())
        if task.deep:
            await _close_the_gaps(turn, dossier, calls, task)
        return "done"

    def render(self, result: Result, turn: Turn) -> str:
        return report.render(result, turn)

    def readable(self, answer: Answer) -> Answer:
        return answer.model_copy(update={"text": report.in_prose(answer.text)})

    def appendix(self, result: Result) -> str:
        return report.evidence(result)

    def render_task(self, task: ModeData) -> str:
        planned = task.read(Task)
        chair = planned.chair or "The first member that answered"
        lines = [
            f"At most {counted(planned.calls, 'call')} in all, if none fails.",
            f"Searching takes {'up to ' if planned.deep else ''}{counted(planned.searches, 'call')}.",
            f"Judging takes one for each {judges.BATCH} claims that one member judges.",
            f"{chair} writes the report, in {'up to 2 calls. Planning takes 1' if planned.deep else '1 call'}.",
            f"researchkit itself fetches up to {pages.MOST_PAGES} pages.",
        ]
        return listed("Calls", lines) or ""


EXPLORE = Explore()


def _task(chair: str | None, seats: int, *, deep: bool) -> Task:
    judging = math.ceil(judges.MOST_JUDGED / judges.BATCH) + seats - 1
    if not deep:
        return Task(chair=chair, searches=seats, calls=seats + judging + 1)
    searches = seats * (MOST_PARTS + 1)
    return Task(chair=chair, deep=True, searches=searches, calls=1 + searches + 2 * (judging + 1))


def _newest_result(session: Session) -> Result:
    """Each holds the claims of the turns before it."""
    turns, _ = session.readable_turns()
    results = (turn.result.read(Result) for turn in reversed(turns))
    return next((result for result in results if result.sources is not None), Result())


def _going_deeper(session: Session, question: str) -> str:
    first = session.turn(1)
    asked = cut(transcript.spelt_out(first.question, first.attachments), transcript.MAX_SHARED)
    return _knowing(_newest_result(session), question, earlier=asked)


def _unsettled(result: Result) -> list[Claim]:
    """Those for which another quotation or another page might do."""
    claims = result.claims or []
    mended = {claim.replaces for claim in claims if claim.status == "supported"}
    return [claim for claim in claims if claim.status in (*FAILED, "unreadable") and claim.id not in mended]


def _knowing(result: Result, question: str, *, earlier: str | None = None, is_for_gaps: bool = False) -> str:
    return prompt(
        "explore-deeper",
        earlier=earlier,
        verdict=verdicts.for_a_prompt(result.verdict) if result.verdict else None,
        unanswered=result.unanswered[:_MOST_GAPS],
        failed=_unsettled(result)[-_MOST_GAPS:],
        question=question,
        is_for_gaps=is_for_gaps,
    )


async def _parts(turn: RunningTurn, task: Task, calls: list[Call]) -> list[str]:
    """None where the question stays whole."""
    installed = [call.member for call in calls if is_installed(call.member)]
    if not installed:
        return []
    call = Call(
        seat=_PLANNER,
        member=members.parse_one(task.chair) if task.chair else installed[0],
        round=_PLANNER,
        prompt=prompt("explore-plan", question=calls[0].prompt, most=MOST_PARTS),
        policy=Policy(access="nothing", remember=False),
        attachments=turn.stored.attachments,
        shape=Parts,
    )
    (answer,) = await turn.ask([call])
    if answer.status != "answered":
        turn.notice(f"Planning failed, so the question is researched whole. {answer.error or ''}".strip())
        return []
    parts = list(dict.fromkeys(filter(None, map(str.strip, replies.parse(Parts, answer.text).parts))))
    return parts[:MOST_PARTS] if len(parts) > 1 else []


def _for_each_part(calls: list[Call], parts: list[str]) -> list[Call]:
    split = [
        replace(call, part=number, prompt=prompt("explore-part", question=call.prompt, part=part, parts=parts))
        for number, part in enumerate(parts, 1)
        for call in calls
    ]
    return split or calls


async def _search(turn: RunningTurn, dossier: Dossier, calls: list[Call], *, quorum: int | None = None) -> None:
    """With the check of all that it brings. The result is stored after each step."""

    async def take(answer: Answer) -> None:
        dossier.take(answer)
        if dossier.answers:
            turn.report(dossier.snapshot())

    known = len(dossier.answers)
    await turn.ask(calls, quorum=quorum, on_answer=take)
    if len(dossier.answers) == known:
        return
    while urls := dossier.to_fetch():
        turn.notice(f"Opening {counted(len(urls), 'page')}.")
        await dossier.shelf.fetch(urls)
    passages = await in_thread(dossier.compare)
    turn.report(dossier.snapshot())
    await Judges(turn).judge(passages)
    turn.report(dossier.snapshot())


async def _close_the_gaps(turn: RunningTurn, dossier: Dossier, calls: list[Call], task: Task) -> None:
    """If this comes to nothing, the first report stands."""
    if not dossier.result.unanswered and not _unsettled(dossier.snapshot()):
        turn.notice("No gap was left, so there is no second search.")
        return
    text = _knowing(dossier.snapshot(), calls[0].prompt, is_for_gaps=True)
    answered = [answer.seat for answer in dossier.answers]
    await _search(turn, dossier, [replace(call, round=_GAPS, prompt=text) for call in calls if call.seat in answered])
    if len(dossier.answers) == len(answered):
        turn.notice("Nobody answered in the second search, so the first report stands.")
        return
    try:
        await write_up(turn, dossier, task.chair)
    except ResearchKitError as error:
        turn.notice(f"The verdict is from before the second search. {error}")
    turn.report(dossier.snapshot())
