"""Comparing two versions of a file: what changed, and where a line has gone."""

import difflib
from collections.abc import Iterator
from functools import cached_property

from researchkit.project import contents
from researchkit.project.diff.changes import first_line
from researchkit.project.tree import OffLimits, Tree

_CONTEXT = 3
_LONG = 2000  # lines, beyond which common ones are not used to align two versions: that would take too long
Lines = tuple[int, int]  # the first and the last, counted from 1


def text_in(tree: Tree, name: str) -> str | None:
    """As a member would get it. None for a file that is missing, hidden, binary or huge."""
    try:
        content = contents.whole(tree.file(name))
        return None if content is None else tree.mask_for(name)(contents.decoded(content))
    except (OffLimits, OSError):
        return None


def patch_between(old: str, new: str, name: str) -> str:
    return Difference(old, new).patch(name)


class Difference:
    def __init__(self, old: str, new: str) -> None:
        self.old = contents.lines_of(old)
        self.new = contents.lines_of(new)

    @cached_property
    def _matcher(self) -> difflib.SequenceMatcher[str]:
        return difflib.SequenceMatcher(None, self.old, self.new, autojunk=len(self.new) > _LONG)

    def patch(self, name: str) -> str:
        """Empty if nothing differs."""
        if self.old == self.new:
            return ""
        return first_line(name, name) + "".join(f"{line}\n" for line in self._hunks())

    def _hunks(self) -> Iterator[str]:
        for hunk in self._matcher.get_grouped_opcodes(_CONTEXT):
            _, old_start, _, new_start, _ = hunk[0]
            _, _, old_end, _, new_end = hunk[-1]
            yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
            for kind, old_from, old_to, new_from, new_to in hunk:
                if kind == "equal":
                    yield from (f" {line}" for line in self.old[old_from:old_to])
                else:
                    yield from (f"-{line}" for line in self.old[old_from:old_to])
                    yield from (f"+{line}" for line in self.new[new_from:new_to])

    def changed_lines(self) -> list[Lines]:
        """In the new version. A deletion counts as a change to the lines on either side."""
        if self.old == self.new:
            return []
        changed = []
        for kind, _, _, new_from, new_to in self._matcher.get_opcodes():
            if kind == "delete":
                changed.append((new_from, new_from + 1))
            elif kind != "equal":
                changed.append((new_from + 1, new_to))
        return changed

    def same_line(self, line: int) -> int | None:
        """Where this line of the old version is now, if it was left as it was."""
        if self.old == self.new:
            return line
        for old_from, new_from, size in self._matcher.get_matching_blocks():
            if old_from < line <= old_from + size:
                return new_from + line - old_from
        return None

    def nearest_line(self, line: int) -> int | None:
        """What has taken the place of a line that was edited or deleted."""
        if not self.new or line > len(self.old):
            return None
        for _, old_from, old_to, new_from, new_to in self._matcher.get_opcodes():
            if old_from < line <= old_to:
                replacements = self.new[new_from:new_to]
                closest = difflib.get_close_matches(self.old[line - 1][:500], replacements[:200], n=1)
                offset = replacements.index(closest[0]) if closest else 0
                return min(new_from + offset + 1, len(self.new))
        return None
