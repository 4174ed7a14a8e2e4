"""What a member is sent: the question, and whatever it must be told first to make sense of it."""

from typing import NamedTuple

from researchkit.config.endpoints import row_of
from researchkit.config.paths import levels_in_repository
from researchkit.config.prompts import paragraphs, prompt
from researchkit.config.text import counted
from researchkit.config.vendors import data
from researchkit.engine import transcript
from researchkit.engine.question import Question
from researchkit.engine.workspace import Workspace
from researchkit.harnesses.failures import Failure, failure
from researchkit.project import contents
from researchkit.project.attachments import MAX_INPUT
from researchkit.project.tree import OffLimits, Tree
from researchkit.sessions.model import Answer, Memory, Policy
from researchkit.sessions.store import Session

_FRAMING = 2000  # characters kept free for what is put around a transcript
_GONE = "gone"


class Briefing(NamedTuple):
    prompt: str
    notes: list[str]
    files: dict[str, str]  # a digest of each file that the member has read, as it is now
    shared: dict[str, Answer]  # other members' answers, by the letter that it was shown
    transcript_size: int = 0  # characters of the prompt that tell of earlier turns


def prompt_limit(harness: str) -> int:
    return row_of(harness).prompt_limit or 2 * MAX_INPUT


def too_long(harness: str, text: str) -> Failure | None:
    limit = prompt_limit(harness)
    if len(text) <= limit:
        return None
    return failure(harness, "too_large", f"The prompt has {len(text):,} characters, and {harness} takes {limit:,}.")


def system_prompt(policy: Policy, workspace: Workspace) -> str:
    if policy.access != "project":
        return policy.system
    if policy.replace_system:
        return paragraphs(policy.system, where_the_project_is(policy, workspace))
    guides = _guides(workspace) if policy.points_to_guides else []
    pointer = prompt("guides", files=" and ".join(guides)) if guides else None
    return paragraphs(policy.system, where_the_project_is(policy, workspace), prompt("grounding"), pointer)


def where_the_project_is(policy: Policy, workspace: Workspace) -> str:
    return prompt("project", root=workspace.project, tools=", ".join(workspace.tools(policy)))


def _guides(workspace: Workspace) -> list[str]:
    """Those in the project, and those above it in its repository that an added folder brings within reach."""
    guides = []
    for folder in levels_in_repository(workspace.project):
        for name in data("harnesses")["guides"]:
            path = workspace.tree.shown(str(folder / name))
            if _is_there(workspace.tree, path):
                guides.append(path)
    return guides


def _is_there(tree: Tree, path: str) -> bool:
    try:
        holder, relative = tree.locate(path, search=False)
    except OffLimits:
        return False
    return holder.has(relative)


def brief(
    question: Question,
    *,
    session: Session | None,
    turn_number: int,
    placeholder: Answer,
    memory: Memory,
    tree: Tree,
    limit: int,
) -> Briefing:
    """`memory` says what the vendor's session knows. `limit` is the harness's cap on a prompt."""
    policy = question.policy
    notes = []
    parts = []
    shared = {}
    if session and policy.share:
        others = {seat.seat for seat in session.header().active} - {placeholder.seat}
        answers = transcript.latest_answers(session, before=turn_number, seats=others)
        notes.append(f"Shown {counted(len(answers), 'answer')} by other members, unnamed.")
        shared = transcript.shuffled(answers)
        if shared:
            parts.append(prompt("share", answers=transcript.unnamed(shared)))
    if memory.failed_citations:
        parts.append(prompt("citations-failed", citations="\n".join(f"- {each}" for each in memory.failed_citations)))
        notes.append(f"Told that {counted(len(memory.failed_citations), 'citation')} in its last answer had failed.")
    if policy.access == "project" and policy.extra_dirs:
        parts.append(prompt("folders", folders=", ".join(policy.extra_dirs)))

    files = {path: _fingerprint(tree, path) for path in memory.files}
    changed = [path for path in files if files[path] != memory.files[path]]
    if changed:
        parts.append(prompt("changed", files="\n".join(f"- {path}" for path in changed)))
        notes.append(f"Told that files it had read have changed: {', '.join(changed)}.")
    if placeholder.lens:
        parts.append(prompt("lens", view=policy.lenses[placeholder.lens]))
    if policy.compared:
        parts.append(prompt("first-sentence"))
    briefing = Briefing(paragraphs(*parts, question.spelt_out()), notes, files, shared)

    missed = range(memory.last_turn + 1, turn_number)
    if session and missed and policy.remember:
        return _after_missed_turns(briefing, session, missed, seat=placeholder.seat, limit=limit)
    return briefing


def _after_missed_turns(briefing: Briefing, session: Session, missed: range, *, seat: str, limit: int) -> Briefing:
    room = min(transcript.MAX_TRANSCRIPT, limit - len(briefing.prompt) - _FRAMING)
    text, left_out = transcript.of_turns(session, missed, seat=seat, room=room)
    notes = [f"Briefed on {counted(len(missed), 'earlier turn')} from the transcript."]
    if left_out:
        notes.append(f"Left out of its briefing: {left_out}.")
        text = paragraphs(text, f"Left out here: {left_out}.")
    return briefing._replace(
        prompt=paragraphs(prompt("briefing", transcript=text), briefing.prompt),
        notes=[*notes, *briefing.notes],
        transcript_size=len(text),
    )


def _fingerprint(tree: Tree, path: str) -> str:
    try:
        holder, relative = tree.locate(path, search=False)
        return contents.digest(holder.content_of(relative))
    except (OffLimits, OSError):
        return _GONE
