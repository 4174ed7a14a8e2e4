"""The edits between two trees, made again on a third: what a rebase would do, with nothing checked out."""

from typing import NamedTuple

from researchkit.project.diff.changes import Change
from researchkit.project.frozen.store import DELETED, Store
from researchkit.project.git import IndexEntry


class Transplanted(NamedTuple):
    tree: str
    conflicts: set[str]  # these files are as the new base has them


def transplanted(store: Store, tree: str, *, old_base: str, new_base: str) -> Transplanted:
    if old_base == new_base:
        return Transplanted(tree, set())
    if tree in (old_base, new_base):
        return Transplanted(new_base, set())
    upstream = store.edits(old_base, new_base)
    entries = []
    conflicts = set()
    for ours in store.edits(old_base, tree).changes:
        arrived = upstream.by_new_name.get(ours.path) if ours.is_new else None
        theirs = upstream.by_old_name.get(ours.old_path)
        if arrived and arrived.is_new:
            conflicts |= set() if arrived.new_id == ours.new_id else {ours.path}
        elif theirs is None:
            entries += entries_after(ours)
        elif merged := _merged(store, ours, theirs):
            entries += entries_after(merged)
        elif ours.new_id != theirs.new_id:
            conflicts |= {ours.path, theirs.path}
    return Transplanted(store.edited(new_base, entries), conflicts)


def _merged(store: Store, ours: Change, theirs: Change) -> Change | None:
    """Our edit of a file, as an edit of their version of it."""
    if "D" in (ours.status, theirs.status) or ours.is_submodule or theirs.is_submodule:
        return None
    blob = store.merged(base=ours.old_id, one=ours.new_id, other=theirs.new_id)
    if blob is None:
        return None
    path = ours.path if ours.status == "R" else theirs.path
    mode = theirs.new_mode if ours.new_mode == ours.old_mode else ours.new_mode
    return ours._replace(old_path=theirs.path, path=path, new_mode=mode, new_id=blob)


def entries_after(change: Change) -> list[IndexEntry]:
    """For `Store.edited`, to make this change."""
    return [IndexEntry(change.old_path, DELETED, ""), IndexEntry(change.path, change.new_mode, change.new_id)]


def entries_before(change: Change) -> list[IndexEntry]:
    """To undo it."""
    return [IndexEntry(change.path, DELETED, ""), IndexEntry(change.old_path, change.old_mode, change.old_id)]
