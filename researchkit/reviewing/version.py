"""Freezing a change: its two trees, which stay as they are whatever the user does next."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from researchkit.project.diff.files import Omission
from researchkit.project.diff.span import empty_tree
from researchkit.project.frozen import freezing
from researchkit.project.frozen.freezing import Frozen
from researchkit.project.frozen.store import DELETED, Store
from researchkit.project.frozen.transplanting import transplanted
from researchkit.project.git import Git, IndexEntry
from researchkit.project.secrets import Secrets
from researchkit.reviewing import scope as scopes
from researchkit.reviewing.findings import Trees
from researchkit.reviewing.scope import INDEX, Scope


class FrozenChange(NamedTuple):
    scope: Scope
    whole: Trees  # of the repository
    trees: Trees  # of the project's folder
    folder: str  # the project's path in the repository, with a slash at the end, if it is not the top
    left_out: dict[str, Omission]  # working files that the head lacks, by their paths in the repository
    ruling: str  # the tree of the repository whose rules and settings count


def freeze(
    store: Store, git: Git, scope: Scope, project: Path, secrets: Secrets, texts: Mapping[str, str]
) -> FrozenChange:
    """`git` is at the top of the repository. `texts` are those of the files that are reviewed whole, by name."""
    head, left_out = _head(store, git, scope, secrets)
    if texts:
        by_path = {(project / name).relative_to(git.folder).as_posix(): text for name, text in texts.items()}
        whole, left_out = _adding(store, head, by_path), {}
    else:
        whole = Trees(base=_base(store, git, scope), head=head)
    ruling = store.tree_of(scope.ruled_by) if scope.ruled_by else whole.base
    if project == git.folder:
        return FrozenChange(scope, whole, whole, "", left_out, ruling)
    folder = project.relative_to(git.folder).as_posix()
    trees = Trees(base=store.tree_of(whole.base, folder), head=store.tree_of(whole.head, folder))
    return FrozenChange(scope, whole, trees, f"{folder}/", left_out, ruling)


def _adding(store: Store, tree: str, texts: Mapping[str, str]) -> Trees:
    entries = [IndexEntry(path, "100644", store.add(text.encode(errors="replace"))) for path, text in texts.items()]
    without = [IndexEntry(path, DELETED, "") for path in texts]
    return Trees(base=store.edited(tree, without), head=store.edited(tree, entries))


def _head(store: Store, git: Git, scope: Scope, secrets: Secrets) -> Frozen:
    committed = store.tree_of(scope.head or empty_tree(git))
    if scope.end is None:
        return freezing.working_tree(store, git, committed, secrets)
    if scope.end != INDEX:
        return Frozen(committed, {})
    if of_the_hook := scopes.index_of_the_hook(git):
        git = git.with_variables(GIT_INDEX_FILE=str(of_the_hook))
    return freezing.index(store, git, committed)


def _base(store: Store, git: Git, scope: Scope) -> str:
    """The start, with all that a merge of the default branch has brought in since. That is other people's work."""
    start = store.tree_of(scope.start)
    merged_in = _merged_in(git, scope)
    if merged_in is None:
        return start
    shared = git.attempt("merge-base", scope.start, merged_in).text.strip()
    if shared in ("", merged_in):
        return start
    return transplanted(store, start, old_base=store.tree_of(shared), new_base=store.tree_of(merged_in)).tree


def _merged_in(git: Git, scope: Scope) -> str | None:
    """The newest commit of the default branch that the change has through a merge, finished or not."""
    is_uncommitted = scope.end in (None, INDEX)
    if is_uncommitted and (being_merged := git.commit("MERGE_HEAD")):
        return scopes.fork_from_default(git, scope.branch, being_merged)
    commits = scope.span.commits
    if scope.kind == "branch" or commits is None or not git.run("rev-list", "--merges", "-1", commits, "--"):
        return None
    fork = scopes.fork_from_default(git, scope.branch, str(scope.head))
    own_line = git.line("rev-list", "--first-parent", commits, "--").split("\n")
    return None if fork in own_line else fork
