"""`council` and `explore`: members answer apart, and a chair who does not know who said what gives one verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from researchkit.config import members
from researchkit.config.paths import project_dir, sessions_dir
from researchkit.config.prompts import paragraphs, prompt, tagged
from researchkit.config.vendors import data
from researchkit.engine import shapes, transcript
from researchkit.engine.jobs import Job
from researchkit.engine.question import Question
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError, suggest
from researchkit.modes import conversation, earlier_verdicts, sources, verdicts
from researchkit.modes.drafting import CommonOptions, draft, project_of, require_same_members, seat_chosen
from researchkit.modes.mode import ALWAYS, PROJECT, SEVERAL_MEMBERS, Mode, refuse
from researchkit.modes.sources import Source
from researchkit.modes.verdicts import CountedVerdict, Verdict
from researchkit.process.threads import in_thread
from researchkit.sessions.model import Answer, Policy, Problem, Stored, Turn
from researchkit.sessions.store import Session


@dataclass(frozen=True)
class Options:
    chair: str | None = None
    lenses: bool | str | Sequence[str] = False  # every lens in order, or those named


class Result(Stored):
    verdict: CountedVerdict | None = None
    chairs: list[Answer] = Field(default_factory=list)  # each that was tried


class WebResult(Result):
    sources: list[Source] | None = None


def _council_job(common: CommonOptions, options: Options) -> Job:
    if common.session is not None and not common.question:
        return _verdict_on_conversation(common, options)
    job = draft("council", common, Policy(system=prompt("adviser"), remember=False))
    if job.session:
        return _follow_up(job, job.session, common, options)
    return _convene(job, common, options)


def _follow_up(job: Job, session: Session, common: CommonOptions, options: Options) -> Job:
    """The chair and the lenses stay as they were, unless others are named."""
    header = session.header()
    previous = session.turn(header.turn_count)
    if header.active:
        require_same_members(job, common, "Start a new council.")
    elif common.choice.names_members or common.flagship:
        seat_chosen(job, common)
    else:  # it judged a conversation, whose members now take their seats
        job.join = [members.parse_one(answer.member) for answer in previous.answered]
    _name_chair(job, options.chair or previous.options.get("chair"))
    job.policy.lenses = _lenses(options.lenses, seats=len(header.active) + len(job.join)) or previous.policy.lenses
    job.policy.prompt = earlier_verdicts.in_council(session, job.question)
    return job


def _verdict_on_conversation(common: CommonOptions, options: Options) -> Job:
    used = ("question", "session", "cwd", "timeout", "by_model", "add_dirs")
    unused = {name: value for name, value in common._asdict().items() if name not in used}
    added = not common.by_model and common.add_dirs
    refuse("a verdict on a conversation", lenses=options.lenses, add_dirs=added, **unused)
    reference = common.session or ""
    here = project_dir(common.cwd)
    if reference.lower() != "last" and Session.find(reference, None, here).header().kind == COUNCIL.kind:
        raise ResearchKitError("A follow-up on a council needs a question.", "Put it before --session, in quotes.")
    session = Session.find(reference, conversation.SESSION.kind, here)
    job = verdict_job(session, options.chair, common.timeout, cwd=common.cwd)
    job.notices += session.how_found
    return job


def _explore_job(common: CommonOptions, options: Options) -> Job:
    system = paragraphs(prompt("adviser"), prompt("web"))
    job = draft("explore", common, Policy(system=system, access="web", remember=False))
    return _convene(job, common, options)


def _convene(job: Job, common: CommonOptions, options: Options) -> Job:
    _name_chair(job, options.chair)
    seat_chosen(job, common)
    job.policy.lenses = _lenses(options.lenses, seats=len(job.join))
    return job


def _lenses(wanted: bool | str | Sequence[str], *, seats: int) -> dict[str, str]:
    """In the order of the seats. Where fewer are named, the other seats have none."""
    known: dict[str, str] = data("lenses")
    if not wanted:
        return {}
    if isinstance(wanted, int):
        if seats > len(known):
            raise ResearchKitError(f"There are {len(known)} lenses.", "Ask fewer members, or drop --lenses.")
        return known
    names = [name.lower() for name in members.split([wanted] if isinstance(wanted, str) else wanted)]
    if unknown := [name for name in names if name not in known]:
        raise ResearchKitError(f"There is no lens {unknown[0]!r}.", suggest(unknown[0], known))
    if len(set(names)) != len(names) or len(names) > seats:
        raise ResearchKitError(
            "Each lens needs a member of its own.", "Name each once, and no more than there are members."
        )
    return {name: known[name] for name in names}


def verdict_job(session: Session, chair: str | None, timeout: float | None, cwd: str | Path | None = None) -> Job:
    """A council on the answers of a conversation's last turn, which are not asked for again."""
    last = session.turn(session.turn_number(None))
    if last.status == "running":
        raise ResearchKitError(
            "The last turn is still running.", f"Wait for it: researchkit sessions wait {session.id}"
        )
    if last.imported or not last.answered:
        raise ResearchKitError("The last turn has no answer to judge.", "Ask a question first.")
    earlier = [turn.question for turn in map(session.turn, range(max(last.turn - 5, 1), last.turn))]
    folder = cwd or project_of(session)
    common = CommonOptions(question=last.question, cwd=folder, timeout=timeout, add_dirs=last.policy.extra_dirs)
    job = draft("council", common, Policy(remember=False))
    job.policy.prompt = paragraphs(*(tagged("earlier_question", text) for text in earlier), last.question)
    job.attachments = last.attachments
    job.given = last.answered
    offered = {item.file for item in last.attachments}
    job.files = {path.name: path.open("rb") for path in session.attachments() if path.name in offered}
    _name_chair(job, chair)
    job.options["conversation"] = session.id
    return job


def _name_chair(job: Job, spec: str | None) -> None:
    job.options = {"chair": None}
    if spec:
        chair = members.parse_one(spec)
        job.options["chair"] = str(chair)
        job.others = [chair]


async def _council_rounds(run: Run) -> None:
    run.report(Result())
    await run.ask_seats()
    result = Result()
    await _judge(run, result)
    if result.verdict and (judged := run.turn.options.get("conversation")):
        await in_thread(partial(earlier_verdicts.leave_for, Session(sessions_dir() / judged), result.verdict))


async def _explore_rounds(run: Run) -> None:
    run.report(WebResult())
    await run.ask_seats()
    await _judge(run, WebResult(sources=sources.sources(run.turn.answered)))


async def _judge(run: Run, result: Result) -> None:
    """The chair that was named, and then each member that answered, until one gives a verdict."""
    run.report(result)
    answered = run.turn.answered
    if not answered:
        return
    lettered = transcript.shuffled(answered)
    question = _question_for_chair(run.turn, lettered)
    candidates = [run.turn.options.get("chair"), *(answer.member for answer in answered)]
    failure: Problem | None = None
    for spec in dict.fromkeys(filter(None, candidates)):
        if failure:
            run.notice(f"{result.chairs[-1].member} failed as chair, so {spec} chairs. {failure.message}")
        (reply,) = await run.ask("chair", {"chair": members.parse_one(spec)}, question)
        result.chairs.append(reply)
        failure = reply.error
        if failure is None:
            result.verdict = verdicts.counted(shapes.parse(Verdict, reply.text), lettered, chair=spec)
        run.report(result)
        if result.verdict:
            return
    assert failure
    raise ResearchKitError(f"No chair could give a verdict. {failure.message}", failure.hint, kind=failure.kind)


def _question_for_chair(turn: Turn, lettered: dict[str, Answer]) -> Question:
    reads = turn.policy.access == "project"
    asked = transcript.cut(Question.of(turn).spelt_out(), transcript.MAX_TRANSCRIPT // 2)
    text = prompt(
        "chair",
        checking=prompt("chair-reads" if reads else "chair-blind"),
        question=tagged("question", asked),
        answers=transcript.unnamed(lettered),
    )
    policy = Policy(
        access="project" if reads else "nothing",
        extra_dirs=turn.policy.extra_dirs,
        remember=False,
        timeout=turn.policy.timeout,
    )
    return Question(text, policy, shape=Verdict)


def _calls(turn: Turn) -> list[Answer]:
    """A verdict on a conversation instructs no member: it only borrows their answers."""
    members_asked = turn.answers if turn.policy.system else []
    return [*members_asked, *Result.model_validate(turn.result).chairs]


def _render(result: Result, turn: Turn) -> str:
    return verdicts.render(result.verdict, turn.answered, result.chairs[-1]) if result.verdict else ""


def _render_with_sources(result: WebResult, turn: Turn) -> str:
    return paragraphs(_render(result, turn), None if result.sources is None else sources.render(result.sources))


def _render_plan(options: Mapping[str, Any]) -> str:
    chair = options["chair"] or "The first member that answered"
    return f"### Chair\n\n- {chair}: gets the question, the attachments and every answer."


COUNCIL = Mode(
    kind="council",
    takes=(*ALWAYS, *SEVERAL_MEMBERS, *PROJECT, "session"),
    options=Options,
    job=_council_job,
    rounds=_council_rounds,
    result=Result,
    render=_render,
    calls=_calls,
    render_plan=_render_plan,
    answers_stand_in=True,
)
EXPLORE = Mode(
    kind="explore",
    takes=(*ALWAYS, *SEVERAL_MEMBERS),
    options=Options,
    job=_explore_job,
    rounds=_explore_rounds,
    result=WebResult,
    render=_render_with_sources,
    calls=_calls,
    render_plan=_render_plan,
    answers_stand_in=True,
)
