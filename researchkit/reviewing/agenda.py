"""What one turn is to do. It is stored before the turn is, so a detached worker sees the change as it was then."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field

from researchkit.reviewing import parts
from researchkit.reviewing.findings import AddedDismissal, Anchor, Coverage, Finding, Severity, Summary, Trees
from researchkit.reviewing.parts import Part
from researchkit.reviewing.state import State
from researchkit.sessions.model import Stored
from researchkit.sessions.store import damaged

_MOST_CAUSES = 50


class Task(Stored):
    """One part of what a seat has yet to see."""

    seat: str
    start: str  # the tree that it has covered
    number: int


class Agenda(Stored):
    trees: Trees
    state: State
    findings: list[Finding]  # of earlier turns, at their places now. Their trails are in `state`.
    summaries: list[Summary]
    coverage: Coverage
    diffs: dict[str, dict[str, str]]  # each file's patch to the head, by the tree that it starts from
    last_seen: dict[int, str]  # for a finding, the tree in `diffs` that had it
    tasks: list[Task] = Field(default_factory=list)
    renames: dict[str, str] = Field(default_factory=dict)
    has_a_plan: bool = False
    has_whole_code: bool = False  # existing code, and not a change to it
    is_kept_elsewhere: bool = False  # a file under review lies outside the project
    folder: str = ""
    rule_files: list[str] = Field(default_factory=list)
    rules: str = ""
    commit_messages: str = ""
    description: str = ""  # of the pull request
    saved: list[Finding] = Field(default_factory=list)  # the saved dismissals that count
    added_dismissals: list[AddedDismissal] = Field(default_factory=list)
    posts: bool = False
    fail_on: Severity | None = None
    quorum: int | None = None
    no_check: bool = False
    checker: str | None = None
    jobs: int = 1

    @classmethod
    def taken_from(cls, path: Path) -> Self:
        """The file is removed, since only this turn needs it."""
        try:
            agenda = cls.model_validate_json(path.read_bytes())
            path.unlink()
        except (OSError, ValueError) as error:
            raise damaged(path, error) from None
        for finding in agenda.findings:
            finding.trail = agenda.state.trails[finding.id]
        return agenda

    @property
    def patches(self) -> dict[str, str]:
        """Of the whole change."""
        return self.diffs[self.trees.base]

    @property
    def about(self) -> dict[str, bool]:
        """For the prompts: what kind of thing is under review."""
        return {
            "is_a_change": not self.state.scope.files,
            "has_a_plan": self.has_a_plan,
            "has_whole_code": self.has_whole_code,
            "is_kept_elsewhere": self.is_kept_elsewhere,
        }

    @cached_property
    def parts_by_start(self) -> dict[str, list[Part]]:
        starts = {seen.start for seen in self.state.seen.values()}
        return {start: list(parts.split(sorted(self.diffs[start].items()))) for start in starts}

    def part_of(self, task: Task) -> Part:
        return self.parts_by_start[task.start][task.number - 1]

    def saved_about(self, paths: Collection[str | None]) -> list[Finding]:
        return [entry for entry in self.saved if entry.path in paths]

    def adds(self, path: str | None, line: int | None) -> bool:
        """Whether the change wrote this line."""
        return line in parts.outline(self.patches.get(path or "", "")).added

    def is_new_file(self, path: str | None) -> bool:
        return "\nnew file mode " in self.patches.get(path or "", "").partition("\n@@")[0]

    def observe(self, finding: Finding) -> None:
        """Note that this version has the defect, at the finding's place."""
        trail = finding.trail
        trail.seen_in = self.trees
        trail.on_added_line = self.adds(finding.path, finding.line)
        if finding.path in self.patches:
            trail.causes = [str(finding.path)]
        else:
            trail.causes = list(self.patches) if len(self.patches) <= _MOST_CAUSES else None
        if finding.path and finding.in_project and not (finding.place_problem and trail.anchor):
            trail.anchor = Anchor(tree=self.trees.head, path=finding.path, line=finding.line, text=finding.own_line)
