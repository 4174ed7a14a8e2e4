"""Which review a command goes on with, and which change it is of."""

from pathlib import Path
from typing import NamedTuple, NoReturn

from researchkit.config.paths import project_dir, real_path, repository_root
from researchkit.errors import ResearchKitError
from researchkit.github.pulls import address_in
from researchkit.modes.subject import project_of
from researchkit.project.frozen.store import stand_in_repository
from researchkit.project.git import Git, repository_of
from researchkit.reviewing import branches, past, state, whole_files
from researchkit.reviewing import scope as scopes
from researchkit.reviewing.options import ReviewOptions
from researchkit.reviewing.pull import opening
from researchkit.reviewing.pull.opening import OpenPull
from researchkit.reviewing.pushes import Push
from researchkit.reviewing.scope import Scope, Wanted
from researchkit.reviewing.state import Earlier
from researchkit.sessions import search
from researchkit.sessions.store import Session

KIND = "review"
_OF_FILES = "review of the files "
_MOST_WITHOUT_GIT = 5000


class Chosen(NamedTuple):
    git: Git  # at the top of the repository
    project: Path
    scope: Scope
    session: Session | None  # None for a new review
    topic: str | None = None  # what it is to be filed under
    inherited: Earlier | None = None  # the turn whose change this is, since no flag chooses one
    notices: tuple[str, ...] = ()
    pull: OpenPull | None = None

    @property
    def is_of_its_branch(self) -> bool:
        topic = self.topic or (self.session.header().topic if self.session else None)
        return not (topic or "").startswith("review of the commit ")


def project_for(options: ReviewOptions) -> Path:
    """As git does from a subfolder. A gate that left out the rest of the change would pass it unread."""
    here = project_dir(options.cwd)
    top = repository_root(here)
    if options.cwd or options.by_model or top is None or top == real_path(Path.home()):
        return here
    return top


def for_a_review(options: ReviewOptions, folder: Path) -> Chosen:
    """`folder` is a temporary one."""
    project = project_for(options)
    wanted = Wanted(base=options.base, diff=options.diff, staged=options.staged, commit=options.commit)
    session = None
    if options.session is not None:
        options.refuse("--session", "resume", "fresh", "pr")
        session = search.find(options.session, KIND, project)
        project = project if options.cwd else project_of(session)
    earlier = state.newest(session) if session else None
    if earlier and earlier.state.pull:
        return _of_a_pull(earlier.state.pull.url, options, project, session)._replace(inherited=earlier)
    if options.pr is not None:
        return _of_a_pull(_pull_named(options), options, project, None)
    options.refuse("a review that is not of a pull request", "post")
    if files := _files(options, project) or (earlier.state.scope.files if earlier and wanted == Wanted() else {}):
        options.refuse("a review of whole files", "base", "diff", "staged", "commit", "paths", "exclude")
        return _of_files(files, project, session, folder, fresh=options.fresh)
    if repository_root(project) is None:
        message = f"{project} is not in a git repository, so it has no changes."
        raise ResearchKitError(message, "Run this in one, or review whole files with --file PATH.")
    if session:
        return _in_session(session, project, wanted)

    git = repository_of(project)
    scope, notices = _resolved(git, wanted)
    filed_as = scope.branch
    if _is_one_older_commit(git, options.commit, scope) and not options.resume:
        filed_as = f"the commit {scope.head}"
    if filed_as is None and options.resume:
        notices.append("This change is on no branch, so its review starts afresh. Name a review with --session.")
    return _on_branch(git, project, scope, filed_as, fresh=options.fresh)._replace(notices=tuple(notices))


def for_a_push(options: ReviewOptions, push: Push) -> Chosen:
    project = project_for(options)
    git = repository_of(project)
    scope = push.scope
    if push.is_rewind and scope.branch and not options.fresh:
        for session in branches.reviews_of(git, project, scope.branch):
            for earlier in past.recent_turns(session):
                if earlier.state.scope.end == scope.head and earlier.state.scope.start != scope.head:
                    return Chosen(git, project, earlier.state.scope, session)
    chosen = _on_branch(git, project, scope, scope.branch, fresh=options.fresh)
    if chosen.session is None and scope.base is None and not options.fresh:
        return chosen._replace(session=branches.review_of_what_was_merged(git, project, scope))
    return chosen


def for_an_amendment(options: ReviewOptions) -> Session:
    project = project_for(options)
    if options.session is not None and options.session.strip().lower() != "last":
        return search.find(options.session, KIND, project)
    if options.pr is not None:
        own = opening.review_here(repository_of(project), project, _pull_named(options))
        return own or _refuse_without_a_review("That pull request", "researchkit review --pr")
    if files := _files(options, project):
        own = next(search.on_topics(_topic_of_files(files, project)), None)
        return own or _refuse_without_a_review("That file")

    git = repository_of(project) if repository_root(project) else None
    branch = scopes.current_branch(git) if git else None
    own = next(branches.reviews_of(git, project, branch), None) if git and branch else None
    last = _last_review(project) if options.session is None else search.find(options.session, KIND, project)
    if options.session is not None and last:
        if not _is_of_no_branch(last):
            branches.require_this_branch(last, own)
        return last
    if last and _is_of_no_branch(last):
        branches.require_this_branch(last, own)
        return last
    return own or _refuse_without_a_review("This branch")


def _last_review(project: Path) -> Session | None:
    found, _ = search.listing(search.Query(kind=KIND))
    return next((each.session for each in found if each.cwd == str(project)), None)


def _is_of_no_branch(session: Session) -> bool:
    return (session.header().topic or "").startswith((_OF_FILES, opening.TOPIC))


def _refuse_without_a_review(what: str, command: str = "researchkit review") -> NoReturn:
    hint = f"Run `{command}` first, or name a review with --session ID."
    raise ResearchKitError(f"{what} has no review whose findings could be dismissed or reopened.", hint)


def _pull_named(options: ReviewOptions) -> str:
    """gh would send an enterprise token to whatever host an address names."""
    named = str(options.pr)
    if options.by_model and address_in(named):
        raise ResearchKitError("A tool call names a pull request of this project by its number.", "Give pr a number.")
    return named


def _of_a_pull(number_or_url: str, options: ReviewOptions, project: Path, session: Session | None) -> Chosen:
    options.refuse("a review of a pull request", "base", "diff", "staged", "commit", "files")
    git = repository_of(project)
    pull = opening.open_pull(git, project, number_or_url, session, fresh=options.fresh)
    return Chosen(git, project, pull.scope, pull.session, pull.topic, notices=tuple(pull.notices), pull=pull)


def _files(options: ReviewOptions, project: Path) -> dict[str, str]:
    """As any file that a command is given, they are from the current folder."""
    return whole_files.named(options.files, here=Path.cwd(), project=project) if options.files else {}


def _topic_of_files(files: dict[str, str], project: Path) -> str:
    return f"{_OF_FILES}{', '.join(sorted(files.values()))} in {project}"


def _of_files(files: dict[str, str], project: Path, session: Session | None, folder: Path, *, fresh: bool) -> Chosen:
    git = repository_of(project) if repository_root(project) else _stand_in(project, folder)
    topic = _topic_of_files(files, project)
    if session is None and not fresh:
        session = next(filter(branches.has_something_to_keep, search.on_topics(topic)), None)
    return Chosen(git, project, scopes.of_files(git, files, project), session, topic)


def _stand_in(project: Path, folder: Path) -> Git:
    """Without a repository, freezing the project takes a copy of it."""
    git = stand_in_repository(project, folder)
    is_home = real_path(Path.home()).is_relative_to(project)
    if is_home or len(git.untracked()) > _MOST_WITHOUT_GIT:
        message = f"{project} is not in a git repository, and is more than a project of {_MOST_WITHOUT_GIT:,} files."
        raise ResearchKitError(message, "Name the folder that the file is about with --cwd DIR.")
    return git


def _resolved(git: Git, wanted: Wanted) -> tuple[Scope, list[str]]:
    scope, notices = scopes.resolve(git, wanted)
    branch = scopes.current_branch(git) if wanted.commit is None else scopes.branch_of(git, wanted.commit)
    return scope.model_copy(update={"branch": branch}), notices


def _is_one_older_commit(git: Git, commit: str | None, scope: Scope) -> bool:
    """Such a one has a review of its own, so that several can run side by side."""
    if commit is None or ".." in commit:
        return False
    return scope.branch is None or git.commit(f"refs/heads/{scope.branch}") != scope.head


def _in_session(session: Session, project: Path, wanted: Wanted) -> Chosen:
    git = repository_of(project)
    earlier = state.newest(session)
    if earlier is None or wanted != Wanted():
        scope, notices = _resolved(git, wanted)
        return Chosen(git, project, scope, session, notices=tuple(notices))
    scope, notices = scopes.grown(git, earlier.state.scope)
    scope = scope.model_copy(update={"branch": scope.branch or scopes.current_branch(git)})
    return Chosen(git, project, scope, session, inherited=earlier, notices=tuple(notices))


def _on_branch(git: Git, project: Path, scope: Scope, filed_as: str | None, *, fresh: bool) -> Chosen:
    if filed_as is None:
        return Chosen(git, project, scope, None)
    session = None if fresh else next(branches.reviews_of(git, project, filed_as), None)
    if session and branches.has_landed(git, project, session, scope):
        session = None
    return Chosen(git, project, scope, session, branches.topic_of(git, project, filed_as))
