"""`checkpoint`: one reply from a fresh adviser, who knows the packet and nothing else."""

import json
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from researchkit.config.prompts import prompt, tagged
from researchkit.engine import replies
from researchkit.engine.plan import Plan
from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.modes.advisers.base import Advice, AdviserMode, seat_adviser, signature
from researchkit.modes.mode import aside
from researchkit.modes.options import AdviserOptions, ChangeOptions, Flag, FolderOptions, Paths, Texts
from researchkit.modes.subject import subject_of
from researchkit.sessions import search
from researchkit.sessions.model import Answer, Policy, Turn
from researchkit.text.escaping import well_formed
from researchkit.text.markdown import LINE_BREAK, fitted, joined, labelled, listed
from researchkit.text.wording import paragraphs


class CheckpointOptions(AdviserOptions, FolderOptions, ChangeOptions):
    task: Annotated[str | None, Flag("What you are trying to get done.", "TEXT")] = None
    phase: Annotated[str | None, Flag("Where you are in it.", "TEXT")] = None
    evidence: Annotated[Paths, Flag("A log, test output or note; repeatable.", "FILE")] = ()
    tried: Annotated[Texts, Flag("What you tried, and what happened; repeatable.", "TEXT")] = ()
    constraint: Annotated[Texts, Flag("What must hold; repeatable.", "TEXT")] = ()
    want: Annotated[str | None, Flag("The kind of answer that would help.", "TEXT")] = None
    prior: Annotated[Texts, Flag("Forward that session's counsel; repeatable.", "ID")] = ()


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


class CheckpointResult(Advice):
    counsel: Counsel | None = None


class Checkpoint(AdviserMode[CheckpointOptions, CheckpointResult]):
    kind = "checkpoint"
    options = CheckpointOptions
    result = CheckpointResult

    def plan(self, options: CheckpointOptions) -> Plan:
        subject = subject_of(options, more_files=options.evidence)
        earlier = [_counsel_of(reference, subject.cwd) for reference in options.prior]
        packet = prompt("checkpoint-packet", options=options, earlier=earlier, question=subject.question)
        weak = "With no evidence the advice will be weak. Attach some with --evidence FILE or --diff."
        return Plan(
            kind=self.kind,
            subject=subject,
            seating=seat_adviser(options, subject),
            policy=Policy(system=prompt("instructions/checkpoint"), remember=False, adviser=True),
            prompt=well_formed(packet),
            notices=[] if subject.attachments else [weak],
        )

    def shape(self, turn: Turn) -> type[BaseModel]:
        return Counsel

    def with_advice(self, result: CheckpointResult, answer: Answer, turn: RunningTurn) -> CheckpointResult:
        return result.model_copy(update={"counsel": replies.parse(Counsel, answer.text)})

    def render(self, result: CheckpointResult, turn: Turn) -> str:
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
            aside(self.shape(turn), turn.answers),
            signature(result, turn),
        )


CHECKPOINT = Checkpoint()


def _counsel_of(reference: str, here: Path) -> str:
    """A session of any kind has some: its counsel, its verdict, or else its answers."""
    session = search.find(reference, CHECKPOINT.kind if reference == "last" else None, here)
    turn = session.newest_turn()
    question = tagged("question", turn.question)
    result = turn.result.model_dump()
    if conclusion := result.get("counsel") or result.get("verdict"):
        return paragraphs(question, json.dumps(conclusion, ensure_ascii=False, indent=1))
    if not turn.answered:
        hint = "Give --prior a session that was answered."
        raise ResearchKitError(f"{session.id} holds no counsel to forward.", hint)
    return paragraphs(question, *(tagged("answer", answer.text) for answer in turn.answered))
