"""What a member is sent. The words are in `presets/prompts/system.md` and `message.md`; this gathers the facts."""

from functools import partial
from typing import NamedTuple

from researchkit.config.endpoints import row_of
from researchkit.config.prompts import prompt
from researchkit.engine import replies, transcript
from researchkit.engine.plan import Call
from researchkit.engine.workspace import Workspace
from researchkit.errors import Kind, Problem
from researchkit.harnesses.failures import problem_of
from researchkit.project import contents
from researchkit.project.attachments import MAX_INPUT
from researchkit.project.tree import OffLimits, Tree
from researchkit.sessions.model import Answer, Memory, Policy
from researchkit.text.wording import counted, paragraphs

_FRAMING = 2000  # characters kept free for what is put around a transcript
_GONE = "gone"


class Briefing(NamedTuple):
    """A call's prompt, after whatever the member must be told first to make sense of it."""

    text: str
    notes: list[str]
    files: dict[str, str]  # a digest of each file that the member has read, as it is now
    shared: dict[str, Answer]  # other members' answers, by the letter that it was shown
    transcript_size: int  # characters of the text that tell of earlier turns


def prompt_limit(harness: str) -> int:
    return row_of(harness).prompt_limit or 2 * MAX_INPUT


def too_long(harness: str, text: str) -> Problem | None:
    limit = prompt_limit(harness)
    if len(text) <= limit:
        return None
    return problem_of(
        harness, Kind.TOO_LARGE, f"The prompt has {len(text):,} characters, and {harness} takes {limit:,}."
    )


def system_prompt(policy: Policy, workspace: Workspace) -> str:
    return prompt(
        "system",
        policy=policy,
        root=workspace.project,
        tools=workspace.tools(policy),
        guides=workspace.guides() if policy.points_to_guides and policy.access == "project" else [],
    )


def brief(call: Call, workspace: Workspace, memory: Memory, *, limit: int) -> Briefing:
    """`memory` says what the vendor's session knows. `limit` is the most characters that it can be sent."""
    session = workspace.session
    number = workspace.turn.retry_of or workspace.turn.turn  # a question that is put again has the past that it had
    policy = call.policy
    reads_project = policy.access == "project"
    notes = []

    shared = {}
    if session and policy.share:
        others = {seat.seat for seat in session.header().active} - {call.seat}
        shared = transcript.shuffled(transcript.latest_answers(session, before=number, seats=others))
        notes.append(f"Shown {counted(len(shared), 'answer')} by other members, unnamed.")
    if memory.failed_citations:
        notes.append(f"Told that {counted(len(memory.failed_citations), 'citation')} in its last answer had failed.")
    files = {path: _fingerprint(workspace.tree, path) for path in memory.files}
    changed = [path for path in files if files[path] != memory.files[path]]
    if changed:
        notes.append(f"Told that files it had read have changed: {', '.join(changed)}.")

    message = partial(
        prompt,
        "message",
        is_imported=reads_project and memory.vendor_id is not None and not memory.setting,
        root=workspace.project,
        tools=workspace.tools(policy),
        shared=transcript.unnamed(shared) if shared else None,
        failed_citations=memory.failed_citations,
        folders=workspace.extra if reads_project else [],
        changed_files=changed,
        lens=policy.lenses[call.lens] if call.lens else None,
        compared=policy.compared,
        question=paragraphs(
            transcript.background_of(workspace.turn, call.seat), transcript.spelt_out(call.prompt, call.attachments)
        ),
        schema=replies.schema_of(call.shape),
    )
    text = message(transcript=None, left_out=None)
    missed = range(memory.last_turn + 1, number)
    if not (session and missed and policy.remember):
        return Briefing(text, notes, files, shared, transcript_size=0)

    room = min(transcript.MAX_TRANSCRIPT, limit - len(text) - _FRAMING)
    earlier, left_out = transcript.of_turns(session, missed, seat=call.seat, room=room)
    if not earlier and not left_out:
        return Briefing(text, notes, files, shared, transcript_size=0)
    about_it = [f"Briefed on {counted(len(missed), 'earlier turn')} from the transcript."]
    if left_out:
        about_it.append(f"Left out of its briefing: {left_out}.")
    text = message(transcript=earlier, left_out=left_out)
    return Briefing(text, [*about_it, *notes], files, shared, transcript_size=len(earlier))


def _fingerprint(tree: Tree, path: str) -> str:
    try:
        holder, relative = tree.locate(path, search=False)
        return contents.digest(holder.content_of(relative))
    except (OffLimits, OSError):
        return _GONE
