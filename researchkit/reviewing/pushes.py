"""From the lines that git gives a pre-push hook to the changes that are to be reviewed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from researchkit.errors import ResearchKitError
from researchkit.project.diff.span import empty_tree
from researchkit.project.git import Git
from researchkit.reviewing import scope as scopes
from researchkit.reviewing.scope import USUAL_DEFAULT_BRANCHES, Scope
from researchkit.text.wording import one_line

_LINE = re.compile(r"(.+) ([0-9a-f]{40,64}) (\S+) ([0-9a-f]{40,64})")
_HEADS = "refs/heads/"


class Push(NamedTuple):
    ref: str  # on the remote
    scope: Scope
    is_rewind: bool = False  # it takes commits off a default branch, and adds none


def pushes(git: Git, lines: str, remote: str | None) -> Iterator[Push]:
    """`remote` is the name that git gives the hook, if that was passed on. A ref with no new work is left out."""
    rows = []
    for line in filter(None, map(str.strip, lines.split("\n"))):
        row = _LINE.fullmatch(line)
        if row is None:
            hint = "--pre-push is for git's hook, which `researchkit install --git-hook` installs."
            raise ResearchKitError(f"{one_line(line, 100)!r} is not a line of a push.", hint)
        rows.append(row.groups())

    known = _Remotes(git, remote)
    reviewed = set()
    for local_ref, pushed, remote_ref, on_remote in rows:
        head = git.commit(pushed)
        if head is None or remote_ref.startswith("refs/notes/"):  # a deletion, or no code
            continue
        push = known.push_of(head, local_ref, remote_ref, git.commit(on_remote))
        if push and (push.scope.start, head) not in reviewed:
            reviewed.add((push.scope.start, head))
            yield push


class _Remotes:
    def __init__(self, git: Git, remote: str | None) -> None:
        self._git = git
        names = git.line("remote").split()
        self._receiving = [remote] if remote in names else names
        heads = (git.attempt("symbolic-ref", "--quiet", f"refs/remotes/{name}/HEAD").text.strip() for name in names)
        of_remotes = [
            head.removeprefix(f"refs/remotes/{name}/") for name, head in zip(names, heads, strict=True) if head
        ]
        configured = git.attempt("config", "init.defaultBranch").text.split()
        self._defaults = list(dict.fromkeys([*of_remotes, *USUAL_DEFAULT_BRANCHES, *configured]))
        self._refs = set(git.line("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split("\n"))
        trusted = [name for name in names if name in (*self._receiving, "origin", "upstream")]
        candidates = (f"refs/remotes/{name}/{default}" for default in self._defaults for name in trusted)
        self._published = [ref for ref in candidates if ref in self._refs]

    def push_of(self, head: str, local_ref: str, remote_ref: str, on_remote: str | None) -> Push | None:
        git = self._git
        is_to_default = remote_ref.removeprefix(_HEADS) in self._defaults
        if is_to_default and on_remote:
            start, base = self._after_upstreams_work(on_remote, head, remote_ref), None
        elif on_remote is None and not self._unpushed(head):
            return None
        else:
            start, base = self._fork(head, on_remote, is_to_default=is_to_default)
        if start == head:
            return None
        scope = Scope(
            kind="commit",
            words=f"the commits {start[:7]}..{head[:7]}, pushed to {remote_ref.removeprefix(_HEADS)}",
            start=start,
            end=head,
            head=head,
            base=base,
            ends_at_head=head == git.commit("HEAD"),
            branch=self._branch_of(local_ref, remote_ref),
        )
        return Push(remote_ref, scope, is_rewind=start == on_remote and git.is_ancestor(head, start))

    def _after_upstreams_work(self, on_remote: str, head: str, remote_ref: str) -> str:
        """A fork's default branch is brought up to date with other people's commits."""
        theirs = f"refs/remotes/upstream/{remote_ref.removeprefix(_HEADS)}"
        fork = self._git.attempt("merge-base", theirs, head).text.strip() if theirs in self._refs else ""
        return fork if fork and self._git.is_ancestor(on_remote, fork) else on_remote

    def _unpushed(self, head: str) -> list[str]:
        """Oldest first."""
        on_remotes = [f"--remotes={name}" for name in self._receiving]
        return self._git.line("rev-list", "--topo-order", "--reverse", head, "--not", *on_remotes, "--").split()

    def _fork(self, head: str, on_remote: str | None, *, is_to_default: bool) -> tuple[str, str | None]:
        """Where its own work begins, and the default branch that has all before it."""
        git = self._git
        local = [] if is_to_default else [_HEADS + name for name in self._defaults if _HEADS + name in self._refs]
        newest = None
        for ref in self._published or local:
            fork = git.attempt("merge-base", ref, head).text.strip()
            is_all_of_it = fork == head and not self._published  # such as a tag of a default branch that is not pushed
            if fork and not is_all_of_it and (newest is None or not git.is_ancestor(fork, newest[0])):
                newest = (fork, ref.removeprefix(_HEADS).removeprefix("refs/remotes/"))
        if newest:
            return newest
        if on_remote:
            return on_remote, None
        return git.commit(f"{self._unpushed(head)[0]}^") or empty_tree(git), None

    def _branch_of(self, local_ref: str, remote_ref: str) -> str | None:
        if local_ref.startswith(_HEADS):
            return local_ref.removeprefix(_HEADS)
        return scopes.branch_of(self._git, local_ref) or remote_ref.removeprefix(_HEADS)
