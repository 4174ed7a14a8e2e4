"""The project as a commit or a frozen tree has it. Its files are written to a private folder as they are needed."""

import re
import tempfile
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from researchkit.config import private
from researchkit.project.diff.span import split_range
from researchkit.project.git import SUBMODULE, Git, IndexEntry
from researchkit.project.history_secrets import HistorySecrets
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Absent, Hidden, OffLimits, Tree
from researchkit.text.decoding import MIB

_PLAIN_REVISION = re.compile(r"(?P<start>HEAD|[0-9a-fA-F]{4,64})(?P<steps>(?:[~^][0-9]*)*)")


class Version(NamedTuple):
    commit: str | None  # where its history begins; None before the first commit
    tree: str | None = None  # of the project's folder, in place of the commit's own
    checks_history: bool = True  # otherwise only its name can hide a file, as in the working tree
    is_sealed: bool = False  # nothing that came after `commit` can be reached


class Snapshot(Tree):
    """A link is a file that holds its target's name, as in git. Submodules are left out."""

    def __init__(self, git: Git, secrets: Secrets, version: Version, store: Path, extra: Sequence[Path] = ()) -> None:
        """`git` is in the project's folder, and can read that version. `store` is a private folder."""
        super().__init__(git.folder, secrets, extra)
        self.version = version
        self.folder = store
        self._git = git
        self._writing = threading.Lock()

    @cached_property
    def _entries(self) -> list[IndexEntry]:
        commit, tree = self.version.commit, self.version.tree
        entries = self._git.entries_of("--full-tree", tree) if tree else self._git.entries_of(str(commit))
        is_plain = {"", ".", "..", ".git"}.isdisjoint  # a crafted tree can hold any name
        return [entry for entry in entries if is_plain(entry.path.split("/"))]

    @cached_property
    def _blobs(self) -> dict[str, str]:
        return {entry.path: entry.id for entry in self._entries if entry.mode != SUBMODULE}

    @cached_property
    def absent(self) -> list[str]:
        """It gains what a partial clone turns out to lack."""
        return [entry.path for entry in self._entries if entry.mode == SUBMODULE]

    def blob_of(self, relative: str) -> str | None:
        return self._blobs.get(relative)

    def list_files(self) -> list[str]:
        return list(self._blobs)

    @cached_property
    def _past(self) -> HistorySecrets:
        return HistorySecrets(self.root, self.secrets)

    def resolve(self, spelt: Path) -> Path:
        """The working tree's links say nothing about this version."""
        inside = self.root / self.shown(str(spelt))
        return inside if inside.is_relative_to(self.root) else super().resolve(spelt)

    def pinned(self, revision: str) -> str:
        """The user may check out another branch meanwhile."""
        if self.version.is_sealed:
            first, dots, last = split_range(revision)
            return (self._in_its_past(first) + dots if first else "") + self._in_its_past(last)
        return re.sub(r"(?<![\w/-])HEAD(?![\w/-])", self.version.commit or "HEAD", revision)

    def _in_its_past(self, revision: str) -> str:
        """A branch or a tag is not looked up at all, and a later commit is refused as if there were none."""
        tip = str(self.version.commit)
        plain = _PLAIN_REVISION.fullmatch(revision or "HEAD")
        start = plain and self._git.commit(tip if plain["start"] == "HEAD" else plain["start"])
        is_named_truly = plain and start and (plain["start"] == "HEAD" or start.startswith(plain["start"].lower()))
        if plain and start and is_named_truly and self._git.is_ancestor(start, tip):
            return start + plain["steps"]
        raise OffLimits("not a commit here. Give HEAD, HEAD~N or an id from `log`")

    def is_hidden(self, relative: str) -> bool:
        if self.secrets.names(self.root / relative):
            return True
        return self.version.checks_history and self._past.hides(relative, self._blobs.get(relative))

    def is_folder(self, relative: str) -> bool:
        return not relative or any(name.startswith(f"{relative}/") for name in self._blobs)

    def has(self, relative: str) -> bool:
        return relative in self._blobs

    def require_file(self, relative: str) -> None:
        if self.is_hidden(relative):
            raise Hidden
        if not self.has(relative):  # to tell a folder takes a look at every name
            super().require_file(relative)

    def content_of(self, relative: str) -> Path:
        self.require_file(relative)
        self.prepare([relative])
        if not (self.folder / relative).exists():
            raise Absent
        return self.folder / relative

    def bytes_of(self, relative: str, *, most: int) -> bytes:
        """Without writing them anywhere."""
        self.require_file(relative)
        content = self._git.blob(self._blobs[relative], most=most)
        if content is None:
            raise OffLimits("a file that is too large, or that this clone lacks")
        return content

    def prepare(self, names: Sequence[str]) -> None:
        with self._writing, tempfile.TemporaryFile() as batch:
            unwritten = [name for name in names if not (self.folder / name).exists()]
            sizes = self._git.sizes(self._blobs[name] for name in unwritten)
            wanted = [name for name in unwritten if sizes[self._blobs[name]] is not None]
            self.absent.extend(sorted(set(unwritten).difference(wanted, self.absent)))
            if not wanted:
                return
            asked = "".join(f"{self._blobs[name]}\n" for name in wanted)
            self._git.run("cat-file", "--batch", stdin=asked.encode(), into=batch)
            batch.seek(0)
            for name in wanted:
                left = int(batch.readline().split()[-1])
                with open(private.make_dir((self.folder / name).parent) / Path(name).name, "wb") as file:
                    while left and (piece := batch.read(min(left, MIB))):
                        left -= file.write(piece)
                batch.readline()
