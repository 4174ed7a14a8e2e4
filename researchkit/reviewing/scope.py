"""Which change is reviewed."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from researchkit.config.paths import real_path
from researchkit.errors import ResearchKitError
from researchkit.project.diff import span as spans
from researchkit.project.diff.span import Span
from researchkit.project.git import Git
from researchkit.sessions.model import Stored

INDEX = "index"  # as the end of a change: what is staged
USUAL_DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")


class Wanted(NamedTuple):
    """The flags that choose a change. With none, it is the branch and the uncommitted work."""

    base: str | None = None
    diff: bool = False
    staged: bool = False
    commit: str | None = None


class Scope(Stored):
    kind: Literal["branch", "uncommitted", "staged", "commit", "files"]
    words: str
    start: str
    end: str | None  # a commit, INDEX, or None for the working tree
    head: str | None  # the last commit that is part of the change
    base: str | None = None  # the branch that `start` is the merge base with
    ends_at_head: bool = True
    branch: str | None = None  # that it belongs to
    ruled_by: str | None = None  # the commit whose rules and settings count, where that is not the start
    files: dict[str, str] = Field(default_factory=dict)  # that are reviewed whole: each one's absolute path, by name

    @property
    def span(self) -> Span:
        """Of its commits."""
        return Span(self.start, self.head, self.head)


def resolve(git: Git, wanted: Wanted) -> tuple[Scope, list[str]]:
    """The scope, and notices."""
    _require_one(wanted)
    if wanted.commit is not None:
        return _of_commit(git, wanted.commit), []
    if wanted.staged or (wanted.diff and wanted.base is None):
        return _since_head(git, staged=wanted.staged), []
    base = default_branch(git, current_branch(git)) if wanted.base is None else wanted.base
    if base is None:
        return _since_head(git, staged=False), []
    uncommitted = wanted.diff or wanted.base is None
    span, notices = spans.since(git, base, uncommitted=uncommitted)
    words = f"the commits since {base}"
    if uncommitted:
        words += ", and uncommitted work"
    return Scope(kind="branch", words=words, base=base, **span._asdict()), notices


def of_files(git: Git, files: dict[str, str], project: Path) -> Scope:
    shown = [name if Path(source).is_relative_to(project) else source for name, source in files.items()]
    span, _ = spans.since(git, None, uncommitted=True)
    words = f"the {'file' if len(files) == 1 else 'files'} {', '.join(shown)}"
    return Scope(kind="files", words=words, files=files, branch=current_branch(git), **span._asdict())


def grown(git: Git, earlier: Scope) -> tuple[Scope, list[str]]:
    """The earlier change with whatever was done to it since, wherever its fixes may be."""
    if not earlier.ends_at_head:
        return earlier, [f"This review is of {earlier.words}. To have a fix seen, name it with --commit or --base."]
    _require_same_work(git, earlier)
    head = git.commit("HEAD")
    if earlier.base and git.commit(earlier.base):
        scope, notices = resolve(git, Wanted(base=earlier.base, diff=True))
        if scope.start != head or scope.start == earlier.start:  # else its commits have joined the base
            return scope, notices
    start = _still_behind(git, earlier.start, head)
    if earlier.kind == "staged":
        words = "the staged changes" if start == head else f"the commits since {start[:7]}, and the staged changes"
        return Scope(kind="staged", words=words, start=start, end=INDEX, head=head), []
    words = "uncommitted work" if start == head else f"the commits since {start[:7]}, and uncommitted work"
    return Scope(kind="uncommitted", words=words, start=start, end=None, head=head), []


def _require_same_work(git: Git, earlier: Scope) -> None:
    """On another branch the defects would seem to be fixed, since their code is not there."""
    if earlier.branch is None or earlier.head is None or current_branch(git) == earlier.branch:
        return
    was_renamed = git.commit(f"refs/heads/{earlier.branch}") is None and current_branch(git) is not None
    if not was_renamed and not git.is_ancestor(earlier.head, "HEAD"):
        hint = f"Check out {earlier.branch}, or name the change, as with --commit."
        raise ResearchKitError(f"This review is of the branch {earlier.branch}, which is not checked out.", hint)


def _still_behind(git: Git, start: str, head: str | None) -> str:
    """`start`, unless a rebase or an amend has taken it out of the history."""
    if head is None or start == spans.empty_tree(git):
        return start
    found = git.attempt("merge-base", start, head)
    if found.code:
        raise ResearchKitError("The reviewed change is not in this history.", "Name the change, as with --base REF.")
    return found.text.strip()


def _require_one(wanted: Wanted) -> None:
    given = {
        "--commit": wanted.commit is not None,
        "--staged": wanted.staged,
        "--base": wanted.base is not None,
        "--diff": wanted.diff,
    }
    flags = [flag for flag, is_given in given.items() if is_given]
    if len(flags) > 1 and flags != ["--base", "--diff"]:
        raise ResearchKitError(f"{flags[0]} does not apply with {flags[1]}.", "Leave one of them out.")


def _since_head(git: Git, *, staged: bool) -> Scope:
    span, _ = spans.since(git, None, uncommitted=True)
    if staged:
        return Scope(kind="staged", words="the staged changes", start=span.start, end=INDEX, head=span.head)
    return Scope(kind="uncommitted", words="uncommitted work", **span._asdict())


def _of_commit(git: Git, revision: str) -> Scope:
    span = spans.of_commits(git, revision)
    end = str(span.end)[:7]
    words = f"the commits {span.start[:7]}..{end}" if ".." in revision else f"the commit {end}"
    return Scope(kind="commit", words=words, ends_at_head=span.end == git.commit("HEAD"), **span._asdict())


def current_branch(git: Git) -> str | None:
    return git.attempt("symbolic-ref", "--quiet", "HEAD").text.strip().removeprefix("refs/heads/") or None


def branch_of(git: Git, commits: str) -> str | None:
    """The branch that a commit or a range belongs to. It need not be checked out."""
    last = git.commit(spans.split_range(commits)[-1])
    if last is None or last == git.commit("HEAD"):
        return current_branch(git)
    ending_there = git.line("for-each-ref", "--format=%(refname:lstrip=2)", f"--points-at={last}", "refs/heads")
    if ending_there:
        return ending_there.split("\n")[0]
    return current_branch(git) if git.is_ancestor(last, "HEAD") else None


def default_branch(git: Git, current: str | None) -> str | None:
    """None where there is nothing that the branch `current` could be merged into."""
    if git.commit("HEAD") is None:
        return None
    of_the_remote = git.attempt("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD").text.strip()
    configured = git.attempt("config", "init.defaultBranch").text.strip()
    for name in filter(None, (of_the_remote.removeprefix("origin/"), *USUAL_DEFAULT_BRANCHES, configured)):
        is_local = git.commit(f"refs/heads/{name}") is not None
        # On the default branch itself, the change is what has not been pushed.
        if git.commit(f"refs/remotes/origin/{name}") and (name == current or not is_local):
            return f"origin/{name}"
        if name == current and (tracked := git.attempt("rev-parse", "--abbrev-ref", f"{name}@{{upstream}}")).code == 0:
            return tracked.text.strip()
        if is_local:
            return None if name == current else name
    branches = git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split("\n")
    if branches == [current] and not git.line("remote"):
        return None
    hint = "Name it with --base REF, or review only uncommitted work with --diff."
    raise ResearchKitError("It is not clear which branch this one will be merged into.", hint)


def fork_from_default(git: Git, branch: str | None, tip: str) -> str | None:
    """The newest commit of `tip` that the default branch has too, if that can be told."""
    try:
        default = default_branch(git, branch)
        return spans.fork_point(git, default, tip)[0] if default else None
    except ResearchKitError:
        return None


def index_of_the_hook(git: Git) -> Path | None:
    """For `git commit -a` or `git commit FILE`, git gives its hook another index, which holds what is committed."""
    named = os.environ.get("GIT_INDEX_FILE")
    if not named:
        return None
    index = real_path(git.folder / named)
    is_of_this_repository = index.parent == real_path(git.line("rev-parse", "--absolute-git-dir"))
    return index if is_of_this_repository and index.is_file() else None
