"""Bringing earlier findings to this version: where each is now, and whether what was known of it still holds.

Code closes a finding here for one reason only: what it was about is no longer part of the change.
"""

from collections.abc import Collection
from functools import cache

from researchkit.project.frozen.edits import Spot
from researchkit.project.frozen.store import Store
from researchkit.project.frozen.transplanting import Transplanted, transplanted
from researchkit.reviewing.change import as_text
from researchkit.reviewing.findings import Anchor, Finding, Trees
from researchkit.reviewing.past import Past
from researchkit.reviewing.places import Locator
from researchkit.reviewing.skipping import Skips


class Carrier:
    def __init__(self, store: Store, trees: Trees, skips: Skips, locator: Locator, *, can_check: bool) -> None:
        """`can_check` is false where no checker will be asked, or where there is no change left to check."""
        self._store = store
        self._trees = trees
        self._skips = skips
        self._locator = locator
        self._can_check = can_check
        self._change = store.edits(*trees.both)
        self._names = {as_text(name): name for name in (*self._change.by_old_name, *self._change.by_new_name)}
        self._changed = set(self._names)
        self._on_this_base = cache(self._transplant)
        self.last_seen: dict[int, str] = {}  # for each that awaits a check, the head that had it, on this base
        self.has_lost_one = False  # a finding has gone unfixed, so the rest of the change may still cause it

    def _transplant(self, trees: Trees) -> Transplanted:
        return transplanted(self._store, trees.head, old_base=trees.base, new_base=self._trees.base)

    def carry(self, past: Past) -> None:
        replayed = {finding.id for finding in past.start.review.findings} if past.is_replay else None
        for finding in past.findings:
            is_intact = self._follow(finding)
            if replayed is None:
                self._judge(finding, is_intact=is_intact)
            elif finding.id not in replayed:
                _leave(finding)
            checked_in = finding.trail.checked_in
            if finding.status == "open" and (checked_in is None or checked_in.head != self._trees.head):
                finding.forget_check()
            finding.trail.is_late = False
            seen_in = finding.trail.seen_in
            if finding.status == "open" and finding.awaits_check and seen_in and seen_in.head != self._trees.head:
                self.last_seen[finding.id] = self._on_this_base(seen_in).tree

    def _follow(self, finding: Finding) -> bool:
        """Returns whether its line is still there, unedited."""
        anchor = finding.trail.anchor
        if not finding.in_project or finding.path is None:
            return False
        if anchor is None:
            spot, is_intact = self._locator.nearest_alike(finding), False
        elif followed := self._store.edits(anchor.tree, self._trees.head).follow(
            Spot(anchor.path, anchor.line), anchor.text
        ):
            spot, is_intact = followed
        else:
            spot, is_intact = Spot(finding.path, finding.line), False

        place = self._locator.exactly(spot.path, spot.line, may_shorten=not is_intact)
        if place.code or not place.place_problem:
            finding.move_to(place)
        else:
            finding.place_problem = place.place_problem
        if is_intact or (anchor is None and place.code):
            finding.trail.anchor = Anchor(tree=self._trees.head, path=spot.path, line=place.line, text=place.own_line)
        return is_intact

    def _judge(self, finding: Finding, *, is_intact: bool) -> None:
        trail = finding.trail
        causes = self._causes(finding)
        is_own_line = is_intact and self._adds(finding)
        if not any(map(self._skips.is_chosen, causes)) and causes & self._changed:
            trail.is_deselected = trail.is_deselected or finding.status == "open"
            _leave(finding)
            return

        has_left = causes.isdisjoint(self._changed)
        has_landed = self._has_landed(finding, causes, is_intact=is_intact)
        may_be_fixed = finding.status == "open" and self._can_check and trail.seen_in is not None
        if has_landed or (has_left and not may_be_fixed):
            self.has_lost_one = self.has_lost_one or finding.status == "open"
            _leave(finding)
            return

        if self._comes_back(finding, is_own_line=is_own_line):
            if finding.status == "preexisting":
                finding.forget_check()
            finding.status = "open"
        finding.in_change = finding.status == "open" or not (has_left or finding.status == "gone")
        trail.is_deselected = False

    def _adds(self, finding: Finding) -> bool:
        return self._change.adds(self._names.get(finding.path or ""), finding.line)

    def _causes(self, finding: Finding) -> set[str]:
        """By their names then and now."""
        trail = finding.trail
        if trail.seen_in is None:
            return {finding.path} if finding.path and finding.in_project else self._changed
        if trail.causes is None:
            return self._changed
        edits = self._store.edits(trail.seen_in.head, self._trees.head)
        own_file = [finding.path] if trail.on_added_line and finding.path else []
        return {*trail.causes, *map(edits.new_name, trail.causes), *own_file}

    def _has_landed(self, finding: Finding, causes: Collection[str], *, is_intact: bool) -> bool:
        """Whether the base now has the work in which it was found."""
        seen_in = finding.trail.seen_in
        if seen_in is None or seen_in.base == self._trees.base:
            return False
        if finding.trail.on_added_line and is_intact:
            return not self._adds(finding)
        tree, conflicts = self._on_this_base(seen_in)
        still_its_own = {*conflicts, *self._store.edits(self._trees.base, tree).by_new_name}
        return set(map(as_text, still_its_own)).isdisjoint(causes)

    def _comes_back(self, finding: Finding, *, is_own_line: bool) -> bool:
        trail = finding.trail
        if finding.status == "gone":
            return trail.is_deselected or (is_own_line and trail.on_added_line) or trail.seen_in == self._trees
        if finding.status == "preexisting":
            return is_own_line and not trail.on_added_line
        if finding.status not in ("fixed", "rejected") or trail.checked_in is None:
            return False
        edits = self._store.edits(trail.checked_in.head, self._trees.head)
        for path, spans in trail.rests_on.items():
            is_back = path in edits.by_new_name and edits.by_new_name[path].status == "A"
            if is_back or any(edits.touches(path, range(first, last + 1)) for first, last in spans):
                return True
        return False


def _leave(finding: Finding) -> None:
    finding.in_change = False
    if finding.status == "open":
        finding.status = "gone"
