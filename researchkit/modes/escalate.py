"""`escalate`: a tool-free opinion from a fixed route that is stronger than the caller's, or an error."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, Field

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.config.vendors import data, vendors
from researchkit.engine.jobs import Job
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import Host
from researchkit.modes.adviser import Advice, consult
from researchkit.modes.drafting import CommonOptions, draft
from researchkit.modes.mode import ALWAYS, Mode
from researchkit.sessions.model import Policy, Stored, Turn

MAX_PACKET = 200_000
_SAY_WHO = "Say who is asking with --from MODEL@EFFORT, or go on without this advice."


def _refused(kind: str, reason: str, hint: str = _SAY_WHO) -> ResearchKitError:
    return ResearchKitError(f"The advice did not happen: {reason}.", hint, kind=kind)


@dataclass(frozen=True)
class Options:
    caller: str | None = None  # as MODEL@EFFORT


class Route(Stored):
    model_config = ConfigDict(serialize_by_alias=True)

    caller: str = Field(alias="from")
    to: str
    effort: str
    model: str | None = None
    model_status: str = "requested"
    effort_status: str = "requested"
    saw: str = "the packet only, not the whole conversation"


class Result(Advice):
    route: Route | None = None


def _job(common: CommonOptions, options: Options) -> Job:
    """`common.question` is the packet; with context files it may be left out."""
    if os.environ.get("RESEARCHKIT_MEMBER"):
        raise _refused("recursion", "an adviser cannot escalate", "Answer from what you have.")
    if common.question is None and common.context_files:
        common = common._replace(question="Advise on the attached packet.")
    if not (common.question or "").strip():
        raise ResearchKitError(
            "The packet is blank.", "Pipe in the task, evidence and question, or use --context-file."
        )
    policy = Policy(system=prompt("escalate"), replace_system=True, access="nothing", remember=False, adviser=True)
    job = draft("escalate", common, policy)
    _check_packet(job)
    caller = _calling_model() if options.caller is None else options.caller
    model, _, effort = caller.rpartition("@")
    target = route(model, effort)
    job.join = [target]
    job.options = {"from": f"{model}@{effort}", "to": f"{target.model}@{target.effort}", "effort": target.effort}
    return job


def _check_packet(job: Job) -> None:
    if any(item.media_type for item in job.attachments):
        raise ResearchKitError("The packet must be text.", "For an image or a PDF, use `researchkit checkpoint`.")
    attached_size = sum(item.size or len(item.text) for item in job.attachments)
    if max(attached_size, len(job.question)) > MAX_PACKET:
        raise ResearchKitError(f"The packet is over {MAX_PACKET:,} characters.", "Shorten it.", kind="too_large")
    if job.attachments and not any(item.text.strip() for item in job.attachments):
        raise ResearchKitError("The packet is blank.", "Describe the task, the evidence and the question.")


def route(model: str, effort: str) -> Member:
    routes = data("routes")["escalate"]
    efforts = vendors()[routes["harness"]].efforts
    effort = efforts[-1] if effort.lower() == "ultra" else effort.lower()
    tiers = {routes["tiers"][word] for word in re.findall(r"[a-z]+", model.lower()) if word in routes["tiers"]}
    if effort not in efforts or not model:
        raise _refused("unknown_context", f"the caller must be a model and one of the efforts {', '.join(efforts)}")
    if len(tiers) != 1:
        kind = "ambiguous_context" if tiers else "unknown_context"
        raise _refused(kind, f"{model} is not exactly one of {', '.join(routes['tiers'])}")
    step = efforts.index(effort)
    if routes["top_tier"] in tiers:
        step += 1
    if step == len(efforts):
        hint = "Ask another vendor with `researchkit checkpoint`, or go on without this advice."
        raise _refused("ceiling", f"nothing is stronger than {model} at {effort}", hint)
    return Member(routes["harness"], routes["model"], efforts[step])


def _calling_model() -> str:
    """As MODEL@EFFORT, from the records of the CLI that ran this command."""
    harness = harness_named(data("routes")["escalate"]["harness"])
    caller = harness.caller(Host(os.environ, Path.home()))
    if caller is None:
        raise _refused("unknown_context", f"{harness.caller_variables} do not say who is asking")
    transcripts = list(caller.folder.glob(caller.transcript))
    if len(transcripts) != 1:
        kind = "ambiguous_context" if transcripts else "unknown_context"
        raise _refused(kind, f"{len(transcripts)} transcripts match the session {caller.session_id}")
    try:
        with transcripts[0].open("rb") as file:
            models = [model for model in map(caller.model_in, file) if model]
    except OSError as error:
        raise _refused("unknown_context", f"the caller's transcript cannot be read ({error.strerror})") from None
    if not models:
        raise _refused("unknown_context", "the caller's transcript names no model")
    return f"{models[-1]}@{caller.effort}"


async def _rounds(run: Run) -> None:
    taken = Route.model_validate(run.turn.options)
    result = Result(route=taken)
    answer = await consult(run, result, None, "pick another model with `researchkit checkpoint --harnesses SPEC`")
    if answer.model is None:
        raise _refused("malformed", "the reply does not say which model gave it", "Ask again, or go on without it.")
    taken.model = answer.model
    taken.model_status = "verified"
    run.report(result)


def _render(result: Result, turn: Turn) -> str:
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


ESCALATE = Mode(
    kind="escalate",
    takes=ALWAYS,
    options=Options,
    job=_job,
    rounds=_rounds,
    result=Result,
    render=_render,
    answers_are_output=True,
)
