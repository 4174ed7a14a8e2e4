"""Each branch keeps one review. This finds the stored one that a command goes on with."""

from pathlib import Path

from researchkit.errors import ResearchKitError
from researchkit.project.git import Git
from researchkit.reviewing import scope, state
from researchkit.sessions import search
from researchkit.sessions.store import Session


def topic_of(project: Path, commits: str | None) -> str | None:
    """What the review is filed under. `commits` is the value of --commit."""
    git = Git(project)
    branch = scope.current_branch(git) if commits is None else scope.branch_of(git, commits)
    return f"review of {branch} in {project}" if branch else None


def newest_of(topic: str | None) -> Session | None:
    """One in which nobody could review anything is passed over. It has nothing to keep but members that failed."""
    sessions = search.on_topics(topic) if topic else ()
    return next(filter(_has_something_to_keep, sessions), None)


def _has_something_to_keep(session: Session) -> bool:
    if session.live_turns():
        return True
    try:
        earlier = state.newest(session)
    except ResearchKitError:  # going on with it will say that it is damaged
        return True
    return earlier is not None and bool(earlier.review.findings or earlier.review.coverage.reviewed)


def require_this_branch(last: Session, topic: str | None) -> None:
    """Every review has a finding 1, and dismissing another branch's would let that branch through its gate."""
    own = newest_of(topic)
    if own is None or last.header().topic == topic:
        return
    hint = f"Give --session {own.id} for this branch's review, or --session {last.id} for that one."
    raise ResearchKitError("The last review here is not this branch's.", hint)
