"""What is left out of a review. The base decides that, and the caller, but never the change itself."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from researchkit.config.documents import MAX_SETTINGS, toml_in
from researchkit.config.settings import PROJECT_CONFIG, ProjectSettings, ReviewSettings, load_settings, project_settings
from researchkit.config.vendors import data
from researchkit.errors import ResearchKitError
from researchkit.project import contents
from researchkit.project.frozen.store import Store
from researchkit.project.git import LINK, Git, could_hang_git
from researchkit.project.secrets import Rule, Secrets
from researchkit.reviewing import dismissed_file
from researchkit.reviewing.version import FrozenChange
from researchkit.text.decoding import MIB
from researchkit.text.escaping import well_formed
from researchkit.text.patterns import Patterns


class Selection:
    """Files, folders and globs, from the project's root."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._globs = Patterns([path for path in paths if any(mark in path for mark in "*?")])

    def has(self, name: str) -> bool:
        is_below = any(path == "." or f"{name}/".startswith(f"{path}/") for path in self.paths)
        return is_below or self._globs.covers(name)


def from_the_root(flag: str, path: str | Path, *, here: Path, project: Path) -> str:
    full = Path(os.path.normpath(here / os.path.expanduser(well_formed(str(path)))))
    if not full.is_relative_to(project):
        raise ResearchKitError(f"{flag} {path} is outside the project, {project}.", "Name a file or folder in it.")
    return full.relative_to(project).as_posix()


class Skips:
    """Names are from the project's root."""

    def __init__(self, store: Store, frozen: FrozenChange, paths: Sequence[str], excluded: Sequence[str]) -> None:
        self.skips_generated = True
        self._folder = frozen.folder
        self._paths = Selection(paths or ["."])
        self._excluded = Selection(excluded)
        top = store.repository.folder
        self._project = top / frozen.folder
        self._attributes = _attributes_of(store, frozen.ruling)
        self._marks: dict[str, dict[str, str]] = {"linguist-generated": {}, "linguist-vendored": {}, "filter": {}}

        at_base, at_head = {}, {}
        for level, before, after in _configs(store, frozen):
            at_base[level] = before
            at_head[level] = after
        self._excluded_by_config = [(level, Patterns(each.review.exclude)) for level, each in at_base.items()]
        tables = [each.review for each in at_base.values() if each.review.fail_on]
        self.fail_on = next(iter(tables), ReviewSettings()).fail_on

        bare = Secrets.of([self._project], load_settings(), search=False, project_configs=False)
        self._hidden_at_base = bare.with_rules(
            [Rule(str(top / level), [*each.hide]) for level, each in at_base.items()]
        )
        # What the change adds is hidden from members too, and so it stays unreviewed.
        self.hide = {str(top / level): [*at_base[level].hide, *at_head[level].hide] for level in at_base}

    def look_up(self, names: Sequence[str]) -> None:
        """Before `reason` is asked about them."""
        for attribute, values in self._marks.items() if self._attributes else ():
            assert self._attributes
            values |= self._attributes.attribute(attribute, [self._folder + name for name in names], cached=True)

    def is_chosen(self, name: str) -> bool:
        """By --path and --exclude."""
        return self._paths.has(name) and not self._excluded.has(name)

    def is_outside_the_paths(self, name: str) -> bool:
        return not self._paths.has(name)

    def reason(self, name: str) -> str | None:
        """Why a file of this name is only named."""
        if self._excluded.has(name):
            return "excluded"
        if name in self._paths.paths:
            return None
        path = self._folder + name
        if path == dismissed_file.FILE:
            return "it is the list of dismissals"
        if any(patterns.covers(path.removeprefix(level)) for level, patterns in self._excluded_by_config):
            return "excluded"
        marks = {self._marks[attribute].get(path) for attribute in ("linguist-generated", "linguist-vendored")}
        is_generated = bool(marks - {None}) or _surely_generated().covers(name)
        return "generated" if self.skips_generated and is_generated and "unset" not in marks else None

    def is_filtered_at_base(self, name: str) -> bool:
        return self._marks["filter"].get(self._folder + name, "unset") != "unset"

    def is_hidden_at_base(self, name: str) -> bool:
        return self._hidden_at_base.names(self._project / name)


@cache
def _surely_generated() -> Patterns:
    return Patterns(data("generated")["surely"])


def _attributes_of(store: Store, base: str) -> Git | None:
    entries = store.entries_of(base)
    files = [entry for entry in entries if os.path.basename(entry.path) == ".gitattributes" and entry.mode != LINK]
    contents_of = {entry: store.reader.blob(entry.id, most=MIB) for entry in files}
    usable = [entry for entry, content in contents_of.items() if content and not could_hang_git(content)]
    return store.with_attributes(usable) if usable else None


def _configs(store: Store, frozen: FrozenChange) -> Iterator[tuple[str, ProjectSettings, ProjectSettings]]:
    """The project's folder, those above it, and those in it that have a config: each with that at the base and head."""
    project = PurePosixPath(frozen.folder)
    own = [f"{folder}/" if folder.parts else "" for folder in (project, *project.parents)]
    trees = (frozen.ruling, frozen.whole.head)
    paths = {entry.path for tree in trees for entry in store.entries_of(tree)}
    levels = sorted(path.removesuffix(PROJECT_CONFIG) for path in paths if f"/{path}".endswith(f"/{PROJECT_CONFIG}"))
    inner = [level for level in levels if level.startswith(frozen.folder) and level not in own]
    for level in (each for each in (*own, *inner) if each in levels):
        path = level + PROJECT_CONFIG
        before, after = (store.reader.blob(f"{tree}:{path}", most=MAX_SETTINGS) for tree in trees)
        if level in inner:  # it is another project's, which decides only what of its own is hidden
            at_base, at_head = (ProjectSettings(hide=_if_valid(content, path).hide) for content in (before, after))
            yield level, at_base, at_head
        else:
            yield level, _if_valid(before, path), _settings_in(after, path)


def _if_valid(content: bytes | None, path: str) -> ProjectSettings:
    try:
        return _settings_in(content, path)
    except ResearchKitError:
        return ProjectSettings()


def _settings_in(content: bytes | None, path: str) -> ProjectSettings:
    try:
        text = contents.decoded(content or b"")
    except contents.Binary:
        raise ResearchKitError(f"{path} is not text.", "Save it as UTF-8.") from None
    return project_settings(toml_in(text, path), path, "hide", "review")
