"""What a job would send, and to whom. Nothing is started or stored."""

from typing import Any

from pydantic import BaseModel

from researchkit.config.members import Member
from researchkit.config.settings import load_settings
from researchkit.engine import briefing
from researchkit.engine.confinement import require_layers
from researchkit.engine.installed import host_for, program_of
from researchkit.engine.jobs import Job
from researchkit.engine.question import Question
from researchkit.engine.workspace import Workspace
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import Access, CannotLaunch
from researchkit.project.tree import Tree
from researchkit.sessions.model import Answer, Memory, Problem, Turn


class PlannedAttachment(BaseModel):
    name: str
    characters: int
    bytes: int | None  # of one that is offered as a file


class PlannedMember(BaseModel):
    seat: str
    member: str
    harness: str
    model: str | None
    effort: str | None
    program: str | None
    resumes: str | None  # the vendor's session
    prompt: str
    notes: list[str]
    error: Problem | None


class Preview(BaseModel):
    """Its fields are those of `--dry-run --json`."""

    dry_run: bool = True
    session_id: str | None
    kind: str
    turn: int
    question: str
    cwd: str
    access: Access
    added_dirs: list[str]
    timeout: float
    system: str
    attachments: list[PlannedAttachment]
    members: list[PlannedMember]
    options: dict[str, Any]
    notices: list[str]


def preview(job: Job) -> Preview:
    header = job.header()
    turn = job.turn(header)
    workspace = Workspace(turn, job.session, load_settings())
    seated = {seat.seat: seat.member for seat in header.seats}
    asked = [answer for answer in turn.answers if answer.status == "running"]
    members = [_planned_member(job, turn, answer, seated[answer.seat], workspace.tree) for answer in asked]
    warnings = [f"{each.seat} would fail: {each.error.message} {each.error.hint}" for each in members if each.error]
    return Preview(
        session_id=job.session.id if job.session else None,
        kind=job.kind,
        turn=turn.turn,
        question=turn.question,
        cwd=turn.cwd,
        access=turn.policy.access,
        added_dirs=turn.policy.extra_dirs,
        timeout=turn.policy.timeout,
        system=briefing.system_prompt(turn.policy, workspace),
        attachments=[
            PlannedAttachment(name=item.name, characters=len(item.text), bytes=item.size) for item in turn.attachments
        ],
        members=members,
        options=turn.options,
        notices=[*turn.notices, *warnings],
    )


def _planned_member(job: Job, turn: Turn, placeholder: Answer, member: Member, tree: Tree) -> PlannedMember:
    memory = job.session.memory(placeholder.seat) if job.session else Memory()
    briefed = briefing.brief(
        Question.of(turn),
        session=job.session,
        turn_number=turn.turn,
        placeholder=placeholder,
        memory=memory,
        tree=tree,
        limit=briefing.prompt_limit(member.harness),
    )
    failure = briefing.too_long(member.harness, briefed.prompt)
    settings = load_settings()
    try:
        harness = harness_named(member.harness)
        if harness.helper_module:
            harness.own_version()  # its library may be missing
        member = harness.with_defaults(member, host_for(member.harness, settings))
        require_layers(settings)
    except CannotLaunch as error:
        failure = error.failure
    if memory.model:
        member = member._replace(model=memory.model, effort=memory.effort)
    program = program_of(member.harness)
    return PlannedMember(
        seat=placeholder.seat,
        member=placeholder.member,
        harness=member.harness,
        model=member.model,
        effort=member.effort,
        program=str(program) if program else None,
        resumes=memory.vendor_id,
        prompt=briefed.prompt,
        notes=briefed.notes,
        error=Problem.from_failure(failure) if failure else None,
    )
