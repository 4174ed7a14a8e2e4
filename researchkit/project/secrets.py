"""What members may not read. A secret is known by where it really is, whatever name or folder it is reached by."""

import os
import re
import threading
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from researchkit.config.paths import real_path, repository_root
from researchkit.config.settings import Settings, project_hides
from researchkit.config.vendors import data, secret_patterns
from researchkit.errors import ResearchKitError
from researchkit.project import masking
from researchkit.project.git import Git
from researchkit.project.masking import Mask
from researchkit.project.stores import hidden_places
from researchkit.text.patterns import Patterns

# Packages ship test keys by the hundred, and none of them is the user's.
_THIRD_PARTY = {"node_modules", "site-packages"}
_MOST_SEARCHED = 500_000  # entries; a home folder can have millions
_MOST_IN_A_STORE = 5000  # files looked at in each, to know them under another name


class Rule(NamedTuple):
    """Gitignore patterns that apply from a folder down."""

    root: str
    patterns: list[str]
    is_built_in: bool = False


def rules_by_folder(patterns: Mapping[str, list[str]]) -> list[Rule]:
    return [Rule(folder, lines) for folder, lines in patterns.items() if lines]


class _Names:
    """They are matched in any letter case and Unicode form, because some file systems ignore both."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._matchers = [(_folded(root).rstrip("/") + "/", Patterns(map(_folded, lines))) for root, lines, _ in rules]

    def cover(self, folded_path: str, *, is_folder: bool = False) -> bool:
        return any(
            folded_path.startswith(root) and patterns.covers(folded_path[len(root) :], is_folder=is_folder)
            for root, patterns in self._matchers
        )


class Secrets:
    def __init__(
        self, folders: Sequence[Path], rules: Sequence[Rule], places: Iterable[Path] = (), unmasked: Sequence[Rule] = ()
    ) -> None:
        """`folders` are those that members may read. `places` are hidden with all that is in them."""
        self.folders = list(folders)
        self.places = set(places)
        self._rules = rules
        self.notices: list[str] = []
        self._unmasked = unmasked
        self._hidden_names = _Names(rules)
        self._chosen_names = _Names(rule for rule in rules if not rule.is_built_in)
        self._unmasked_names = _Names(unmasked)
        self._place_prefixes = tuple(_folded(f"{place}/") for place in self.places)
        self._searching = threading.RLock()
        self._found: list[Path] | None = None
        self._aliases: set[str] | None = None
        self._inodes: set[tuple[int, int]] | None = None

    @classmethod
    def of(
        cls, folders: Sequence[Path], settings: Settings, *, search: bool = True, project_configs: bool = True
    ) -> "Secrets":
        """The built-in patterns, the user's, and those of each folder's config and of the configs above it.

        Without `search`, what lies below the folders is not looked through for links to secrets.
        """
        built_in = [pattern for pattern in secret_patterns() if pattern not in settings.unhide]
        rules = [Rule("/", [pattern for pattern in built_in if "/" in pattern], is_built_in=True)]
        absolute = [os.path.expanduser(pattern) for pattern in settings.unhide if pattern.startswith(("/", "~/"))]
        unmasked = [Rule("/", absolute)]
        notices = []
        for folder in folders:
            top = repository_root(folder) or _home_above(folder) or folder
            rules += [Rule(str(root), built_in, is_built_in=True) for root in {folder, top}]
            rules += [Rule(str(root), list(settings.hide)) for root in {folder, top} if settings.hide]
            unmasked += [Rule(str(root), list(settings.unhide)) for root in {folder, top}]
            levels = [level for level in (folder, *folder.parents) if level.is_relative_to(top)]
            for level in levels if project_configs else ():
                patterns, ignored = project_hides(level)
                if patterns:
                    rules.append(Rule(str(level), list(patterns)))
                if level == folders[0]:
                    notices += ignored
        secrets = cls(folders, rules, hidden_places(built_in, folders), unmasked)
        for folder in (folder for folder in folders if secrets.names(folder, is_folder=True)):
            notices.append(f"Members can read nothing in {folder}: it is hidden, because it may hold secrets.")
        secrets.notices = notices
        if not search:
            secrets._found, secrets._aliases = [], set()
        return secrets

    def in_folder(self, folder: Path) -> "Secrets":
        """The same rules, for finding what they hide in a larger folder."""
        return self if folder in self.folders else Secrets([folder], self._rules, self.places, self._unmasked)

    def with_rules(self, more: Sequence[Rule]) -> "Secrets":
        return Secrets(self.folders, [*self._rules, *more], self.places, self._unmasked)

    def mask_for(self, path: Path | str) -> Mask:
        """What the text of the file at this absolute path goes through before a member gets it."""
        return masking.unmasked if self._unmasked_names.cover(_folded(path)) else masking.masked

    def names(self, path: Path | str, *, is_folder: bool = False) -> bool:
        """Whether this absolute path is hidden as it is spelt. The file need not exist."""
        spelt = _folded(path)
        if f"{spelt}/".startswith(self._place_prefixes):
            return True
        if self._hidden_names.cover(spelt, is_folder=is_folder):
            return True
        return spelt.endswith("/config") and _is_bare_repository(os.path.dirname(path))

    def hides_by_choice(self, path: Path | str) -> bool:
        """Whether a `hide` names it. All of such a file is secret, and not only its credentials."""
        return self._chosen_names.cover(_folded(path))

    def hides(self, path: Path | str, *, search: bool = True) -> bool:
        """Whether this absolute path is hidden, or is another way to something that is.

        Without `search` only its names count. That is quick in any project, and not enough to show a file's content.
        """
        real = os.path.realpath(path)
        is_folder = os.path.isdir(real)
        if any(self.names(spelling, is_folder=is_folder) for spelling in {os.path.normpath(path), real}):
            return True
        if not search:
            return False
        aliases = self.aliases()
        if aliases and not aliases.isdisjoint(map(_folded, (Path(real), *Path(real).parents))):
            return True
        return not is_folder and self._is_hard_link(real)

    def aliases(self) -> set[str]:
        """Secrets whose own names do not show it: what a link such as `.env` leads to, and what git encrypts."""
        with self._searching:
            if self._aliases is None:
                self._aliases = {_folded(path) for path in self._search(links_only=True)}
            return self._aliases

    def found(self) -> list[Path]:
        """The real paths of what is hidden in the folders now. They are searched once, by whoever asks first."""
        with self._searching:
            if self._found is None:
                self._found = self._search(links_only=False)
            return self._found

    def _search(self, *, links_only: bool) -> list[Path]:
        found = set()
        for folder in self.folders:
            found.update(_encrypted_files(folder))
            for entry in self._named_entries(folder, links_only=links_only):
                real = real_path(entry.path)
                if not any(readable.is_relative_to(real) for readable in self.folders):
                    found.add(real)
        return sorted(found)

    def _named_entries(self, root: Path, *, links_only: bool) -> Iterator[os.DirEntry[str]]:
        """The shallowest first, so that what a limit leaves out is what lies deepest."""
        waiting = deque([str(root)])
        seen = 0
        while waiting and seen < _MOST_SEARCHED:
            entries = _entries(waiting.popleft())
            seen += len(entries)
            for entry in entries:
                if entry.is_symlink():
                    if self.names(entry.path, is_folder=os.path.isdir(entry)):
                        yield entry
                elif not entry.is_dir():
                    if not links_only and self.names(entry.path):
                        yield entry
                elif self.names(entry.path, is_folder=True):
                    if not links_only and not os.path.exists(f"{entry.path}/pyvenv.cfg"):  # a virtualenv called .env
                        yield entry
                elif entry.name not in _THIRD_PARTY and not entry.path.endswith("/.git/objects"):
                    waiting.append(entry.path)

    def _is_hard_link(self, real: str) -> bool:
        try:
            status = os.stat(real)
        except OSError:
            return False
        if status.st_nlink < 2:
            return False
        with self._searching:
            if self._inodes is None:
                nearby = [entry.path for folder in self._folders_above() for entry in _entries(str(folder))]
                tops = [*self.found(), *(self.places - {Path("/proc")}), *filter(self.names, nearby)]
                self._inodes = {inode for top in tops for inode in _inodes_under(str(top))}
        return (status.st_dev, status.st_ino) in self._inodes

    def _folders_above(self) -> set[Path]:
        return {level for folder in self.folders for level in (folder, *folder.parents)}


def _folded(path: Path | str) -> str:
    spelt = str(path)
    return spelt.lower() if spelt.isascii() else unicodedata.normalize("NFC", spelt.casefold())


def _home_above(folder: Path) -> Path | None:
    home = real_path(Path.home())
    return home if folder.is_relative_to(home) else None


def _is_bare_repository(folder: str) -> bool:
    """One that is called .git is left to the patterns, so that `unhide` can lift them."""
    looks_like_one = os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects")
    return looks_like_one and not folder.endswith("/.git")


def _encrypted_files(folder: Path) -> list[Path]:
    """The working files that git would encrypt before storing them."""
    if repository_root(folder) is None:
        return []
    git = Git(folder)
    drivers = [name for name in git.filters if re.search(data("secrets")["encrypting_filters"], name, re.IGNORECASE)]
    if not drivers:
        return []
    try:
        files = [*(entry.path for entry in git.index()), *git.untracked()]
        filters = git.attribute("filter", files)
    except ResearchKitError:
        return []
    return [folder / name for name, driver in filters.items() if driver in drivers]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _inodes_under(top: str) -> Iterator[tuple[int, int]]:
    waiting = deque([top])
    for _ in range(_MOST_IN_A_STORE):
        if not waiting:
            return
        path = waiting.popleft()
        try:
            status = os.lstat(path)
        except OSError:
            continue
        yield status.st_dev, status.st_ino
        if not os.path.islink(path):
            waiting.extend(entry.path for entry in _entries(path))
