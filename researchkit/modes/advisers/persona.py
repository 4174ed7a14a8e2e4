"""`persona`: an adviser with a point of view, and a memory of this project."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from researchkit.config.paths import project_dir
from researchkit.config.prompts import prompt
from researchkit.config.settings import load_settings
from researchkit.config.vendors import vendors
from researchkit.engine import models
from researchkit.engine.plan import Plan
from researchkit.engine.seating import Seating
from researchkit.harnesses.contract import READ_TOOLS
from researchkit.modes.advisers import persona_files
from researchkit.modes.advisers.base import ANOTHER_MODEL, Advice, AdviserMode, named_adviser
from researchkit.modes.advisers.persona_files import Persona
from researchkit.modes.advisers.persona_grants import Grant, grant, tree_of
from researchkit.modes.options import AdviserOptions, ChangeOptions, Flag, FolderOptions
from researchkit.modes.subject import subject_of
from researchkit.sessions import search
from researchkit.sessions.model import Frozen, Policy, Turn, Usage
from researchkit.sessions.store import Session


class PersonaOptions(AdviserOptions, FolderOptions, ChangeOptions):
    name: str
    fresh: Annotated[bool, Flag("Neither recall earlier consultations nor add to them.")] = False


class PersonaTask(Frozen):
    persona: str
    fresh: bool


class PersonaResult(Advice):
    persona: str | None = None


class PersonaMode(AdviserMode[PersonaOptions, PersonaResult]):
    kind = "persona"
    options = PersonaOptions
    result = PersonaResult
    answers_are = "output"
    way_on = f"{ANOTHER_MODEL}, or change the caps in its file"

    def plan(self, options: PersonaOptions) -> Plan:
        project = project_dir(options.cwd)
        persona, notices = _recast(persona_files.find(options.name, project), options)
        granted = grant(persona, tree_of(project))
        if not granted.tools and not options.by_model:
            options.refuse("a persona that reads no folder", "add_dirs")

        topic = _topic(options.name, project, fresh=options.fresh)
        session = None if options.fresh else next(search.on_topics(topic), None)
        seats = session.header().active if session else []
        is_seated = [seat.member for seat in seats] == [persona.member]
        return Plan(
            kind=self.kind,
            subject=replace(subject_of(options, session), cwd=granted.cwd),
            seating=Seating() if is_seated else Seating(join=[persona.member], drop=[seat.seat for seat in seats]),
            policy=_policy(persona, granted, project, remember=not options.fresh),
            task=PersonaTask(persona=options.name, fresh=options.fresh),
            topic=topic,
            one_per_topic=not options.fresh,
            notices=[*notices, *map(str, granted.refusals)],
        )

    def policy_for_questions(self, own: Policy, usual: Policy) -> Policy:
        """It keeps its voice, and the limits of what it may read."""
        return own.model_copy(update={"remember": True, "adviser": False})

    def before_advice(self, turn: Turn) -> PersonaResult:
        return PersonaResult(persona=turn.task.read(PersonaTask).persona)


PERSONA = PersonaMode()


def _recast(persona: Persona, options: PersonaOptions) -> tuple[Persona, list[str]]:
    """Played by the member that the flags name, and notices."""
    named = named_adviser(options)
    choose = models.flagship if options.max else models.without_router
    member, notices = choose(named or persona.member, load_settings())
    if named is None and persona.origin == "project" and member.harness not in vendors():
        notices.append(f"{persona.name} is played by the API member {member}, which may bill your key.")
    return persona._replace(member=member), notices


def _policy(persona: Persona, granted: Grant, project: Path, *, remember: bool) -> Policy:
    fields = persona.fields
    replaces = fields.prompt_mode == "replace"
    return Policy(
        system=prompt("instructions/persona", body=persona.body, replaces=replaces, turns=fields.max_turns),
        replace_system=replaces,
        access="project" if granted.tools else "nothing",
        tools=granted.tools,
        history=len(granted.tools) == len(READ_TOOLS),  # `show` would give back what a missing tool withholds
        extra_dirs=[str(folder) for folder in granted.extra_dirs],
        root=str(project),
        max_turns=fields.max_turns,
        budget_usd=fields.max_budget_usd,
        remember=remember,
        adviser=True,
    )


def _topic(name: str, project: Path, *, fresh: bool) -> str:
    topic = f"{name} in {project}"
    return f"{topic} (fresh)" if fresh else topic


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


def timeline_of(name: str, project: Path) -> Timeline:
    sessions = search.on_topics(_topic(name, project, fresh=False), _topic(name, project, fresh=True))
    consultations = [_consultation(session, turn) for session in sessions for turn in session.turns()]
    if not consultations:
        persona_files.find(name, project)  # a misspelt name is an error
    consultations.sort(key=lambda consultation: consultation.at)
    total = Usage.total(consultation.usage for consultation in consultations)
    return Timeline(persona=name, consultations=consultations, usage=total)


def _consultation(session: Session, turn: Turn) -> Consultation:
    (answer,) = turn.seat_answers
    return Consultation(
        session_id=session.id,
        turn=turn.turn,
        at=turn.started_at,
        question=turn.question,
        status=answer.status,
        fresh=turn.task.read(PersonaTask).fresh,
        model=answer.model,
        text=answer.text,
        usage=answer.usage,
    )
