"""A project as members may see it: confined to its folder, without ignored or hidden files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from researchkit.project import git
from researchkit.project.hidden import Hidden

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

    Rules = list[tuple[str, GitIgnoreSpec]]  # each with the folder that it applies to


class OffLimits(Exception):
    """A path that may not or cannot be opened. The text says why."""


class Tree:
    def __init__(self, root: Path, hidden: Sequence[str], extra: Sequence[Path] = ()) -> None:
        self.root = root
        self.hidden = Hidden(hidden)
        self.others = [Tree(folder, hidden) for folder in extra]

    @classmethod
    def from_scope(cls, scope: Mapping[str, Any]) -> "Tree":
        """From the JSON that the file server and the gate are given."""
        return cls(Path(scope["root"]), scope["hidden"], [*map(Path, scope["extra"])])

    def locate(self, path: str) -> tuple["Tree", str]:
        """The tree that holds `path`, and the real path within it. Links are resolved; nothing is opened."""
        try:
            real = Path(os.path.realpath(self.root / os.path.expanduser(path)))
        except ValueError:
            raise OffLimits("not a valid path") from None
        tree = next((tree for tree in (self, *self.others) if real.is_relative_to(tree.root)), None)
        if tree is None:
            raise OffLimits("outside the project")
        relative = real.relative_to(tree.root).as_posix()
        spelt = os.path.relpath(self.root / path, tree.root)
        if any(name + ("/" if os.path.isdir(real) else "") in self.hidden for name in (relative, spelt)):
            raise OffLimits("hidden because it may hold secrets")
        return tree, "" if relative == "." else relative

    def file(self, path: str) -> Path:
        """The real path of a regular file that may be read."""
        tree, relative = self.locate(path)
        real = tree.root / relative
        if not os.path.isfile(real):
            raise OffLimits("a folder" if os.path.isdir(real) else "no such file")
        return real

    @cached_property
    def files(self) -> list[str]:
        """Every file that is neither ignored nor hidden, sorted."""
        return sorted(name for name in set(_listing(self.root)) if name not in self.hidden)

    def shown(self, path: str) -> str:
        """`path` from the project's root, where it lies inside."""
        full = Path(os.path.normpath(self.root / path))
        return full.relative_to(self.root).as_posix() if full.is_relative_to(self.root) else str(full)


def _listing(root: Path) -> Iterator[str]:
    listed = git.Git(root)("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = git.names(listed)
    if listed.code or not names:  # no repository, or a folder that the enclosing one ignores
        yield from _walk(root, "", [])
        return
    # Git does not know `.ignore`, which search tools honour.
    rules = [rule for name in names if name.rpartition("/")[2] == ".ignore" for rule in _rules(root, name)]
    for name in names:
        if rules and _ignored(name, rules):
            continue
        full = f"{root}/{name}"
        if os.path.isfile(full):
            yield name
        elif os.path.isdir(full) and not os.path.islink(full) and os.path.exists(f"{full}/.git"):
            yield from (f"{name.rstrip('/')}/{inner}" for inner in _listing(Path(full)))  # a submodule


def _walk(root: Path, folder: str, rules: "Rules") -> Iterator[str]:
    rules = [*rules, *_rules(root, f"{folder}.gitignore"), *_rules(root, f"{folder}.ignore")]
    try:
        entries = list(os.scandir(root / folder))
    except OSError:
        return
    for entry in entries:
        name = folder + entry.name
        if entry.is_dir(follow_symlinks=False):
            if entry.name != ".git" and not _ignored(f"{name}/", rules):
                yield from _walk(root, f"{name}/", rules)
        elif os.path.isfile(entry) and not _ignored(name, rules):
            yield name


def _rules(root: Path, name: str) -> "Rules":
    path = root / name
    if os.path.islink(path) or not os.path.isfile(path):
        return []
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(path.read_text("utf-8-sig", errors="replace").splitlines())
    except (OSError, ValueError, re.error):
        return []
    return [(name.removesuffix(path.name), spec)]


def _ignored(name: str, rules: "Rules") -> bool:
    for folder, spec in reversed(rules):
        if name.startswith(folder) and (verdict := spec.check_file(name[len(folder) :]).include) is not None:
            return verdict
    return False
