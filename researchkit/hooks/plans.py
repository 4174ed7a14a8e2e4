"""`hook plan`: a plan is reviewed when Claude Code is about to present it."""

import os
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import repository_root
from researchkit.hooks import memory as memories
from researchkit.hooks import opinion
from researchkit.hooks.edits import MOST_SENT_BACK
from researchkit.hooks.memory import Memory
from researchkit.hooks.protocol import Moment, Reply
from researchkit.hooks.switches import Switch, is_in_a_repository
from researchkit.reviewing.options import ReviewOptions
from researchkit.text import decoding


def present(moment: Moment, folder: Path, switch: Switch, memory: Memory) -> Reply | None:
    """What comes back after an objection is the same plan, revised, so it goes on to the user."""
    if moment.request != memory.request:
        memory.begin(moment.request)
    text = moment.tool_input.plan.strip()
    is_known = memories.digest(text) in memory.plans
    memory.plans = sorted({*memory.plans, memories.digest(text)})
    if objection := memory.objection:
        memory.objection = None
        return Reply(f"{'This plan is unchanged' if is_known else 'This revision was not reviewed again'}. {objection}")
    if is_known or not text:
        return None

    project = repository_root(folder) if is_in_a_repository(folder) else folder
    found = opinion.ask(ReviewOptions(cwd=project, files=(_file_of(moment),), fresh=True), switch, moment.family)
    if found is None:
        return None
    if not found.grave or memory.plans_sent_back >= MOST_SENT_BACK:
        return Reply(found.for_the_user())
    memory.plans_sent_back += 1
    memory.objection = f"Before, {found.for_the_user()}"
    return Reply(found.for_the_user("The agent is sent back to revise it."), found.for_the_agent(is_last=True))


def _file_of(moment: Moment) -> Path:
    """Claude Code's own, if that has the plan, so that `review --file` goes on with the same review."""
    proposed = moment.tool_input
    if proposed.path and os.path.isfile(proposed.path):
        saved = decoding.read_file(Path(proposed.path), decoding.MIB).text
        if saved.split() == proposed.plan.split():
            return Path(proposed.path)
    copy = memories.file_of(moment.session_id, "plan.md")
    private.write(copy, proposed.plan)
    return copy
