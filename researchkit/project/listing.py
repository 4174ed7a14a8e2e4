"""The files in a folder that a search looks at: all but what git, a `.gitignore` or an `.ignore` leaves out."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from researchkit.errors import ResearchKitError
from researchkit.project.git import LINK, SUBMODULE, Git, IndexEntry
from researchkit.text.patterns import Patterns

MAX_IGNORE_FILE = 200_000  # bytes; what follows is not applied
_SKIP_WORKTREE = "S"


class _IgnoreFile(NamedTuple):
    folder: str  # from the root, ending in a slash
    patterns: Patterns


def files_in(root: Path) -> list[str]:
    """A tracked file that has been deleted is still listed."""
    git = Git(root)
    try:
        tracked = git.index()
        untracked = git.untracked()
    except ResearchKitError:  # no repository, or one that git cannot list
        return list(_walk(root))
    if not tracked and not untracked:  # a folder that the enclosing repository ignores
        return list(_walk(root))
    names = [entry.path for entry in tracked if entry.mode != SUBMODULE and not _is_link_to_no_file(root, entry)]
    names += [name for name in untracked if os.path.isfile(f"{root}/{name}")]
    for inner in _inner_repositories(root, tracked, untracked):
        names += [f"{inner}/{name}" for name in files_in(root / inner)]
    return _without_dot_ignored(root, names)


def absent_from(root: Path) -> list[str]:
    """The files that a sparse checkout leaves out, and the submodules that are not checked out."""
    try:
        entries = Git(root).listing("ls-files", "-z", "-t", "--stage")
    except ResearchKitError:
        return []
    absent = []
    for entry in entries:
        description, _, name = entry.partition("\t")
        tag, mode, *_ = description.split(" ")
        is_empty_submodule = mode == SUBMODULE and not os.path.exists(root / name / ".git")
        is_left_out = tag == _SKIP_WORKTREE and not os.path.lexists(root / name)
        if is_empty_submodule or is_left_out:
            absent.append(name)
    return absent


def _inner_repositories(root: Path, tracked: list[IndexEntry], untracked: list[str]) -> Iterator[str]:
    submodules = [entry.path for entry in tracked if entry.mode == SUBMODULE]
    clones = [name.removesuffix("/") for name in untracked if name.endswith("/")]
    for inner in submodules + clones:
        if not os.path.islink(root / inner) and os.path.exists(root / inner / ".git"):
            yield inner


def _without_dot_ignored(root: Path, names: list[str]) -> list[str]:
    """Git does not know `.ignore`, which search tools honour."""
    ignore_files = _read_ignore_files(root, filter(_is_dot_ignore, names))
    for folder, patterns in ignore_files:
        names = [name for name in names if not (name.startswith(folder) and patterns.covers(name[len(folder) :]))]
    return names


def even_ignored(root: Path) -> list[str]:
    return sorted(_walk(root, honour_ignore_files=False))


def _is_dot_ignore(name: str) -> bool:
    return name.endswith("/.ignore") or name == ".ignore"


def _is_link_to_no_file(root: Path, entry: IndexEntry) -> bool:
    return entry.mode == LINK and not os.path.isfile(root / entry.path)


def _walk(root: Path, *, honour_ignore_files: bool = True) -> Iterator[str]:
    waiting: list[tuple[str, list[_IgnoreFile]]] = [("", [])]
    while waiting:
        folder, inherited = waiting.pop()
        ignore_files = inherited
        if honour_ignore_files:
            ignore_files = inherited + _read_ignore_files(root, [f"{folder}.gitignore", f"{folder}.ignore"])
        try:
            entries = list(os.scandir(root / folder))
        except OSError:
            continue
        for entry in entries:
            name = folder + entry.name
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or _is_ignored(name, ignore_files, is_folder=is_folder):
                continue
            if is_folder:
                waiting.append((f"{name}/", ignore_files))
            elif os.path.isfile(entry):
                yield name


def _read_ignore_files(root: Path, names: Iterable[str]) -> list[_IgnoreFile]:
    """One that is missing, unreadable or a link is passed over."""
    ignore_files = []
    for name in names:
        path = root / name
        if os.path.islink(path) or not os.path.isfile(path):
            continue
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = file.read(MAX_IGNORE_FILE).split("\n")
        except OSError:
            continue
        ignore_files.append(_IgnoreFile(folder=name.removesuffix(path.name), patterns=Patterns(lines)))
    return ignore_files


def _is_ignored(name: str, ignore_files: list[_IgnoreFile], *, is_folder: bool) -> bool:
    for folder, patterns in reversed(ignore_files):
        verdict = patterns.verdict(name[len(folder) :], is_folder=is_folder)
        if verdict is not None:
            return verdict
    return False
