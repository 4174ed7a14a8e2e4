"""All that the members of a turn may read: the project, added folders, and attachments offered as files."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from researchkit.project import masking
from researchkit.project.history_secrets import HistorySecrets
from researchkit.project.masking import Mask
from researchkit.project.tree import Missing, OffLimits, Tree

ATTACHMENT = "attachment:"


class OpenFile(NamedTuple):
    name: str  # as the member should call it
    path: Path
    mask: Mask = masking.masked


class View:
    def __init__(self, tree: Tree | None, attachments: Mapping[str, Path] | None = None) -> None:
        """`attachments` are by their names, which start with ATTACHMENT."""
        self._tree = tree
        self.attachments = dict(attachments or {})
        self._pasts: dict[Path, HistorySecrets] = {}
        self._lock = threading.Lock()

    @property
    def has_project(self) -> bool:
        return self._tree is not None

    @property
    def tree(self) -> Tree:
        if self._tree is None:
            raise OffLimits(f"you can open only these attachments: {', '.join(self.attachments)}")
        return self._tree

    def attachment(self, path: str) -> OpenFile | None:
        """A model may leave the prefix out, which is understood unless the path could be the project's."""
        file_name = path.removeprefix(ATTACHMENT).rpartition("/")[2]
        name = ATTACHMENT + file_name
        if name not in self.attachments:
            return None
        if path.startswith(ATTACHMENT) or not self._means_the_project(path):
            return OpenFile(name, self.attachments[name])
        return None

    def open(self, path: str) -> OpenFile:
        if attachment := self.attachment(path):
            return attachment
        name = self.tree.name_of(path)
        return OpenFile(name, path=self.tree.file(path), mask=self.tree.mask_for(name))

    def past_of(self, tree: Tree) -> HistorySecrets:

        with self._lock:
            if tree.root not in self._pasts:
                self._pasts[tree.root] = HistorySecrets(tree.root, tree.secrets)
            return self._pasts[tree.root]

    def _means_the_project(self, path: str) -> bool:
        try:
            self.tree.file(path)
        except Missing:
            return "/" in path
        except OffLimits:
            return False
        return True
