"""A review's state as one line of text, which the summary comment hides."""

import base64
import zlib
from collections.abc import Iterator

from researchkit.reviewing.findings import Coverage, Finding, Report, Review, Trail
from researchkit.reviewing.state import Earlier, Seen, State
from researchkit.sessions.model import Stored
from researchkit.text.wording import cut

ROOM = 40_000  # characters of the comment
_LARGEST_UNPACKED = 20_000_000  # bytes
_CUTS = (20_000, 2000, 400, 100)  # characters of each text


class Memory(Stored):
    review: Review
    state: State


def packed(review: Review, state: State) -> str:
    """The same review always gives the same text, so posting it twice changes nothing."""
    for memory in _ever_smaller(_portable(review, state)):
        text = base64.b64encode(zlib.compress(memory.model_dump_json().encode(), 9)).decode()
        if len(text) <= ROOM:
            break
    return text


def unpacked(text: str) -> Earlier | None:
    """None if it is damaged. It counts as turn 0 of the session that goes on with it."""
    try:
        memory = Memory.model_validate_json(zlib.decompressobj().decompress(base64.b64decode(text), _LARGEST_UNPACKED))
    except (ValueError, zlib.error):
        return None
    for finding in memory.review.findings:
        finding.trail = memory.state.trails.get(finding.id, Trail())
    return Earlier(0, memory.review, memory.state)


def _portable(review: Review, state: State) -> Memory:
    """Without what means nothing on another machine: its turns, its errors, and the trees that only it has."""
    memory = Memory(review=review, state=state).model_copy(deep=True)
    review, state = memory.review, memory.state
    assert state.trees
    assert state.pull
    state.seen = {
        seat: Seen(start=state.trees.base, missed=seen.missed)
        for seat, seen in state.seen.items()
        if review.coverage.reviewed_by.get(seat)
    }
    state.branch_birth = None
    state.pull.stamps = []
    review.coverage = Coverage()
    review.again = ""
    review.posted = None
    review.added_dismissals = []
    for trail in state.trails.values():
        trail.amended_in = 0
        trail.is_late = False
    for finding in review.findings:
        finding.code = None
        finding.found_in_turn = 0
        for report in finding.reports:
            report.turn = 0
    return memory


def _ever_smaller(memory: Memory) -> Iterator[Memory]:
    """Texts are cut first. If findings have to go too, nothing counts as reviewed, so they are found again."""
    review, state = memory.review, memory.state
    for most in _CUTS:
        for finding in review.findings:
            _cut_texts(finding, most)
        for summary in review.summaries:
            summary.text = cut(summary.text, most)
            summary.note = cut(summary.note, most)
        yield memory

    state.seen = {}
    state.held_back = []
    state.focus = None
    review.outcome = "incomplete"
    review.findings.sort(key=lambda finding: finding.status != "dismissed")
    while review.findings:
        del review.findings[len(review.findings) * 9 // 10 :]
        state.trails = {finding.id: state.trails[finding.id] for finding in review.findings}
        yield memory


def _cut_texts(finding: Finding, most: int) -> None:
    finding.reason = finding.reason and cut(finding.reason, most)
    worded: list[Finding | Report] = [finding, *finding.reports]
    for each in worded:
        each.detail = cut(each.detail, most)
        each.assumes = each.assumes and cut(each.assumes, most)
