"""The project as the index or a commit has it. Its files are written to a private folder as they are needed."""

import tempfile
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from researchkit.config import private
from researchkit.config.text import MIB
from researchkit.project.diff.span import INDEX as INDEX
from researchkit.project.git import SUBMODULE, Git
from researchkit.project.history_secrets import HistorySecrets
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Hidden, Missing, OffLimits, Tree


class Snapshot(Tree):
    """A link is a file that holds its target's name, as in git. Submodules are left out."""

    def __init__(
        self,
        root: Path,
        secrets: Secrets,
        version: str,
        store: Path,
        extra: Sequence[Path] = (),
        *,
        index_file: Path | None = None,
        checks_history: bool = True,
    ) -> None:
        """`version` is INDEX or the id of a commit. `store` is a private folder.

        Without `checks_history`, only its name can hide a file. That is quick, and not enough for a member.
        """
        super().__init__(root, secrets, extra)
        self.version = version
        self.folder = store
        self._git = Git(root, index_file)
        self._checks_history = checks_history
        self._writing = threading.Lock()

    @cached_property
    def _blobs(self) -> dict[str, str]:
        if self.version == INDEX:
            entries = [(entry.path, entry.mode, entry.id) for entry in self._git.index()]
        else:
            listed = (line.partition("\t") for line in self._git.listing("ls-tree", "-r", "-z", self.version))
            entries = [(path, fields.split()[0], fields.split()[2]) for fields, _, path in listed]
        is_plain = {"", ".", "..", ".git"}.isdisjoint  # a crafted tree can hold any name
        return {path: blob for path, mode, blob in entries if mode != SUBMODULE and is_plain(path.split("/"))}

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

    def is_hidden(self, relative: str) -> bool:
        if self.secrets.names(self.root / relative):
            return True
        return self._checks_history and self._past.hides(relative, self._blobs.get(relative))

    def is_folder(self, relative: str) -> bool:
        return not relative or any(name.startswith(f"{relative}/") for name in self._blobs)

    def has(self, relative: str) -> bool:
        return relative in self._blobs

    def content_of(self, relative: str) -> Path:
        if self.is_hidden(relative):
            raise Hidden
        if relative not in self._blobs:
            raise OffLimits("a folder") if self.is_folder(relative) else Missing()
        self.prepare([relative])
        return self.folder / relative

    def prepare(self, names: Sequence[str]) -> None:
        with self._writing, tempfile.TemporaryFile() as batch:
            wanted = [name for name in names if not (self.folder / name).exists()]
            if not wanted:
                return
            asked = "".join(f"{self._blobs[name]}\n" for name in wanted)
            self._git.run("cat-file", "--batch", stdin=asked.encode(), into=batch)
            batch.seek(0)
            for name in wanted:
                *_, size = batch.readline().split()
                if not size.isdigit():  # a partial clone lacks it
                    continue
                left = int(size)
                with open(private.make_dir((self.folder / name).parent) / Path(name).name, "wb") as file:
                    while left and (piece := batch.read(min(left, MIB))):
                        left -= file.write(piece)
                batch.readline()
