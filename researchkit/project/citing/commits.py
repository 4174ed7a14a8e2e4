"""Citations of history: which commit one names, and the file as that commit has it."""

import os
import re
from functools import cache
from pathlib import Path

from researchkit.project import contents
from researchkit.project.citing.forms import Mention
from researchkit.project.citing.paths import CitedPaths, Target
from researchkit.project.git import Git
from researchkit.project.snapshot import Snapshot, Version
from researchkit.project.tree import OffLimits, Tree

_AFTER_PATH = re.compile(r"(?<=\w)@(?P<revision>[\w./~^-]{1,100})\Z")
_ID_OR_HEAD = re.compile(r"\b(?:[0-9a-f]{7,40}|HEAD)\b[~^\d]*")
_BEFORE_PATH = re.compile(r"([\w./~^-]{1,100}):[\w./-]+\Z")  # as git has it: main:a.py
_MOST_TRIED = 4


def split_off_revision(mention: Mention) -> tuple[Mention, str | None]:
    """`a.py@61b69e96:540` as `a.py:540` and `61b69e96`."""
    found = _AFTER_PATH.search(mention.before)
    if found is None:
        return mention, None
    return mention._replace(before=mention.before[: found.start()]), found["revision"]


def revisions_beside(mention: Mention) -> list[str]:
    """The words of its line that could name a commit."""
    rest_of_line = mention.after.partition("\n")[0]
    words = [*_BEFORE_PATH.findall(mention.before), *_ID_OR_HEAD.findall(f"{mention.before} {rest_of_line}")]
    return words[:_MOST_TRIED]


class CitedCommits:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._snapshot = cache(self._snapshot_at)

    def has(self, revision: str) -> bool:
        return self._snapshot(revision) is not None

    def files_meant(self, revision: str, mention: Mention) -> list[tuple[Target, list[str]]]:
        """Each file that the citation could mean at that commit, with its text if that can be had."""
        snapshot = self._snapshot(revision)
        if snapshot is None:
            return []
        return [(target, _text_of(target, snapshot)) for target in CitedPaths(snapshot).targets(mention)]

    def _snapshot_at(self, revision: str) -> Snapshot | None:
        git = Git(self._tree.root)
        try:
            commit = git.commit(self._tree.pinned(revision))
        except OffLimits:
            return None
        if commit is None:
            return None
        return Snapshot(git, self._tree.secrets, Version(commit), store=Path(os.devnull))  # it is read in memory


def _text_of(target: Target, snapshot: Snapshot) -> list[str]:
    if target.refusal:
        return []
    try:
        return [contents.decoded(snapshot.bytes_of(target.path, most=contents.MAX_WHOLE))]
    except OffLimits:
        return []
