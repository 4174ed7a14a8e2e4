"""The files of a change, sorted into those to review and those that are only named."""

import hashlib
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from researchkit.errors import Kind, ResearchKitError
from researchkit.project import contents
from researchkit.project.diff.changes import differing_paths
from researchkit.project.diff.files import ChangedFile, Omission, changed_files, is_generated_by_name
from researchkit.project.diff.span import Span
from researchkit.project.git import Git
from researchkit.project.snapshot import Snapshot
from researchkit.project.tree import OffLimits, Tree
from researchkit.reviewing import versions
from researchkit.reviewing.findings import NamedFile
from researchkit.text.escaping import well_formed
from researchkit.text.patterns import Patterns

MAX_CHANGE = 20_000_000  # characters of diff: about 130 parts
_SHOULD_BE_REVIEWED = (Omission.TOO_LARGE, Omission.UNREADABLE)
_NOT_PART_OF_A_DIGEST = ("diff --git ", "index ", "--- ", "+++ ", "rename ", "similarity ")


class Change(NamedTuple):
    files: dict[str, ChangedFile]  # to review, by name
    skipped: list[NamedFile]
    unreviewable: list[NamedFile]
    names: set[str]  # of all that the change touches, in the project
    renames: dict[str, str]  # the new name of each file that has one
    digest: str  # of everything, so it changes even when a file that is not reviewed does


class Selection:
    """What `--path` chooses: files, folders and globs, from the project's root."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._globs = Patterns([path for path in paths if any(mark in path for mark in "*?")])

    def has(self, name: str) -> bool:
        if not self.paths or "." in self.paths:
            return True
        return any(f"{name}/".startswith(f"{path}/") for path in self.paths) or self._globs.covers(name)


def from_the_root(path: str, *, here: Path, project: Path) -> str:
    full = Path(os.path.normpath(here / os.path.expanduser(well_formed(path))))
    if not full.is_relative_to(project):
        raise ResearchKitError(f"--path {path} is outside the project, {project}.", "Name a file or folder in it.")
    return full.relative_to(project).as_posix()


def collect(tree: Tree, base: Snapshot, git: Git, span: Span, selection: Selection) -> Change:
    change = Change(files={}, skipped=[], unreviewable=[], names=set(), renames={}, digest="")
    everything = hashlib.sha256(span.start.encode())
    marks_hold = cache(lambda: _has_the_marks_of_the_base(git, span.start))
    size = 0
    for file in changed_files(tree, git, span):
        version = _version_on_disk(tree.root / file.name) if file.omission else digest_of(file)
        file = file._replace(name=_as_text(file.name), old_name=file.old_name and _as_text(file.old_name))
        everything.update(f"{file.name}{version}".encode())
        change.names.add(file.name)
        if file.old_name and file.old_name != file.name:
            change.renames[file.old_name] = file.name
        if not selection.has(file.name) and not (file.old_name and selection.has(file.old_name)):
            continue
        if is_generated_by_name(file.name) and is_generated_by_name(file.old_name or file.name):
            change.skipped.append(_named(file, "generated"))
            continue
        file = _as_it_can_be_reviewed(file, tree, base)
        if file.is_generated and not is_generated_by_name(file.name) and marks_hold():
            change.skipped.append(_named(file, "generated"))
        elif file.omission in _SHOULD_BE_REVIEWED:
            change.unreviewable.append(_named(file, file.omission.value))
        elif file.omission:
            change.skipped.append(_named(file, file.omission.value))
        else:
            change.files[file.name] = file
            size += len(file.patch)
            _require_reviewable(size)
    _sort_out_moves(change)
    return change._replace(digest=everything.hexdigest()[:16])


def _as_text(name: str) -> str:
    """Two names that are not UTF-8 stay two."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _version_on_disk(path: Path) -> str:
    try:
        status = path.lstat()
    except OSError:
        return "gone"
    return f"{status.st_size}:{status.st_mtime_ns}"


def _named(file: ChangedFile, reason: str) -> NamedFile:
    return NamedFile(path=file.name, reason=reason)


def _as_it_can_be_reviewed(file: ChangedFile, tree: Tree, base: Snapshot) -> ChangedFile:
    if isinstance(tree, Snapshot) and file.omission is not Omission.OUTSIDE and tree.is_hidden(file.name):
        return file._replace(patch="", omission=Omission.SECRET)
    if file.omission is not Omission.BINARY:
        return file
    # Git also calls a text file binary when it is UTF-16, or when a .gitattributes says so.
    new = versions.text_in(tree, file.name)
    if new is None:
        return file._replace(omission=Omission.TOO_LARGE) if _is_huge_text(tree, file.name) else file
    old = versions.text_in(base, file.old_name or file.name) or ""
    patch = versions.patch_between(old, new, file.name)
    return file._replace(patch=patch, omission=None) if patch else file


def _is_huge_text(tree: Tree, name: str) -> bool:
    try:
        path = tree.file(name)
        return path.stat().st_size > contents.MAX_WHOLE and not contents.looks_binary(path)
    except (OffLimits, OSError):
        return False


def _require_reviewable(size: int) -> None:
    if size > MAX_CHANGE:
        message = f"The change is over {MAX_CHANGE:,} characters, which is more than one review takes."
        raise ResearchKitError(message, "Review it a folder at a time, with --path DIR.", kind=Kind.TOO_LARGE)


def _has_the_marks_of_the_base(git: Git, start: str) -> bool:
    """Git reads .gitattributes from the working tree, and a change must not excuse its own files as generated."""
    edited = [*differing_paths(git, Span(start, None, None)), *git.untracked()]
    return not any(os.path.basename(name) == ".gitattributes" for name in edited)


def _sort_out_moves(change: Change) -> None:
    """Until it is staged, git shows a move as one file deleted and another added."""
    deleted = {_whole_content(file): file for file in change.files.values() if file.is_deleted}
    deleted.pop("", None)
    for file in list(change.files.values()):
        header = file.patch.partition("\n@@")[0]
        if "\nnew file mode" in header and (source := deleted.pop(_whole_content(file), None)):
            del change.files[source.name]
            change.renames[source.name] = file.name
            old_name = source.name
        elif file.old_name and header == file.patch and "\nold mode" not in header:
            old_name = file.old_name
        else:
            continue
        if is_generated_by_name(old_name):  # nobody has reviewed it under that name either
            change.files[file.name] = file
            continue
        del change.files[file.name]
        change.skipped.append(_named(file, f"only moved, from {old_name}"))


def _whole_content(file: ChangedFile) -> str:
    """A digest of the lines of a file that is added or deleted. Empty if it has none."""
    lines = file.patch.partition("\n@@")[2].split("\n")[1:]
    if not lines:
        return ""
    return hashlib.sha256(os.fsencode("\n".join(line[1:] for line in lines))).hexdigest()


def digest_of(file: ChangedFile) -> str:
    """The same after a rebase or a rename, as long as the edits and the lines around them are."""
    header, _, hunks = file.patch.partition("\n@@")
    lines = [line for line in header.split("\n") if not line.startswith(_NOT_PART_OF_A_DIGEST)]
    lines += [line for line in hunks.split("\n")[1:] if not line.startswith("@@")]
    return hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()[:16]
