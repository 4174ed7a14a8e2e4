"""The index or the working tree as a tree in the store: the one that `git add --all` would make."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from researchkit.errors import ResearchKitError
from researchkit.project import contents
from researchkit.project.diff import filters
from researchkit.project.diff.changes import quoted
from researchkit.project.diff.files import Omission
from researchkit.project.frozen.store import DELETED, Store
from researchkit.project.git import LINK, SUBMODULE, Git, IndexEntry
from researchkit.project.secrets import Secrets

_LARGEST_BINARY = 256 * 1024  # bytes of a working file that is copied, though nobody will review it
_STATUS = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty")


class Frozen(NamedTuple):
    tree: str  # of the whole repository
    left_out: dict[str, Omission]  # the working files that it has as they are staged, or not at all


class _Status(NamedTuple):
    path: str
    staged: IndexEntry | None = None  # where that is not as it was committed
    working_mode: str | None = None  # where the file is not as it is staged; empty for an untracked one
    committed_id: str = ""
    has_conflict: bool = False


def index(store: Store, git: Git, head: str) -> Frozen:
    """`head` is the tree that is checked out. `git` may have the index of a hook."""
    git.require_simple_patterns(store.entries_of(head))
    statuses = list(_statuses(git, "--untracked-files=no"))
    for status in statuses:
        if status.has_conflict:
            raise ResearchKitError(
                f"{status.path} has a conflict, so it is not staged.", "Resolve it and stage it first."
            )
    return Frozen(store.edited(head, [status.staged for status in statuses if status.staged]), {})


def working_tree(store: Store, git: Git, head: str, secrets: Secrets) -> Frozen:
    committed = store.entries_of(head)
    git.require_simple_patterns(committed)
    statuses = list(_statuses(git, "--untracked-files=all"))
    entries = {status.path: status.staged for status in statuses if status.staged}
    edited = [status for status in statuses if status.working_mode is not None]
    filtered = filters.unlike_what_is_stored(git, [status.path for status in edited])

    left_out = dict.fromkeys(_submodules_with_edits(git, committed), Omission.REPOSITORY)
    files = []
    for status in edited:
        path = git.folder / status.path
        if status.working_mode == DELETED:
            entries[status.path] = IndexEntry(status.path, DELETED, "")
        elif status.working_mode == SUBMODULE:
            entries[status.path] = IndexEntry(status.path, SUBMODULE, Git(path).commit("HEAD") or status.committed_id)
        elif path.is_symlink():
            entries[status.path] = IndexEntry(status.path, LINK, store.add(os.fsencode(os.readlink(path))))
        elif omission := _reason_to_leave_out(path, status, secrets, is_filtered=status.path in filtered):
            left_out[status.path.removesuffix("/")] = omission
        else:
            files.append(status)

    ids = _hashed(store, git, head, [status.path for status in files])
    keeps_modes = bool(files) and git.attempt("config", "--bool", "core.fileMode").text.strip() != "false"
    for status in files:
        is_executable = keeps_modes and os.access(git.folder / status.path, os.X_OK)
        mode = status.working_mode or ("100755" if is_executable else "100644")
        entries[status.path] = IndexEntry(status.path, mode, ids[status.path])
        if status.staged and ids[status.path] == status.committed_id:
            left_out[status.path] = Omission.UNDONE
    return Frozen(store.edited(head, list(entries.values())), left_out)


def _statuses(git: Git, untracked: str) -> Iterator[_Status]:
    for record in git.listing(*_STATUS, untracked):
        if record.startswith("? "):
            yield _Status(record[2:], working_mode="")
        elif record.startswith("u "):
            *_, working_mode, _, _, _, path = record.split(" ", 10)
            yield _Status(path, working_mode=working_mode, has_conflict=True)
        elif record.startswith("1 "):
            _, letters, _, _, staged_mode, working_mode, committed_id, staged_id, path = record.split(" ", 8)
            yield _Status(
                path,
                staged=None if letters[0] == "." else IndexEntry(path, staged_mode, staged_id),
                working_mode=None if letters[1] == "." else working_mode,
                committed_id=committed_id,
            )


def _submodules_with_edits(git: Git, committed: Sequence[IndexEntry]) -> Iterator[str]:
    """Each is asked by a git of its own, as inert as this one. Left to itself, git would run their filters."""
    for entry in committed:
        folder = git.folder / entry.path
        if entry.mode == SUBMODULE and not folder.is_symlink() and os.path.exists(folder / ".git"):
            inner = Git(folder)
            inner.require_simple_patterns()
            if inner.listing(*_STATUS):
                yield entry.path


def _reason_to_leave_out(path: Path, status: _Status, secrets: Secrets, *, is_filtered: bool) -> Omission | None:
    if path.is_dir():
        return Omission.REPOSITORY
    if secrets.hides(path):
        return Omission.SECRET
    if not path.is_file() or not os.access(path, os.R_OK):
        return Omission.UNREADABLE
    size = path.stat().st_size
    if (is_filtered or size > _LARGEST_BINARY) and contents.looks_binary(path):
        return Omission.BINARY
    if is_filtered:
        return Omission.FILTERED
    is_new = not status.committed_id.strip("0")
    return Omission.TOO_LARGE if is_new and size > contents.MAX_WHOLE else None


def _hashed(store: Store, git: Git, head: str, paths: list[str]) -> dict[str, str]:
    """With their line ends as git would store them. It leaves alone a file that was committed with CRLF."""
    if not paths:
        return {}
    line_ends = git.attempt("config", "core.autocrlf").text.strip() or "false"
    settings = ("-c", f"core.autocrlf={line_ends}", "-c", "core.safecrlf=false", "-c", "core.bare=false")
    hasher = Git(git.folder, store.writer.variables | {"GIT_WORK_TREE": str(git.folder)})
    hasher.filters = set()

    with_cr = [path for path in paths if _has_cr(git.folder / path)]
    listed = (
        store.reader.attempt("grep", "-z", "-l", "-e", "\r", head, "--", *with_cr[:2000]).stdout if with_cr else b""
    )
    as_they_are = {os.fsdecode(name).removeprefix(f"{head}:") for name in listed.split(b"\0") if name}

    ids: dict[str, str] = {}
    converted = [path for path in paths if path not in as_they_are]
    for names, options in ((converted, ()), (sorted(as_they_are), ("--no-filters",))):
        if names:
            asked = os.fsencode("".join(f"{quoted(name)}\n" for name in names))
            hashed = hasher.run(*settings, "hash-object", "-w", *options, "--stdin-paths", stdin=asked)
            ids.update(zip(names, hashed.decode().split(), strict=True))
    return ids


def _has_cr(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\r" in file.read(8000)
