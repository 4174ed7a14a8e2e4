"""Which two versions of a repository are compared."""

import os
import shlex
from typing import NamedTuple

from researchkit.errors import ResearchKitError, closest
from researchkit.project.git import Git
from researchkit.text.wording import one_line

_UNSHALLOW = "Run `git fetch --unshallow`, and fetch the base branch if it is missing."


class Span(NamedTuple):
    start: str  # a commit, or the empty tree
    end: str | None  # a commit or a tree, or None for the working tree
    head: str | None  # the last commit that is part of the change

    @property
    def arguments(self) -> list[str]:
        return [self.start] if self.end is None else [self.start, self.end]

    @property
    def commits(self) -> str | None:
        return None if self.head in (None, self.start) else f"{self.start}..{self.head}"


def empty_tree(git: Git) -> str:
    return git.line("hash-object", "-t", "tree", os.devnull)


def since(git: Git, base: str | None, *, uncommitted: bool) -> tuple[Span, list[str]]:
    """From the merge base with `base`, or else from HEAD. Also gives notices."""
    head = git.commit("HEAD")
    if head is None and git.attempt("symbolic-ref", "--quiet", "HEAD").code:
        git.run("rev-parse", "--verify", "HEAD^{commit}")  # not a branch with no commit yet, so git says what is wrong
    end = None if uncommitted else head
    if base is None:
        return Span(head or empty_tree(git), end, head), []
    start, notices = fork_point(git, base)
    return Span(start, end, head), notices


def of_commits(git: Git, revision: str) -> Span:
    """One commit, which is compared with its first parent, or a range, which is compared from its merge base."""
    first, _, last = split_range(revision)
    end = commit_named(git, last)
    if first is None:
        parent = git.commit(f"{end}^")
        if parent is None and git.is_shallow():
            raise ResearchKitError(f"This clone is shallow, and lacks the parent of {revision}.", _UNSHALLOW)
        return Span(parent or empty_tree(git), end, end)
    if first == empty_tree(git):  # how a hook names a whole history
        return Span(first, end, end)
    fork = git.attempt("merge-base", commit_named(git, first), end)
    if fork.code:
        raise ResearchKitError(f"{first} shares no history with the end of its range here.", _history_hint(git))
    return Span(fork.text.strip(), end, end)


def split_range(revision: str) -> tuple[str | None, str, str]:
    """Its first end, its dots and its last end. A single commit has only the last."""
    first, dots, last = revision.partition("..." if "..." in revision else "..")
    return (first or "HEAD", dots, last or "HEAD") if dots else (None, "", revision)


def commit_named(git: Git, revision: str) -> str:
    commit = git.commit(revision) if revision else None
    if commit is None:
        raise ResearchKitError(f"{one_line(revision, 80)!r} is not a commit.", _history_hint(git))
    return commit


def _history_hint(git: Git) -> str:
    if git.is_shallow():
        return "This clone is shallow: run `git fetch --unshallow`."
    return "Give --commit a commit, or a range such as main..HEAD."


def fork_point(git: Git, base: str, tip: str = "HEAD") -> tuple[str, list[str]]:
    """A local branch is often behind its remote, and would then bring in other people's merged work."""
    start = _merge_base(git, base, tip)
    notices = []
    for remote in _remote_branches(git, base):
        later = _merge_base(git, remote, tip)
        if later is None or later == start:
            continue
        if start is None:
            start, notices = later, [f"{base} has no merge base with HEAD here, so {remote} is the base."]
        elif git.is_ancestor(start, later):
            start, notices = later, [f"{base} is behind {remote}, so {remote} is the base."]
    is_shallow = git.is_shallow()
    if is_shallow and (start is None or git.run("rev-list", "--max-parents=0", f"{start}..{tip}")):
        raise ResearchKitError(f"This clone is shallow, and lacks the history back to {base!r}.", _UNSHALLOW)
    if start is None:
        raise ResearchKitError(f"{base!r} has no merge base with {tip[:12]}.", _hint(git, base))
    return start, notices


def _merge_base(git: Git, revision: str, tip: str) -> str | None:
    commit = git.commit(revision)
    if commit is None:
        return None
    found = git.attempt("merge-base", commit, tip)
    return None if found.code else found.text.strip()


def _remote_branches(git: Git, base: str) -> list[str]:
    if base.startswith("-") or base == "HEAD" or any(character in base for character in "~^@\0"):  # not a branch
        return []
    tracked = git.attempt("rev-parse", "--abbrev-ref", f"{base}@{{upstream}}")
    candidates = [f"origin/{base}", f"upstream/{base.removeprefix('origin/')}"]
    if tracked.code == 0:
        candidates.insert(0, tracked.text.strip())
    return [name for name in dict.fromkeys(candidates) if git.commit(f"refs/remotes/{name}")]


def _hint(git: Git, base: str) -> str:
    if ".." in base:
        return f"Give --base one side of the range, such as {shlex.quote(base.partition('..')[0] or 'main')}."
    branches = git.line("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes").split("\n")
    match = closest(base, [branch for branch in branches if branch != base])
    return f"Did you mean {match}?" if match else "Give --base a branch, tag or commit."
