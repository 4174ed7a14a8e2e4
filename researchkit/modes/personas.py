"""`persona`: an adviser with a point of view, and a memory of this project."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from researchkit.config.paths import project_dir
from researchkit.config.prompts import paragraphs, prompt
from researchkit.config.settings import load_settings
from researchkit.config.vendors import vendors
from researchkit.engine import preflight
from researchkit.engine.jobs import Job
from researchkit.engine.run import Run
from researchkit.harnesses.contract import READ_TOOLS
from researchkit.modes import persona_files
from researchkit.modes.adviser import Advice, consult, named_adviser
from researchkit.modes.drafting import CommonOptions, draft
from researchkit.modes.mode import ALWAYS, ONE_ADVISER, PROJECT, Mode
from researchkit.modes.persona_files import Persona
from researchkit.modes.persona_grants import Grant, grant, tree_of
from researchkit.sessions.model import Policy, Turn, Usage
from researchkit.sessions.store import Session


@dataclass(frozen=True)
class Options:
    name: str
    fresh: bool = False


class Result(Advice):
    persona: str | None = None


def _job(common: CommonOptions, options: Options) -> Job:
    project = project_dir(common.cwd)
    persona = persona_files.find(options.name, project)
    persona, notices = _recast(persona, common)
    granted = grant(persona, tree_of(project))
    topic = _topic(options.name, project, fresh=options.fresh)
    if not options.fresh and (earlier := next(Session.on_topics(topic), None)):
        common = common._replace(session=earlier.id)

    job = draft("persona", common, _policy(persona, granted, project, remember=not options.fresh))
    job.cwd = granted.cwd
    job.options = {"persona": options.name, "fresh": options.fresh}
    job.topic = topic
    job.one_per_topic = not options.fresh
    job.notices += [*notices, *map(str, granted.refusals)]
    seats = job.header().active
    if [seat.member for seat in seats] != [persona.member]:
        job.drop = [seat.seat for seat in seats]
        job.join = [persona.member]
    return job


def _recast(persona: Persona, common: CommonOptions) -> tuple[Persona, list[str]]:
    """Played by the member that the flags name, and notices."""
    named = named_adviser("persona", common)
    member = named or persona.member
    choose = preflight.flagship if common.flagship else preflight.without_router
    member, notices = choose(member, load_settings())
    if named is None and persona.origin == "project" and member.harness not in vendors():
        notices.append(f"{persona.name} is played by the API member {member}, which may bill your key.")
    return persona._replace(member=member), notices


def _policy(persona: Persona, granted: Grant, project: Path, *, remember: bool) -> Policy:
    fields = persona.fields
    policy = Policy(
        system=persona.body,
        replace_system=fields.prompt_mode == "replace",
        access="nothing",
        tools=granted.tools,
        history=len(granted.tools) == len(READ_TOOLS),  # `show` would give back what a missing tool withholds
        root=str(project),
        max_turns=fields.max_turns,
        budget_usd=fields.max_budget_usd,
        remember=remember,
        adviser=True,
    )
    if not policy.replace_system:
        policy.system = paragraphs(persona.body, prompt("persona", turns=fields.max_turns))
    if granted.tools:
        policy.access = "project"
        policy.extra_dirs = [str(folder) for folder in granted.extra_dirs]
    return policy


def _topic(name: str, project: Path, *, fresh: bool) -> str:
    topic = f"{name} in {project}"
    return f"{topic} (fresh)" if fresh else topic


async def _rounds(run: Run) -> None:
    result = Result(persona=run.turn.options["persona"])
    await consult(run, result, None, "pick another model with --harnesses SPEC, or change the caps in its file")


PERSONA = Mode(
    kind="persona",
    takes=(*ALWAYS, *ONE_ADVISER, *PROJECT),
    options=Options,
    job=_job,
    rounds=_rounds,
    result=Result,
    answers_are_output=True,
)


class Consultation(BaseModel):
    session_id: str
    turn: int
    at: str
    question: str
    status: str
    fresh: bool
    model: str | None
    text: str
    usage: Usage


class Timeline(BaseModel):
    persona: str
    consultations: list[Consultation]  # oldest first
    usage: Usage


def timeline(name: str, project: Path) -> Timeline:
    sessions = Session.on_topics(_topic(name, project, fresh=False), _topic(name, project, fresh=True))
    consultations = [_consultation(session, turn) for session in sessions for turn in session.turns()]
    if not consultations:
        persona_files.find(name, project)  # a misspelt name is an error
    consultations.sort(key=lambda consultation: consultation.at)
    total = Usage.total(consultation.usage for consultation in consultations)
    return Timeline(persona=name, consultations=consultations, usage=total)


def _consultation(session: Session, turn: Turn) -> Consultation:
    answer = turn.answers[0]
    return Consultation(
        session_id=session.id,
        turn=turn.turn,
        at=turn.started_at,
        question=turn.question,
        status=answer.status,
        fresh=turn.options["fresh"],
        model=answer.model,
        text=answer.text,
        usage=answer.usage,
    )
