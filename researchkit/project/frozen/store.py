"""A private git repository for frozen trees. It reads the user's objects, and touches and runs nothing of theirs."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import IO

from researchkit.config.paths import bundled_dir
from researchkit.project.diff.changes import parse_raw, quoted
from researchkit.project.frozen.edits import Edits
from researchkit.project.git import SUBMODULE, Git, IndexEntry

OBJECTS = "objects"  # the folder of a session's materials in which its trees are kept
DELETED = "000000"  # as a mode
_ALONE = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


class Store:
    def __init__(self, repository: Git, folder: Path, kept: Path | None = None) -> None:
        """`folder` is a temporary one. `kept` has the objects that earlier turns packed."""
        self.folder = folder
        self._kept = [kept] if kept else []
        bare = folder / "frozen.git"
        object_format, _, theirs = repository.line(
            "rev-parse", "--show-object-format", "--git-path", OBJECTS
        ).partition("\n")
        self._no_id = "0" * (40 if object_format == "sha1" else 64)
        _create(bare, object_format)

        # Git refreshes the time of any object that it is asked to write and can already see.
        self.writer = Git(folder, {"GIT_DIR": str(bare), **_ALONE})
        self.writer.filters = set()
        self.reader = self.writer.with_objects(repository.folder / theirs, *self._kept)
        self.repository = repository.with_objects(bare / OBJECTS, *self._kept)
        self.edits = cache(self._edits)
        self.entries_of = cache(self.reader.entries_of)

    def _edits(self, old: str, new: str) -> Edits:
        return Edits(self.reader, old, new)

    def tree_of(self, commit: str, folder: str = "") -> str:
        """Of a commit or a tree, or of a folder in it. A folder that it lacks is empty."""
        found = self.repository.attempt("rev-parse", "--verify", "--quiet", f"{commit}:{folder}")
        tree = found.text.strip()
        if not folder or (tree and self.repository.line("cat-file", "-t", tree) == "tree"):
            return tree or self.repository.line("rev-parse", f"{commit}^{{tree}}")
        return self.writer.line("mktree")

    def add(self, content: bytes) -> str:
        return self.writer.run("hash-object", "-w", "--no-filters", "--stdin", stdin=content).decode().strip()

    def edited(self, tree: str, entries: Sequence[IndexEntry]) -> str:
        """The tree with these entries in place of its own."""
        if not entries:
            return tree
        index = self._new_index()
        self.reader.with_variables(GIT_INDEX_FILE=index).run("read-tree", tree)
        return self._filled(index, entries).line("write-tree", "--missing-ok")

    def with_attributes(self, entries: Sequence[IndexEntry]) -> Git:
        """A git that knows no other .gitattributes than these."""
        index = self._new_index()
        self._filled(index, entries)
        return self.reader.with_variables(GIT_INDEX_FILE=index)

    def _new_index(self) -> str:
        return f"{tempfile.mkdtemp(dir=self.folder)}/index"

    def _filled(self, index: str, entries: Sequence[IndexEntry]) -> Git:
        deletions_first = sorted(entries, key=lambda entry: entry.mode != DELETED)
        lines = (f"{mode} {object_id or self._no_id}\t{path}\0" for path, mode, object_id in deletions_first)
        git = self.writer.with_variables(GIT_INDEX_FILE=index)
        git.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)))
        return git

    def merged(self, *, base: str, one: str, other: str) -> str | None:
        """The blob with the edits of both. None where they conflict."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        paths = [folder / name for name in ("one", "base", "other")]
        for path, blob in zip(paths, (one, base, other), strict=True):
            with path.open("wb") as file:
                self.reader.run("cat-file", "blob", blob, into=file)
        done = self.writer.attempt("merge-file", "--stdout", *map(str, paths))
        return None if done.code else self.add(done.stdout)

    def pack(self, base: str, trees: Iterable[str], files: Iterable[str]) -> dict[str, IO[bytes]]:
        """What a session must keep of these trees and does not have yet, by its path in `kept`.

        That is all that was made here, and the blobs in `files`. So they outlast a rewritten commit.
        """
        folders = {base}
        blobs = set()
        for tree in set(trees):
            changes = parse_raw(self.reader.run("diff-tree", "-r", "-t", "-z", "--no-renames", base, tree))
            folders |= {tree, *(change.new_id for change in changes if change.new_mode == "040000")}
            blobs |= {change.new_id for change in changes if change.new_mode not in (DELETED, SUBMODULE)}
        wanted = folders | _present(self.writer, blobs) | blobs.intersection(files)
        if self._kept:
            wanted -= _present(self.writer.with_variables(GIT_OBJECT_DIRECTORY=str(self._kept[0])), wanted)
        if not wanted:
            return {}
        made = self.folder / "pack"
        digest = self.reader.run("pack-objects", "--quiet", "--window=0", str(made), stdin=_lines(wanted)).decode()
        name = f"pack/pack-{os.urandom(8).hex()}"
        return {name + ending: open(f"{made}-{digest.strip()}{ending}", "rb") for ending in (".pack", ".idx")}


def stand_in_repository(project: Path, folder: Path) -> Git:
    """For a project that has none: an empty one in `folder`, to which all the project's files are new."""
    bare = folder / "stand-in.git"
    _create(bare, "sha1")
    return Git(project, {"GIT_DIR": str(bare), "GIT_WORK_TREE": str(project), **_ALONE})


def _create(bare: Path, object_format: str) -> None:
    for folder in (OBJECTS, "refs"):
        (bare / folder).mkdir(parents=True)
    (bare / "HEAD").write_text("ref: refs/heads/none\n")
    drivers = bundled_dir() / "data" / "functions"
    settings = [
        "[core]\nrepositoryformatversion = 1\nbare = true",
        f"attributesFile = {quoted(str(drivers / 'attributes'), always=True)}",
        f"[extensions]\nobjectformat = {object_format}",
        (drivers / "config").read_text(),
    ]
    (bare / "config").write_bytes(os.fsencode("\n".join(settings)))


def _lines(ids: Iterable[str]) -> bytes:
    return "".join(f"{object_id}\n" for object_id in sorted(ids)).encode()


def _present(git: Git, ids: set[str]) -> set[str]:
    answers = git.attempt("cat-file", "--batch-check=%(objectname)", stdin=_lines(ids)).text if ids else ""
    return ids.intersection(answers.split("\n"))
