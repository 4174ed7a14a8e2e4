"""The files in a project that members may not read."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

# Packages ship test keys by the hundred, and none of them is the user's.
_THIRD_PARTY = {"node_modules", "site-packages"}


class Hidden:
    """Matches gitignore patterns, in any letter case because some file systems ignore it."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = list(patterns)

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        from pathspec import GitIgnoreSpec

        compiled = (pattern.regex for pattern in GitIgnoreSpec.from_lines(self.patterns).patterns)
        sources = [re.sub(r"\(\?P<\w+>", "(?:", str(regex.pattern)) for regex in compiled if regex]
        # Most patterns start with "at any depth". Saying that once makes a large project several times quicker.
        depth = "^(?:.+/)?"
        floating = "|".join(source.removeprefix(depth) for source in sources if source.startswith(depth))
        others = [source for source in sources if not source.startswith(depth)]
        return re.compile("|".join([f"(?:^|/)(?:{floating or '(?!)'})", *others]), re.IGNORECASE | re.DOTALL)

    def __contains__(self, relative: str) -> bool:
        """A folder's path ends in a slash."""
        return self._regex.search(relative) is not None

    def find(self, root: Path) -> list[Path]:
        """What exists now and matches, ignored by git or not. A link counts as what it points to."""
        found = {Path(os.path.realpath(root / relative)) for relative in self._walk(str(root), "")}
        return sorted(path for path in found if path.is_relative_to(root) and path != root)

    def seen_from(self, inner: Path, root: Path) -> list[str]:
        """Patterns, written from the subfolder `inner`, for what these hide there when they apply from `root`."""
        prefix = f"{inner.relative_to(root).as_posix()}/"
        return [literal(name.removeprefix(prefix).rstrip("/")) for name in self._walk(str(root), prefix)]

    def _walk(self, root: str, folder: str) -> Iterator[str]:
        try:
            entries = list(os.scandir(f"{root}/{folder}"))
        except OSError:
            return
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            relative = folder + entry.name + ("/" if is_folder else "")
            if relative in self:
                if not (is_folder and os.path.exists(f"{entry.path}/pyvenv.cfg")):  # a virtualenv called .env
                    yield relative
            elif is_folder and entry.name not in _THIRD_PARTY and not relative.endswith(".git/objects/"):
                yield from self._walk(root, relative)


def literal(relative: str) -> str:
    """The pattern that matches this one path."""
    escaped = re.sub(r"([\\*?\[\] ])", r"\\\1", relative)
    return "/" + "".join(character if character.isprintable() else "?" for character in escaped)  # one line
