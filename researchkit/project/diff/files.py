"""A change, file by file and submodules included: each file's patch, or the reason that it has none."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import closing
from enum import Enum
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from researchkit.config.vendors import data
from researchkit.errors import ResearchKitError
from researchkit.project import contents
from researchkit.project.diff import changes, filters, patch_text
from researchkit.project.diff.changes import MAX_PATCH, Change, Patches
from researchkit.project.diff.moved_secrets import MovedSecrets
from researchkit.project.diff.span import Span, empty_tree
from researchkit.project.git import LINK, SUBMODULE, Git, GitError
from researchkit.project.tree import Tree
from researchkit.text import decoding
from researchkit.text.patterns import Patterns

_BINARY = re.compile(rb"^Binary files .* differ$", re.MULTILINE)


class Omission(Enum):
    """In the order in which they are reported."""

    SECRET = "may hold secrets"
    FILTERED = "git stores it through a filter, which is not run"
    BINARY = "binary"
    GENERATED = "generated, and no room is left"
    TOO_LARGE = "too large"
    UNREADABLE = "cannot be read"
    REPOSITORY = "another repository, whose changes are not here"
    UNDONE = "staged, and undone in the working tree"
    OUTSIDE = "outside the project's folder"


class ChangedFile(NamedTuple):
    name: str  # as a member would open it
    patch: str = ""
    omission: Omission | None = None
    is_generated: bool = False
    is_deleted: bool = False
    old_name: str | None = None  # of a file that was renamed


def changed_files(tree: Tree, git: Git, span: Span) -> Iterator[ChangedFile]:
    """`git` is at the top of the repository. The project may be a folder in it."""
    folder = "" if tree.root == git.folder else f"{tree.root.relative_to(git.folder).as_posix()}/"
    return _Repository(tree, git, span, folder=folder, prefix="").files()


@cache
def _likely_generated() -> Patterns:
    return Patterns([*data("generated")["surely"], *data("generated")["likely"]], ignore_case=True)


class _Repository:
    """The project's repository, or one of its submodules, whose path in the project is then `prefix`."""

    def __init__(self, tree: Tree, git: Git, span: Span, *, folder: str, prefix: str) -> None:
        self._tree = tree
        self._git = git
        self._span = span
        self._folder = folder
        self._prefix = prefix
        self._is_working_tree = span.end is None

    def files(self) -> Iterator[ChangedFile]:
        try:
            yield from self._files()
        except GitError as error:
            if not error.lacks_objects:
                raise
            raise ResearchKitError(
                f"This partial clone lacks files that the diff needs: {error.reason}.", self._how_to_fetch()
            ) from None

    def _how_to_fetch(self) -> str:
        compare = shlex.join(["git", "-C", str(self._git.folder), "diff", *self._span.arguments])
        return f"Run `{compare} >/dev/null`, which fetches them, or `git fetch --refetch --no-filter` for all."

    def _files(self) -> Iterator[ChangedFile]:
        git, span = self._git, self._span
        git.require_simple_patterns()
        tracked = changes.tracked(git, span)
        untracked = changes.untracked(git) if self._is_working_tree else []
        moved = MovedSecrets(git, span, tracked, self._tree.secrets)
        if any(change.is_new for change in (*tracked, *untracked)):
            moved.add_present(self._tree.secrets.found())
        inside = self._inside(tracked, untracked)
        paths = [change.path for change in inside]
        filtered = filters.unlike_what_is_stored(git, paths) if self._is_working_tree else set()
        marked = git.marked("linguist-generated", paths) | git.marked("linguist-vendored", paths)

        with closing(Patches(git, span, folder=self._folder, prefix=self._prefix)) as patches:
            for change in inside:
                found = self._file(change, patches, is_filtered=change.path in filtered)
                if found.patch and moved.are_in(change, found.patch):
                    found = ChangedFile(found.name, omission=Omission.SECRET)
                mask = self._tree.mask_for(found.name)
                found = found._replace(patch=patch_text.masked(found.patch, mask, partial(self._versions, change)))
                is_generated = change.path in marked or _likely_generated().covers(found.name)
                old_name = self._name(change.old_path) if change.status == "R" else None
                if found.patch or found.omission:
                    yield found._replace(is_generated=is_generated, is_deleted=change.status == "D", old_name=old_name)
        yield from self._submodules(inside)
        yield from self._outside(untracked)
        yield from self._undone()

    def _inside(self, tracked: list[Change], untracked: list[Change]) -> list[Change]:
        if self._folder:  # seen from a subfolder, a rename across its edge is an addition or a deletion
            relative = changes.tracked(self._git, self._span, f"--relative={self._folder}")
            tracked = [
                change._replace(path=self._folder + change.path, old_path=self._folder + change.old_path)
                for change in relative
            ]
        return [*tracked, *(change for change in untracked if change.path.startswith(self._folder))]

    def _name(self, path: str) -> str:
        return self._prefix + path.removeprefix(self._folder)

    def _file(self, change: Change, patches: Patches, *, is_filtered: bool) -> ChangedFile:
        name = self._name(change.path)
        if change.status == "?" and change.path.endswith("/"):
            return ChangedFile(name, omission=Omission.REPOSITORY)
        patch = None if change.status == "?" else patches.of(change)
        if patch and not patch.content and not patch.is_too_large:  # it was only touched
            return ChangedFile(name)
        if self._is_secret(change):
            return ChangedFile(name, omission=Omission.SECRET)
        if is_filtered and change.status != "D":
            return ChangedFile(name, omission=Omission.FILTERED)
        if patch is None:
            return _untracked_file(self._git.folder / change.path, name)
        if patch.is_too_large:
            return ChangedFile(name, omission=Omission.TOO_LARGE)
        content = patch_text.decoded(patch.content, partial(self._versions, change))
        if content is None or _BINARY.search(patch.content):
            return ChangedFile(name, omission=Omission.BINARY)
        return ChangedFile(name, content)

    def _versions(self, change: Change) -> list[bytes]:
        """The file before and after. One that does not exist, or is huge, is empty."""
        if change.is_submodule:
            return [b"", b""]
        old, new = (self._blob(object_id) for object_id in (change.old_id, change.new_id))
        path = self._git.folder / change.path
        if self._is_working_tree and path.is_file() and not path.is_symlink():
            new = contents.whole(path)
        return [old or b"", new or b""]

    def _blob(self, object_id: str) -> bytes | None:
        return self._git.blob(object_id, most=contents.MAX_WHOLE) if object_id.strip("0") else None

    def _is_secret(self, change: Change) -> bool:
        secrets = self._tree.secrets
        for path in {self._git.folder / change.old_path, self._git.folder / change.path}:
            if path.is_symlink() or path.is_dir():  # a link's patch is only where it leads
                is_hidden = secrets.names(path, is_folder=change.is_submodule)
            else:
                is_hidden = secrets.hides(path)
            if is_hidden:
                return True
        return False

    def _submodules(self, inside: list[Change]) -> Iterator[ChangedFile]:
        """Each is compared by a git of its own, as inert as this one. Left to itself, git would run their filters."""
        moved = {change.path: change for change in inside if change.new_mode == SUBMODULE}
        if self._is_working_tree:
            for path, mode, commit in self._git.index():
                if mode == SUBMODULE and path.startswith(self._folder):
                    moved.setdefault(path, Change("M", path, path, SUBMODULE, SUBMODULE, commit, commit))
        for change in moved.values():
            yield from self._submodule(change)

    def _submodule(self, change: Change) -> Iterator[ChangedFile]:
        folder = self._git.folder / change.path
        absent = ChangedFile(f"{self._name(change.path)}/", omission=Omission.REPOSITORY)
        if folder.is_symlink() or not os.path.exists(folder / ".git"):  # it is not checked out
            yield from [absent] if change.old_id != change.new_id else []
            return
        git = Git(folder)
        is_new = change.old_mode != SUBMODULE
        head = git.commit("HEAD" if self._is_working_tree else change.new_id)
        start = head if is_new else git.commit(change.old_id)  # all of a new library would drown the change
        if is_new or start is None or head is None:
            yield absent
        if head is None and not self._is_working_tree:
            return
        span = Span(start or head or empty_tree(git), None if self._is_working_tree else head, head)
        yield from _Repository(self._tree, git, span, folder="", prefix=absent.name).files()

    @cached_property
    def _differing(self) -> set[str]:
        return set(changes.differing_paths(self._git, self._span))

    def _outside(self, untracked: list[Change]) -> Iterator[ChangedFile]:
        if not self._folder:
            return
        for path in (*self._differing, *(change.path for change in untracked)):
            if not path.startswith(self._folder):
                yield ChangedFile(os.path.relpath(self._git.folder / path, self._tree.root), omission=Omission.OUTSIDE)

    def _undone(self) -> Iterator[ChangedFile]:
        """The next commit would hold these, though the working tree does not."""
        if not self._is_working_tree:
            return
        staged = changes.tracked(self._git, Span(self._span.head or self._span.start, None, None), "--cached")
        for change in staged:
            if change.path not in self._differing and change.path.startswith(self._folder):
                yield ChangedFile(self._name(change.path), omission=Omission.UNDONE)


def _untracked_file(path: Path, name: str) -> ChangedFile:
    try:
        if path.is_symlink():
            return ChangedFile(name, changes.new_file_patch(name, LINK, os.readlink(path)))
        with path.open("rb") as file:
            content = file.read(MAX_PATCH + 1)
        mode = "100755" if path.stat().st_mode & 0o100 else "100644"
    except OSError:
        return ChangedFile(name, omission=Omission.UNREADABLE)
    if len(content) > MAX_PATCH and b"\0" not in content:
        return ChangedFile(name, omission=Omission.TOO_LARGE)
    found = decoding.decode(content)
    if found is None:
        return ChangedFile(name, omission=Omission.BINARY)
    is_wide = b"\0" in content  # UTF-16, which git would call binary
    decoded = found.text if is_wide else content.decode(found.guessed or decoding.UTF8, "replace")
    return ChangedFile(name, changes.new_file_patch(name, mode, decoded))
