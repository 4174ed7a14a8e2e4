"""Which earlier turn of a review a new one goes on from. That need not be the last: work can be undone."""

from itertools import islice
from typing import NamedTuple

from researchkit.reviewing.findings import Finding, Trees
from researchkit.reviewing.state import Earlier, turns_of
from researchkit.sessions.store import Session

_MOST_TURNS = 100  # that are looked back over


class Past(NamedTuple):
    start: Earlier  # whose coverage is gone on from
    newest: Earlier
    findings: list[Finding]  # as `start` had them, with the dismissals and the findings of later turns
    is_replay: bool  # `start` reviewed this very version, and all of it


def recent_turns(session: Session) -> list[Earlier]:
    return list(islice(turns_of(session), _MOST_TURNS))


def past_of(turns: list[Earlier], trees: Trees, paths: list[str], excluded: list[str]) -> Past | None:
    """`turns` are newest first."""
    if not turns:
        return None
    newest = turns[0]
    with_this_base = [each for each in turns if each.state.trees and each.state.trees.base == trees.base]
    of_this_version = [each for each in with_this_base if each.state.trees == trees]
    same = next(
        (each for each in of_this_version if (each.state.paths, each.state.excluded) == (paths, excluded)), None
    )
    is_replay = same is not None and same.review.outcome != "incomplete"
    start = same if same and is_replay else next(iter(with_this_base), newest)

    findings = {finding.id: finding for finding in start.review.findings}
    for finding in newest.review.findings:
        findings.setdefault(finding.id, finding)
    # One that has joined another is not in the newest turn, and the user's last word on it is in an earlier one.
    latest = {finding.id: finding for turn in reversed(turns) for finding in turn.review.findings}
    for then in findings.values():
        finding = latest[then.id]
        if finding.status == "dismissed":
            then.dismiss(finding.why, saved_as=finding.saved_as, by=finding.dismissed_by)
        elif finding.trail.amended_in > start.turn and then.status not in ("fixed", "gone") and then is not finding:
            then.reopen()
        then.trail.amended_in = finding.trail.amended_in
    return Past(start, newest, list(findings.values()), is_replay)
