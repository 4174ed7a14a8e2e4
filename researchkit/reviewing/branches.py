"""Each branch keeps one review, in any worktree and under any name, until its work has landed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from researchkit.errors import ResearchKitError
from researchkit.process import scratch
from researchkit.project.diff.changes import parse_raw
from researchkit.project.frozen.store import OBJECTS, Store
from researchkit.project.git import Git, GitError, main_worktree
from researchkit.reviewing import scope as scopes
from researchkit.reviewing import state
from researchkit.reviewing.scope import Scope
from researchkit.reviewing.state import State
from researchkit.sessions import search
from researchkit.sessions.store import Session

_RENAMED = re.compile(r"[Bb]ranch: renamed refs/heads/(\S+) to ")


def topic_of(git: Git, project: Path, branch: str) -> str:
    """What a review is filed under. `git` is at the top of the project's worktree."""
    return f"review of {branch} in {main_worktree(git) / project.relative_to(git.folder)}"


def birth_of(git: Git, branch: str | None) -> str | None:
    """When and where it was made. A rename keeps that."""
    oldest = _reflog(git, branch)[-1:] if branch else []
    return oldest[0] if oldest and "branch: Created from" in oldest[0] else None


def _reflog(git: Git, branch: str) -> list[str]:
    listed = git.attempt("log", "--walk-reflogs", "--date=unix", "--format=%H %gd %gs", f"refs/heads/{branch}", "--")
    return re.sub(r"(?m)^(\w+) \S+@", r"\1 ", listed.text).splitlines()


def reviews_of(git: Git, project: Path, branch: str) -> Iterator[Session]:
    """Newest first."""
    names = dict.fromkeys([branch, *_RENAMED.findall("\n".join(_reflog(git, branch)))])
    topics = [topic for name in names for topic in (topic_of(git, project, name), f"review of {name} in {project}")]
    for session in filter(has_something_to_keep, search.on_topics(*topics)):
        try:
            earlier = state.newest(session)
        except ResearchKitError:
            earlier = None
        if earlier is None or _belongs(git, earlier.state, branch):
            yield session


def review_of_what_was_merged(git: Git, project: Path, scope: Scope) -> Session | None:
    """A branch that is merged into the default one here is then pushed as that, with the review that it had."""
    in_the_push = (f"--merged={scope.head}", f"--no-merged={scope.start}")
    if git.commit(scope.start) is None:
        return None
    merged = git.line(
        "for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=2)", *in_the_push, "refs/heads"
    )
    others = [branch for branch in merged.split() if branch != scope.branch]
    return next((session for branch in others for session in reviews_of(git, project, branch)), None)


def has_something_to_keep(session: Session) -> bool:
    """One in which nobody could review anything has only members that failed."""
    try:
        earlier = state.newest(session)
    except ResearchKitError:  # going on with it will say that it is damaged
        return True
    return bool(session.live_turns() or (earlier and (earlier.review.findings or earlier.state.families)))


def _belongs(git: Git, earlier: State, branch: str) -> bool:
    """Another branch may have had its name. One that was deleted and checked out again has the same work."""
    birth = birth_of(git, branch)
    if None in (birth, earlier.branch_birth) or birth == earlier.branch_birth:
        return True
    scope = earlier.scope
    return scope.span.commits is not None and git.is_ancestor(str(scope.head), f"refs/heads/{branch}")


def has_landed(git: Git, project: Path, session: Session, scope: Scope) -> bool:
    """Whether all that this session has reviewed is now in the default branch, and before this change."""
    earlier = None if session.live_turns() else state.newest(session)
    then = earlier.state.scope if earlier else None
    if earlier is None or then is None or then.head is None or then.start == scope.start:
        return False
    published = scope.start if scope.base else scopes.fork_from_default(git, scope.branch, scope.start)
    if published in (None, then.start) or not git.is_ancestor(then.head, str(published)):
        return False
    if then.end == then.head:
        return True
    if earlier.state.trees is None:
        return False
    landed = parse_raw(git.run("log", "--format=", "--raw", "--no-abbrev", "-z", f"{then.head}..{published}", "--"))
    folder = "" if project == git.folder else project.relative_to(git.folder).as_posix()
    with scratch.folder() as temporary:
        store = Store(git, temporary, session.material(OBJECTS))
        try:
            uncommitted = store.edits(store.tree_of(then.head, folder), earlier.state.trees.head).changes
        except GitError:
            return False
    arrived = {(each.path, each.new_id) for each in landed}
    has_reviewed_something = bool(uncommitted) or then.span.commits is not None
    return has_reviewed_something and all(
        (os.path.join(folder, each.path), each.new_id) in arrived for each in uncommitted
    )


def require_this_branch(last: Session, own: Session | None) -> None:
    """Every review has a finding 1, and dismissing another branch's would let that branch through its gate."""
    if own is None or last.header().topic == own.header().topic:
        return
    hint = f"Give --session {own.id} for this branch's review, or --session {last.id} for that one."
    raise ResearchKitError("The last review here is not this branch's.", hint)
