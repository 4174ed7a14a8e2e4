"""`escalate`: a tool-free opinion from a fixed route that is stronger than the caller's, or an error."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.config.vendors import data, vendors
from researchkit.engine.plan import Plan, Subject
from researchkit.engine.seating import Seating
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import Host
from researchkit.modes.advisers.base import Advice, AdviserMode
from researchkit.modes.options import AskingOptions, Flag
from researchkit.modes.subject import subject_of
from researchkit.sessions.model import Answer, Frozen, Policy, Turn

MAX_PACKET = 200_000
_SAY_WHO = "Say who is asking with --from MODEL@EFFORT, or go on without this advice."


def _refused(kind: Kind, reason: str, hint: str = _SAY_WHO) -> ResearchKitError:
    return ResearchKitError(f"The advice did not happen: {reason}.", hint, kind=kind)


class EscalateOptions(AskingOptions):
    """The question is the packet. With context files it may be left out."""

    caller: Annotated[
        str | None, Flag("Who is asking; found by itself inside Claude Code.", "MODEL@EFFORT", ["--from", "--caller"])
    ] = None


class Route(Frozen):
    model_config = ConfigDict(serialize_by_alias=True)

    caller: str = Field(alias="from")
    to: str
    effort: str
    model: str | None = None
    model_status: str = "requested"
    effort_status: str = "requested"
    saw: str = "the packet only, not the whole conversation"


class EscalateResult(Advice):
    route: Route | None = None


class Escalate(AdviserMode[EscalateOptions, EscalateResult]):
    kind = "escalate"
    options = EscalateOptions
    result = EscalateResult
    answers_are = "output"
    way_on = "pick another model with `researchkit checkpoint --harnesses SPEC`"

    def plan(self, options: EscalateOptions) -> Plan:
        if os.environ.get("RESEARCHKIT_MEMBER"):
            raise _refused(Kind.RECURSION, "an adviser cannot escalate", "Answer from what you have.")
        subject = _packet(options)
        caller = _calling_model() if options.caller is None else options.caller
        model, _, effort = caller.rpartition("@")
        target = route(model, effort)
        taken = {"from": f"{model}@{effort}", "to": f"{target.model}@{target.effort}", "effort": target.effort}
        policy = Policy(
            system=prompt("instructions/escalate"), replace_system=True, access="nothing", remember=False, adviser=True
        )
        return Plan(
            kind=self.kind,
            subject=subject,
            seating=Seating(join=[target]),
            policy=policy,
            task=Route.model_validate(taken),
        )

    def before_advice(self, turn: Turn) -> EscalateResult:
        return EscalateResult(route=turn.task.read(Route))

    def with_advice(self, result: EscalateResult, answer: Answer, turn: RunningTurn) -> EscalateResult:
        if answer.model is None:
            hint = "Ask again, or go on without it."
            raise _refused(Kind.MALFORMED, "the reply does not say which model gave it", hint)
        verified = turn.stored.task.read(Route).model_copy(update={"model": answer.model, "model_status": "verified"})
        return result.model_copy(update={"route": verified})

    def render(self, result: EscalateResult, turn: Turn) -> str:
        taken = result.route
        if taken is None or turn.status != "done":
            return ""
        facts = [
            f"- {taken.caller} to {taken.to}",
            f"- Model: {taken.model} ({taken.model_status})",
            f"- Effort: {taken.effort} ({taken.effort_status})",
            f"- The adviser saw {taken.saw}.",
        ]
        return "## Route\n\n" + "\n".join(facts)


ESCALATE = Escalate()


def _packet(options: EscalateOptions) -> Subject:
    question = options.question
    if question is None and options.context_files:
        question = "Advise on the attached packet."
    if not (question or "").strip():
        hint = "Pipe in the task, evidence and question, or use --context-file."
        raise ResearchKitError("The packet is blank.", hint)

    subject = subject_of(options, question=question)
    attached = subject.attachments
    if any(item.media_type for item in attached):
        raise ResearchKitError("The packet must be text.", "For an image or a PDF, use `researchkit checkpoint`.")
    attached_size = sum(item.size or len(item.text) for item in attached)
    if max(attached_size, len(subject.question)) > MAX_PACKET:
        raise ResearchKitError(f"The packet is over {MAX_PACKET:,} characters.", "Shorten it.", kind=Kind.TOO_LARGE)
    if attached and not any(item.text.strip() for item in attached):
        raise ResearchKitError("The packet is blank.", "Describe the task, the evidence and the question.")
    return subject


def route(model: str, effort: str) -> Member:
    routes = data("routes")["escalate"]
    efforts = vendors()[routes["harness"]].efforts
    effort = efforts[-1] if effort.lower() == "ultra" else effort.lower()
    tiers = {routes["tiers"][word] for word in re.findall(r"[a-z]+", model.lower()) if word in routes["tiers"]}
    if effort not in efforts or not model:
        raise _refused(Kind.UNKNOWN_CONTEXT, f"the caller must be a model and one of the efforts {', '.join(efforts)}")
    if len(tiers) != 1:
        kind = Kind.AMBIGUOUS_CONTEXT if tiers else Kind.UNKNOWN_CONTEXT
        raise _refused(kind, f"{model} is not exactly one of {', '.join(routes['tiers'])}")
    step = efforts.index(effort)
    if routes["top_tier"] in tiers:
        step += 1
    if step == len(efforts):
        hint = "Ask another vendor with `researchkit checkpoint`, or go on without this advice."
        raise _refused(Kind.CEILING, f"nothing is stronger than {model} at {effort}", hint)
    return Member(routes["harness"], routes["model"], efforts[step])


def _calling_model() -> str:
    """As MODEL@EFFORT, from the records of the CLI that ran this command."""
    harness = harness_named(data("routes")["escalate"]["harness"])
    caller = harness.caller(Host(os.environ, Path.home()))
    if caller is None:
        raise _refused(Kind.UNKNOWN_CONTEXT, f"{harness.caller_variables} do not say who is asking")
    transcripts = list(caller.folder.glob(caller.transcript))
    if len(transcripts) != 1:
        kind = Kind.AMBIGUOUS_CONTEXT if transcripts else Kind.UNKNOWN_CONTEXT
        raise _refused(kind, f"{len(transcripts)} transcripts match the session {caller.session_id}")
    try:
        with transcripts[0].open("rb") as file:
            models = [model for model in map(caller.model_in, file) if model]
    except OSError as error:
        raise _refused(Kind.UNKNOWN_CONTEXT, f"the caller's transcript cannot be read ({error.strerror})") from None
    if not models:
        raise _refused(Kind.UNKNOWN_CONTEXT, "the caller's transcript names no model")
    return f"{models[-1]}@{caller.effort}"
