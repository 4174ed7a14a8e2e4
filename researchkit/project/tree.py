"""A project as members may see it: confined to its folders, without hidden files."""

import os
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from researchkit.config.paths import real_path
from researchkit.project import listing
from researchkit.project.masking import Mask
from researchkit.project.secrets import Secrets


class OffLimits(Exception):
    """A path that may not or cannot be opened. The text says why."""


class Outside(OffLimits):
    def __init__(self) -> None:
        super().__init__("outside the project")


class Hidden(OffLimits):
    def __init__(self) -> None:
        super().__init__("hidden because it may hold secrets")


class Missing(OffLimits):
    def __init__(self) -> None:
        super().__init__("no such file")


class Absent(OffLimits):
    def __init__(self) -> None:
        super().__init__("tracked by git, and not in this checkout")


class Tree:
    """The working tree. `snapshot.Snapshot` is the same for a commit or a frozen tree."""

    def __init__(self, root: Path, secrets: Secrets, extra: Sequence[Path] = ()) -> None:
        self.root = root
        self.folder = root  # where the files' contents are
        self.secrets = secrets
        self.others = [Tree(folder, secrets) for folder in extra]
        self._listing = threading.Lock()
        self._names: list[str] | None = None

    def locate(self, path: str, *, search: bool = True) -> tuple["Tree", str]:
        """The tree that holds `path`, and the real path within it. Links are resolved; nothing is opened.

        `search` is as in `Secrets.hides`.
        """
        try:
            spelt = self.root / os.path.expanduser(path)
            real = self.resolve(spelt)
        except (ValueError, RecursionError):
            raise OffLimits("not a valid path") from None
        tree = next((tree for tree in (self, *self.others) if real.is_relative_to(tree.root)), None)
        if tree is None:
            raise Outside
        if self.secrets.hides(spelt, search=search):
            raise Hidden
        relative = real.relative_to(tree.root).as_posix()
        return tree, "" if relative == "." else relative

    def file(self, path: str) -> Path:
        """Where the content is of a regular file that may be read."""
        tree, relative = self.locate(path)
        return tree.content_of(relative)

    def mask_for(self, name: str) -> Mask:
        """`name` is as `name_of` gives it."""
        return self.secrets.mask_for(self.root / name)

    def name_of(self, path: str) -> str:
        """One name for a file, however it was spelt: from the project's root, or else absolute."""
        tree, relative = self.locate(path)
        return self.shown(str(tree.root / relative))

    def shown(self, path: str) -> str:
        """`path` from the project's root, where it lies inside."""
        full = Path(os.path.normpath(self.root / path))
        return full.relative_to(self.root).as_posix() if full.is_relative_to(self.root) else str(full)

    def resolve(self, spelt: Path) -> Path:
        return real_path(spelt)

    def pinned(self, revision: str) -> str:
        """`revision` as it reads from this version of the project."""
        return revision

    def is_folder(self, relative: str) -> bool:
        return os.path.isdir(self.root / relative)

    def has(self, relative: str) -> bool:
        return os.path.isfile(f"{self.root}/{relative}")

    def require_file(self, relative: str) -> None:
        if self.is_folder(relative):
            raise OffLimits("a folder")
        if self.has(relative):
            return
        if any(lies_in(name, relative) or lies_in(relative, name) for name in self.absent):
            raise Absent
        raise Missing

    def content_of(self, relative: str) -> Path:
        self.require_file(relative)
        return self.root / relative

    def prepare(self, names: Sequence[str]) -> None:
        """Have these files in `folder`, for a search."""

    def list_files(self) -> list[str]:
        return listing.files_in(self.root)

    @property
    def names(self) -> list[str]:
        """What is not ignored, sorted, and listed once. Some may be hidden, or gone: `file` has the last word."""
        with self._listing:
            if self._names is None:
                self._names = sorted(set(self.list_files()))
            return self._names

    @cached_property
    def absent(self) -> list[str]:
        """The files and submodules that belong to it, and whose content is not on this machine."""
        return listing.absent_from(self.root)

    @cached_property
    def files(self) -> list[str]:
        """Those of `names` that no name hides."""
        return [name for name in self.names if not self.secrets.names(f"{self.root}/{name}")]


def lies_in(name: str, folder: str) -> bool:
    """Whether it is that folder, or in it. The root is the empty name."""
    return not folder or f"{name}/".startswith(f"{folder}/")
