"""`hook start` and `hook stop`: what the agent has edited is reviewed when it is about to finish."""

from pathlib import Path

from researchkit.config.settings import load_settings
from researchkit.errors import ResearchKitError
from researchkit.hooks import opinion
from researchkit.hooks.memory import Memory
from researchkit.hooks.protocol import Moment, Reply
from researchkit.hooks.switches import Switch
from researchkit.process import scratch
from researchkit.project.diff.span import empty_tree
from researchkit.project.frozen import freezing
from researchkit.project.frozen.store import Store
from researchkit.project.git import Git, repository_of
from researchkit.project.secrets import Secrets
from researchkit.reviewing import scope
from researchkit.reviewing.options import ReviewOptions

MOST_SENT_BACK = 2  # times, for one request of the user's


def start(folder: Path, memory: Memory) -> None:
    """What the user edits between two requests is not the agent's. What it did before an interruption still is."""
    if not memory.is_at_work:
        git = repository_of(folder)
        memory.tree = _working_tree(git)
        memory.commit = git.commit("HEAD")
        memory.is_at_work = True


def stop(moment: Moment, folder: Path, switch: Switch, memory: Memory) -> Reply | None:
    if not moment.stop_hook_active and (moment.request is None or moment.request != memory.request):
        memory.begin(moment.request)
    git = repository_of(folder)
    tree = _working_tree(git)
    was_sent_back = memory.is_at_work and memory.sent_back > 0
    memory.is_at_work = False
    if tree == memory.tree and not was_sent_back:
        return None
    memory.tree = tree

    found = opinion.ask(_the_change(git, memory.commit), switch, moment.family)
    if found is None:
        return None
    if not found.grave:
        return Reply(found.for_the_user())
    if memory.sent_back >= MOST_SENT_BACK:
        return Reply(found.for_the_user("The agent is not sent back a third time. Still open:"))
    memory.sent_back += 1
    memory.is_at_work = True
    return Reply(
        to_user=found.for_the_user(f"The agent is sent back ({memory.sent_back} of {MOST_SENT_BACK})."),
        to_agent=found.for_the_agent(is_last=memory.sent_back == MOST_SENT_BACK),
    )


def _working_tree(git: Git) -> str:
    """To stage or commit an edit does not change this."""
    with scratch.folder() as temporary:
        store = Store(git, temporary)
        committed = store.tree_of(git.commit("HEAD") or empty_tree(git))
        return freezing.working_tree(store, git, committed, Secrets.of([git.folder], load_settings())).tree


def _the_change(git: Git, began_at: str | None) -> ReviewOptions:
    """The branch's. Where no other branch tells what that is, the commits that the agent has made count too."""
    try:
        has_a_base = scope.default_branch(git, scope.current_branch(git)) is not None
    except ResearchKitError:
        has_a_base = False
    if has_a_base:
        return ReviewOptions(cwd=git.folder)
    has_committed = began_at not in (None, git.commit("HEAD")) and git.is_ancestor(str(began_at), "HEAD")
    return ReviewOptions(cwd=git.folder, diff=True, base=began_at if has_committed else None)
