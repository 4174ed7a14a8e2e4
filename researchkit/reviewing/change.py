"""The files that differ from an earlier tree, sorted into those to review and those that are only named."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from researchkit.errors import Kind, ResearchKitError
from researchkit.project.diff.changes import Change
from researchkit.project.diff.files import Omission
from researchkit.project.diff.moved_secrets import MovedSecrets
from researchkit.project.frozen.patches import ShownPatches
from researchkit.project.frozen.store import Store
from researchkit.project.git import names
from researchkit.project.snapshot import Snapshot
from researchkit.reviewing.findings import NamedFile
from researchkit.reviewing.skipping import Skips
from researchkit.reviewing.version import FrozenChange
from researchkit.text.escaping import well_formed

MAX_CHANGE = 20_000_000  # characters of diff: about 130 parts
_HELD_BACK = "held back, as it may hold a secret from another file"
_NEWLY_HIDDEN = "it is hidden, and was not at the base"
_MOST_MOVES = 50  # whose old names are searched for
_SUBMODULE = "a submodule or another repository, whose files are not covered"


def as_text(name: str) -> str:
    """Two names that are not UTF-8 stay two."""
    return os.fsencode(name).decode(errors="backslashreplace")


@dataclass
class Files:
    patches: dict[str, str] = field(default_factory=dict)  # to review, by name
    skipped: list[NamedFile] = field(default_factory=list)
    unreviewable: list[NamedFile] = field(default_factory=list)
    not_shown: list[str] = field(default_factory=list)  # all that differ and have no patch, but for mere moves
    moves: dict[str, tuple[str, str]] = field(default_factory=dict)  # of each mere move, its old name and its patch
    size: int = 0

    def name(self, path: str, reason: str, *, should_be_reviewed: bool = False) -> None:
        named = self.unreviewable if should_be_reviewed else self.skipped
        named.append(NamedFile(path=as_text(path), reason=reason))

    def add(self, path: str, patch: str) -> None:
        self.patches[as_text(path)] = well_formed(patch)
        self.size += len(patch)
        if self.size > MAX_CHANGE:
            message = f"The change is over {MAX_CHANGE:,} characters, which is more than one review takes."
            raise ResearchKitError(message, "Review it a folder at a time, with --path DIR.", kind=Kind.TOO_LARGE)


class Sorter:
    def __init__(self, store: Store, frozen: FrozenChange, head: Snapshot, skips: Skips) -> None:
        self._store = store
        self._frozen = frozen
        self._head = head
        self._skips = skips
        self.held_back: set[str] = set()
        self.change = self._whole_change()

    def _whole_change(self) -> Files:
        frozen = self._frozen
        everything = self._store.edits(*frozen.whole.both).changes
        moved = MovedSecrets(self._store.repository, frozen.scope.span, everything, self._head.secrets)
        if any(change.is_new for change in everything):
            moved.add_present(self._head.secrets.found())
        files = self._since(frozen.trees.base, moved)
        self._name_what_is_left_out(files)
        for path in (*(change.path for change in everything), *frozen.left_out):
            if not path.startswith(frozen.folder):
                files.name(os.path.relpath(f"/{path}", f"/{frozen.folder}"), Omission.OUTSIDE.value)
        return files

    def since(self, tree: str, never_shown: Iterable[str]) -> Files:
        """What is new to somebody who knows `tree`. `never_shown` were held back in it."""
        if tree == self._frozen.trees.base:
            return self.change
        files = self._since(tree, None, {*never_shown, *self.held_back})
        for name in set(files.not_shown) & self.change.patches.keys():
            files.not_shown.remove(name)
            files.patches[name] = self.change.patches[name]
        moves = {name: move for name, move in files.moves.items() if name in self.change.patches}
        for name, (old_name, patch) in moves.items():
            if len(moves) > _MOST_MOVES or self._is_still_named(old_name, by_other_than=name):
                files.patches[name] = patch
        return files

    def _is_still_named(self, old_name: str, *, by_other_than: str) -> bool:
        """A move can break only what refers to the file."""
        head = self._frozen.trees.head
        found = self._store.reader.attempt("grep", "-z", "-l", "-w", "-F", "-e", PurePosixPath(old_name).stem, head)
        return found.code > 1 or bool(set(names(found.stdout)) - {f"{head}:{by_other_than}"})

    def _since(self, tree: str, moved: MovedSecrets | None, never_shown: Iterable[str] = ()) -> Files:
        files = Files()
        changes = self._store.edits(tree, self._frozen.trees.head).changes
        self._skips.look_up([name for change in changes for name in (change.old_path, change.path)])
        withheld = set(never_shown)
        with ShownPatches(self._store, tree, self._frozen.trees.head, self._head) as patches:
            for change in changes:
                if not withheld.isdisjoint(map(as_text, (change.old_path, change.path))) or self._is_named(
                    change, files
                ):
                    continue
                patch = self._patch_of(change, patches)
                if isinstance(patch, Omission):
                    is_missed = patch is Omission.TOO_LARGE and change.status != "D"
                    files.name(change.path, patch.value, should_be_reviewed=is_missed)
                elif self._holds_a_secret(change, patch, moved):
                    self._hold_back(change, files)
                elif change.status == "R" and "\n@@" not in patch and change.old_mode == change.new_mode:
                    files.name(change.path, f"only moved, from {as_text(change.old_path)}")
                    files.moves[as_text(change.path)] = (change.old_path, well_formed(patch))
                else:
                    files.add(change.path, patch)
        differing = (as_text(change.path) for change in changes)
        files.not_shown = [name for name in differing if name not in files.patches and name not in files.moves]
        return files

    def _is_named(self, change: Change, files: Files) -> bool:
        """Whether its name keeps it from being shown. Moving a file to a name that is skipped does not skip it."""
        skips = self._skips
        if skips.is_outside_the_paths(change.path) and skips.is_outside_the_paths(change.old_path):
            return True
        reason = skips.reason(change.path)
        if reason and skips.reason(change.old_path):
            files.name(change.path, reason)
        elif self._has_a_hidden_name(change.path):
            self._name_hidden(change.path, files)
        elif change.is_submodule:
            files.name(change.path, _SUBMODULE)
        else:
            return False
        return True

    def _has_a_hidden_name(self, name: str) -> bool:
        return self._head.secrets.names(self._head.root / name)

    def _name_hidden(self, name: str, files: Files) -> None:
        if self._head.secrets.hides_by_choice(self._head.root / name):  # a later version may lack that rule
            self.held_back.add(as_text(name))
        if self._skips.is_hidden_at_base(name):
            files.name(name, Omission.SECRET.value)
        else:
            files.name(name, _NEWLY_HIDDEN, should_be_reviewed=True)

    def _patch_of(self, change: Change, patches: ShownPatches) -> str | Omission:
        """Nobody has reviewed a file under a name that is skipped or hidden, so under its new one it is new."""
        if change.status == "R" and (self._skips.reason(change.old_path) or self._has_a_hidden_name(change.old_path)):
            return patches.as_a_new_file(change)
        return patches.of(change, wide=True)

    def _holds_a_secret(self, change: Change, patch: str, moved: MovedSecrets | None) -> bool:
        if moved and moved.are_in(change._replace(path=self._frozen.folder + change.path), patch):
            return True
        return self._head.is_hidden(change.path)

    def _hold_back(self, change: Change, files: Files) -> None:
        self.held_back.add(as_text(change.path))
        if change.status == "D":
            files.name(change.path, Omission.SECRET.value)
        else:
            files.name(change.path, _HELD_BACK, should_be_reviewed=True)

    def _name_what_is_left_out(self, files: Files) -> None:
        folder = self._frozen.folder
        inside = {
            path.removeprefix(folder): why for path, why in self._frozen.left_out.items() if path.startswith(folder)
        }
        self._skips.look_up(list(inside))
        named = {file.path for file in (*files.skipped, *files.unreviewable)}
        for name, omission in inside.items():
            if as_text(name) in named or self._skips.is_outside_the_paths(name):
                continue
            if reason := self._skips.reason(name):
                files.name(name, reason)
            elif self._has_a_hidden_name(name):
                self._name_hidden(name, files)
            elif omission is Omission.SECRET:
                files.name(name, _HELD_BACK, should_be_reviewed=True)
            elif omission is Omission.REPOSITORY:
                files.name(name, _SUBMODULE)
            else:
                is_newly_filtered = omission is Omission.FILTERED and not self._skips.is_filtered_at_base(name)
                is_missed = is_newly_filtered or omission in (Omission.TOO_LARGE, Omission.UNREADABLE)
                files.name(name, omission.value, should_be_reviewed=is_missed)
