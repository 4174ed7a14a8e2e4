"""What the members of one turn may read."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import levels_in_repository, real_path, repository_root
from researchkit.config.settings import Settings
from researchkit.config.vendors import data
from researchkit.door.view import ATTACHMENT, View
from researchkit.harnesses.contract import HISTORY_TOOLS
from researchkit.project.frozen.store import OBJECTS, stand_in_repository
from researchkit.project.git import Git
from researchkit.project.secrets import Rule, Secrets, rules_by_folder
from researchkit.project.snapshot import Snapshot, Version
from researchkit.project.tree import OffLimits, Tree
from researchkit.sessions.model import FrozenProject, Policy, Turn
from researchkit.sessions.store import Session


class Workspace:
    def __init__(self, turn: Turn, session: Session | None, settings: Settings) -> None:
        self.project = Path(turn.cwd)
        self.root = Path(turn.policy.root or turn.cwd)  # a persona may work in a part of the project
        self.extra = [*map(Path, turn.extra_dirs)]
        self._stores = itertools.count()
        self.turn = turn
        self.session = session
        self._secrets = Secrets.of([self.root, *self.extra], settings)
        self.tree = self._tree_of(turn.policy.frozen, self._secrets)
        offered = session.attachments() if session else []
        self._attachments = {ATTACHMENT + path.name: path for path in offered}
        self._shared = (turn.policy.frozen, View(self.tree, self._attachments))

    def tools(self, policy: Policy) -> list[str]:
        """Without the project, a member gets tools only to open what was attached."""
        if policy.access != "project":
            return ["read", "grep"] if self._attachments else []
        return [*policy.tools, *(HISTORY_TOOLS if policy.history else ())]

    def guides(self) -> list[str]:
        """The files of conventions in the project, and those above it that an added folder brings within reach."""
        names = data("harnesses")["guides"]
        paths = [str(folder / name) for folder in levels_in_repository(self.project) for name in names]
        return [path for path in map(self.tree.shown, paths) if self._can_read(path)]

    def _can_read(self, path: str) -> bool:
        try:
            holder, relative = self.tree.locate(path, search=False)
        except OffLimits:
            return False
        return holder.has(relative)

    def view(self, policy: Policy, denied: Sequence[str] = ()) -> View:
        """`denied` is what the user's own settings keep from this member's CLI."""
        if policy.access != "project":
            return View(None, self._attachments)
        if denied:
            secrets = self._secrets.with_rules([self._rule(pattern) for pattern in denied])
            return View(self._tree_of(policy.frozen, secrets), self._attachments)
        if self._shared[0] != policy.frozen:  # a backtest's calls read one commit after another
            self._shared = (policy.frozen, View(self._tree_of(policy.frozen, self._secrets), self._attachments))
        return self._shared[1]

    def _tree_of(self, frozen: FrozenProject | None, secrets: Secrets) -> Tree:
        if frozen is None or self.session is None:  # a dry run may have no session, and reads nothing
            return Tree(self.project, secrets, self.extra)

        version = Version(frozen.commit, frozen.tree, frozen.checks_history, frozen.is_sealed)
        hiding = secrets.with_rules(rules_by_folder(frozen.hide))
        store = self.session.live(self.turn.turn, "files") / str(next(self._stores))
        git = Git(self.project)
        if repository_root(self.project) is None:
            git = stand_in_repository(self.project, private.make_dir(store.with_suffix(".git")))
        return Snapshot(git.with_objects(self.session.material(OBJECTS)), hiding, version, store, self.extra)

    def _rule(self, pattern: str) -> Rule:
        if pattern.startswith("//"):
            return Rule("/", [pattern[1:]])
        if pattern.startswith("~/"):
            return Rule(str(real_path(Path.home())), [pattern[1:]])
        return Rule(str(self.root), [pattern])
