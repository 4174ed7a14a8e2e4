"""What has happened to the code since a review's last turn, and where its findings are now."""

from collections.abc import Iterable, Mapping
from functools import cache

from researchkit.project import contents
from researchkit.project.snapshot import Snapshot
from researchkit.project.tree import Tree
from researchkit.reviewing import versions
from researchkit.reviewing.change import Change
from researchkit.reviewing.findings import Finding
from researchkit.reviewing.materials import Materials
from researchkit.reviewing.state import State
from researchkit.reviewing.versions import Difference

_TELLING = 12  # characters; a shorter line could be anywhere
_MOST_COMPARED = 250_000  # pairs of a file that has gone and one that is new


class Since:
    def __init__(self, earlier: State, kept: Materials, old_base: Snapshot, tree: Tree, change: Change) -> None:
        """`kept` has the files as they were reviewed. Any other was then as it is in `old_base`."""
        self._earlier = earlier
        self._kept = kept
        self._old_base = old_base
        self._tree = tree
        self._change = change
        self._new_names: dict[str, str] = {}
        self._old_names: dict[str, str] = {}

    def find_renames(self, findings: Iterable[Finding]) -> dict[str, str]:
        """The new name of each file that was reviewed, or has a finding, and is no longer where it was."""
        known = {*self._earlier.files, *(finding.path for finding in findings if finding.path and finding.in_project)}
        gone = sorted(name for name in known if not self._tree.has(name))
        arrived = [name for name in sorted(self._change.names - known) if self._tree.has(name)]
        lines_of_new = cache(lambda name: _telling_lines(versions.text_in(self._tree, name)))
        may_compare = len(gone) * len(arrived) <= _MOST_COMPARED
        for name in gone:
            new_name = self._change.renames.get(name)
            if new_name is None and may_compare:
                old_lines = _telling_lines(self._old_text(name))
                shared = {other: len(old_lines & lines_of_new(other)) for other in arrived}
                best = max(shared, key=lambda other: shared[other], default=None)
                if best and old_lines and 2 * shared[best] >= len(old_lines):
                    new_name = best
            if new_name and new_name not in self._old_names:
                self._new_names[name] = new_name
                self._old_names[new_name] = name
        return self._new_names

    def old_name(self, name: str) -> str:
        return self._old_names.get(name, name)

    def _old_text(self, old_name: str) -> str | None:
        if old_name in self._earlier.files:
            kept = self._kept.text_of(old_name)  # it may be from before its credentials were masked
            return kept and self._tree.mask_for(old_name)(kept)
        return versions.text_in(self._old_base, old_name)

    def difference(self, name: str) -> Difference | None:
        """None where one of the two versions is not a text that can be compared."""
        old = self._old_text(self.old_name(name))
        new = versions.text_in(self._tree, name)
        return None if old is None or new is None else Difference(old, new)

    def follow(self, findings: Iterable[Finding]) -> None:
        """Each finding's path and line become those of its code now."""
        by_path: dict[str, list[Finding]] = {}
        for finding in findings:
            if finding.path and finding.in_project:
                finding.path = self._new_names.get(finding.path, finding.path)
                by_path.setdefault(finding.path, []).append(finding)
        arrivals = cache(self._added_lines)
        for path, in_file in by_path.items():
            was_reviewed = self.old_name(path) in self._earlier.files
            difference = self.difference(path) if was_reviewed else None
            lines = contents.lines_of(versions.text_in(self._tree, path) or "")
            for finding in in_file:
                if finding.line is None:
                    continue
                line = difference.same_line(finding.line) if difference else _by_its_text(finding, lines)
                if line:
                    _move(finding, path, line)
                elif moved := _moved(finding, arrivals()):
                    _move(finding, *moved)
                elif difference and (line := difference.nearest_line(finding.line)):
                    _move(finding, path, line)

    def _added_lines(self) -> dict[str, list[tuple[str, int]]]:
        """Where each line is that has been written since, by its text."""
        places: dict[str, list[tuple[str, int]]] = {}
        for name in self._change.files:
            difference = self.difference(name) or Difference("", versions.text_in(self._tree, name) or "")
            for first, last in difference.changed_lines():
                for number in range(max(first, 1), min(last, len(difference.new)) + 1):
                    places.setdefault(difference.new[number - 1].strip(), []).append((name, number))
        return places


def _move(finding: Finding, path: str, line: int) -> None:
    finding.path = path
    finding.line = line
    finding.code = None  # it is read again


def _text_of_line(finding: Finding) -> str | None:
    if finding.code is None or finding.line is None:
        return None
    return finding.code.lines[finding.line - finding.code.first_line].strip()


def _by_its_text(finding: Finding, lines: list[str]) -> int | None:
    """In a file of which no earlier version was kept: the nearest line that reads the same."""
    text = _text_of_line(finding)
    alike = [number for number, line in enumerate(lines, 1) if line.strip() == text]
    return min(alike, key=lambda number: abs(number - (finding.line or 0)), default=None)


def _moved(finding: Finding, arrivals: Mapping[str, list[tuple[str, int]]]) -> tuple[str, int] | None:
    """Its line, if that was cut from one place and pasted in just one other."""
    text = _text_of_line(finding) or ""
    places = arrivals.get(text, [])
    return places[0] if len(places) == 1 and len(text) >= _TELLING else None


def _telling_lines(text: str | None) -> set[str]:
    return {line.strip() for line in (text or "").split("\n") if len(line.strip()) > 2}
