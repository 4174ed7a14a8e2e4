"""`checkpoint`: one reply from a fresh adviser, who knows the packet and nothing else."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from researchkit.config.paths import project_dir
from researchkit.config.prompts import paragraphs, prompt, tagged
from researchkit.config.text import well_formed
from researchkit.engine import shapes
from researchkit.engine.jobs import Job
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError
from researchkit.modes.adviser import Advice, consult, seat_adviser, signature
from researchkit.modes.drafting import CommonOptions, draft
from researchkit.modes.embedding import LINE_BREAK, fitted, joined
from researchkit.modes.mode import ALWAYS, ONE_ADVISER, PROJECT, Mode
from researchkit.modes.prose import labelled, listed
from researchkit.sessions.model import Policy, Turn
from researchkit.sessions.store import Session


@dataclass(frozen=True)
class Packet:
    task: str | None = None
    phase: str | None = None
    evidence: Sequence[str] = ()  # files
    tried: Sequence[str] = ()
    constraint: Sequence[str] = ()
    want: str | None = None
    prior: Sequence[str] = ()  # session ids


class Assumption(BaseModel):
    assumption: str
    would_change: str = Field(description="What finding would change the answer, and to what")


class Counsel(BaseModel):
    summary: str = Field(min_length=1)
    reframed_problem: str
    do: list[str]
    avoid: list[str]
    alternatives: list[str]
    risks: list[str]
    assumptions: list[Assumption]


class Result(Advice):
    counsel: Counsel | None = None


def _job(common: CommonOptions, packet: Packet) -> Job:
    common = common._replace(context_files=[*packet.evidence, *common.context_files])
    system = paragraphs(prompt("adviser"), prompt("checkpoint"))
    job = draft("checkpoint", common, Policy(system=system, remember=False))
    parts = [
        ("task", packet.task),
        ("phase", packet.phase),
        *(("already_tried", text) for text in packet.tried),
        *(("constraint", text) for text in packet.constraint),
        *(("earlier_counsel", _counsel_of(reference, common)) for reference in packet.prior),
        ("kind_of_answer_wanted", packet.want),
        ("question", job.question),
    ]
    job.policy.prompt = well_formed(paragraphs(*(tagged(tag, text) for tag, text in parts if text)))
    if not job.attachments:
        job.notices.append("With no evidence the advice will be weak. Attach some with --evidence FILE or --diff.")
    return seat_adviser(job, common)


def _counsel_of(reference: str, common: CommonOptions) -> str:
    session = Session.find(reference, "checkpoint" if reference == "last" else None, project_dir(common.cwd))
    turn = session.turn(session.header().turn_count)
    if result := turn.result.get("counsel") or turn.result.get("verdict"):
        return paragraphs(tagged("question", turn.question), json.dumps(result, ensure_ascii=False, indent=1))
    if not turn.answered:
        raise ResearchKitError(
            f"{session.id} holds no counsel to forward.", "Give --prior a session that was answered."
        )
    return paragraphs(tagged("question", turn.question), *(tagged("answer", answer.text) for answer in turn.answered))


async def _rounds(run: Run) -> None:
    result = Result()
    answer = await consult(run, result, Counsel)
    result.counsel = shapes.parse(Counsel, answer.text)
    run.report(result)


def _render(result: Result, turn: Turn) -> str:
    counsel = result.counsel
    if counsel is None:
        return ""
    assumptions = [
        joined(item.assumption, LINE_BREAK, labelled("Would change it:", item.would_change))
        for item in counsel.assumptions
    ]
    return paragraphs(
        "## Counsel",
        fitted(counsel.summary),
        "### The problem, reframed",
        fitted(counsel.reframed_problem),
        listed("Do", counsel.do),
        listed("Avoid", counsel.avoid),
        listed("Alternatives", counsel.alternatives),
        listed("Risks", counsel.risks),
        listed("Assumptions", assumptions),
        signature(result, turn),
    )


CHECKPOINT = Mode(
    kind="checkpoint",
    takes=(*ALWAYS, *ONE_ADVISER, *PROJECT),
    options=Packet,
    job=_job,
    rounds=_rounds,
    result=Result,
    render=_render,
)
