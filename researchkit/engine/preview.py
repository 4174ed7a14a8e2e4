"""What a plan would send, and to whom. Nothing is started or stored."""

from pydantic import BaseModel

from researchkit.config.settings import load_settings
from researchkit.engine.confinement import require_layers
from researchkit.engine.installed import host_for, program_of
from researchkit.engine.plan import Call, Plan, calls_to_seats
from researchkit.engine.prompt import brief, prompt_limit, system_prompt, too_long
from researchkit.engine.workspace import Workspace
from researchkit.errors import Problem, ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import Access
from researchkit.sessions.model import Memory, ModeData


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
    options: ModeData  # the mode's task
    notices: list[str]


def preview(plan: Plan) -> Preview:
    session = plan.subject.session
    header, turn = plan.next_turn()
    workspace = Workspace(turn, session, load_settings())
    members = [_planned_member(call, workspace) for call in calls_to_seats(header, turn)]
    warnings = [f"{each.seat} would fail: {each.error}" for each in members if each.error]
    return Preview(
        session_id=session.id if session else None,
        kind=plan.kind,
        turn=turn.turn,
        question=turn.question,
        cwd=turn.cwd,
        access=turn.policy.access,
        added_dirs=turn.extra_dirs,
        timeout=turn.timeout,
        system=system_prompt(turn.policy, workspace),
        attachments=[
            PlannedAttachment(name=item.name, characters=len(item.text), bytes=item.size) for item in turn.attachments
        ],
        members=members,
        options=turn.task,
        notices=[*turn.notices, *warnings],
    )


def _planned_member(call: Call, workspace: Workspace) -> PlannedMember:
    member = call.member
    memory = workspace.session.memory(call.seat) if workspace.session else Memory()
    briefed = brief(call, workspace, memory, limit=prompt_limit(member.harness))
    problem = too_long(member.harness, briefed.text)
    settings = load_settings()
    try:
        harness = harness_named(member.harness)
        if harness.helper_module:
            harness.own_version()  # its library may be missing
        member = harness.with_defaults(member, host_for(member.harness, settings))
        require_layers(settings)
    except ResearchKitError as error:
        problem = error.problem
    if memory.model:
        member = member._replace(model=memory.model, effort=memory.effort)
    program = program_of(member.harness)
    return PlannedMember(
        seat=call.seat,
        member=str(call.member),
        harness=member.harness,
        model=member.model,
        effort=member.effort,
        program=str(program) if program else None,
        resumes=memory.vendor_id,
        prompt=briefed.text,
        notes=briefed.notes,
        error=problem,
    )
