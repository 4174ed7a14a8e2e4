"""Dismissing a finding, and reopening one. Each is a turn in which nobody is asked."""

import re
from collections.abc import Sequence
from typing import Literal

from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.process.threads import in_thread
from researchkit.project.attachments import checked_question
from researchkit.reviewing import state
from researchkit.reviewing.findings import Finding, Result, Review, Severity, gate_of, judgment_of, outcome_of, ranked
from researchkit.reviewing.ledger import unchecked_ids
from researchkit.reviewing.options import ReviewOptions
from researchkit.sessions.model import Frozen
from researchkit.sessions.store import Session


class Amendment(Frozen):
    action: Literal["amend"] = "amend"
    dismiss: list[int]
    why: str | None
    reopen: list[int]
    fail_on: Severity | None = None

    def in_words(self) -> str:
        sentences = [f"Dismiss #{number}: {self.why}" for number in self.dismiss]
        sentences += [f"Reopen #{number}." for number in self.reopen]
        return "\n".join(sentences)


def checked(session: Session, options: ReviewOptions) -> Amendment:
    dismiss = options.dismiss
    why = options.why
    if dismiss and why is None:
        raise ResearchKitError("A dismissal needs its reason, which later reviewers are told.", "Add --why TEXT.")
    if why is not None and not dismiss:
        raise ResearchKitError("--why does not apply without --dismiss.", "Add --dismiss N, or leave it out.")
    amendment = Amendment(
        dismiss=_ids(dismiss),
        why=None if why is None else checked_question(why, "reason"),
        reopen=_ids(options.reopen),
        fail_on=options.fail_on,
    )
    earlier = state.newest(session)
    findings = {finding.id: finding for finding in earlier.review.findings} if earlier else {}
    for number in (*amendment.dismiss, *amendment.reopen):
        if number not in findings:
            listed = ", ".join(map(str, sorted(findings))) or "none"
            raise ResearchKitError(f"{session.id} has no finding {number}.", f"It has: {listed}.")
        if number in amendment.dismiss and number in amendment.reopen:
            raise ResearchKitError(f"Finding {number} cannot be both dismissed and reopened.", "Choose one.")
    return amendment


def _ids(given: Sequence[int | str]) -> list[int]:
    """Each may be written as 3, #3 or 3,4."""
    ids = []
    for word in re.split(r"[,\s]+", " ".join(map(str, given)).strip()) if given else ():
        if not re.fullmatch(r"#?[0-9]{1,9}", word):
            raise ResearchKitError(f"{word!r} is not a finding's number.", "Give the number that the report shows.")
        ids.append(int(word.removeprefix("#")))
    return list(dict.fromkeys(ids))


async def apply(turn: RunningTurn, amendment: Amendment) -> Review:
    earlier = await in_thread(lambda: state.newest(turn.session))
    assert earlier
    review = earlier.review
    for finding in review.findings:
        _amend(finding, amendment, turn.stored.turn)
    review.findings = ranked(review.findings)
    review.coverage.unchecked = unchecked_ids(review.findings)
    review.outcome = outcome_of(review.findings, review.coverage)
    review.judgment = review.judgment and judgment_of(review)
    review.gate = gate_of(review.findings, amendment.fail_on)
    if amendment.fail_on:  # otherwise the command keeps the gate that it had
        review.again = re.sub(r"(?: --fail-on \w+)?$", f" --fail-on {amendment.fail_on}", review.again, count=1)
    earlier.state.trails = {finding.id: finding.trail for finding in review.findings}
    turn.report(Result(review=review), earlier.state)
    return review


def _amend(finding: Finding, amendment: Amendment, turn: int) -> None:
    if finding.id in (*amendment.dismiss, *amendment.reopen):
        finding.trail.amended_in = turn
    if finding.id in amendment.dismiss:
        finding.status = "dismissed"
        finding.why = amendment.why
    elif finding.id in amendment.reopen:
        finding.reopen()
