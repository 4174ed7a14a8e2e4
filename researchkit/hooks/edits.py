"""`hook start` and `hook stop`: what the agent has edited is reviewed when it is about to finish."""

from pathlib import Path

from researchkit.config.settings import load_settings
from researchkit.errors import ResearchKitError
from researchkit.hooks import opinion
from researchkit.hooks.memory import Checkout, Memory, digest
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
        memory.before = _checkout(repository_of(folder))
        memory.moves_at_the_start = memory.before.moves
        memory.is_at_work = True


def stop(moment: Moment, folder: Path, switch: Switch, memory: Memory) -> Reply | None:
    if not moment.stop_hook_active and (moment.request is None or moment.request != memory.request):
        memory.begin(moment.request)
    git = repository_of(folder)
    before, now = memory.before, _checkout(git)
    began_at = memory.moves_at_the_start if memory.is_at_work or not before else before.moves
    was_sent_back = memory.is_at_work and memory.sent_back > 0
    memory.before = now
    memory.moves_at_the_start = began_at
    memory.is_at_work = False
    if before and not was_sent_back and not _has_edited(git, before, now):
        return None

    found = opinion.ask(_the_change(git, began_at), switch, moment.family)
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


def _checkout(git: Git) -> Checkout:
    with scratch.folder() as temporary:
        store = Store(git, temporary)
        committed = store.tree_of(git.commit("HEAD") or empty_tree(git))
        tree = freezing.working_tree(store, git, committed, Secrets.of([git.folder], load_settings())).tree
        edits = [f"{change.path} {change.new_id}" for change in store.edits(committed, tree).changes]
    return Checkout(tree=tree, uncommitted=digest("\n".join(edits)), moves=len(_reflog(git)))


def _reflog(git: Git) -> list[str]:
    """Oldest first."""
    return git.attempt("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--").text.split("\n")[-2::-1]


def _own_commits(git: Git, since: int) -> list[str]:
    """Those that were made here, and not pulled or checked out."""
    moves = (move.partition(" ") for move in _reflog(git)[since:])
    return [commit for commit, _, what in moves if what.startswith(("commit", "revert", "cherry-pick", "am:"))]


def _has_edited(git: Git, before: Checkout, now: Checkout) -> bool:
    may_have_committed = not now.moves or bool(_own_commits(git, before.moves))
    return now.tree != before.tree and (now.uncommitted != before.uncommitted or may_have_committed)


def _the_change(git: Git, began_at: int | None) -> ReviewOptions:
    """The branch's, unless that leaves out the agent's commits, as it does once they are pushed to main."""
    try:
        base = scope.default_branch(git, scope.current_branch(git))
    except ResearchKitError:
        base = None
    made = [] if began_at is None else _own_commits(git, began_at)
    first = next((commit for commit in made if git.is_ancestor(commit, "HEAD")), None)
    if first is None or (base and not git.is_ancestor(first, base)):
        return ReviewOptions(cwd=git.folder, diff=base is None)
    if parent := git.commit(f"{first}^"):
        return ReviewOptions(cwd=git.folder, diff=True, base=parent)
    return ReviewOptions(cwd=git.folder, commit=f"{empty_tree(git)}..HEAD")
