"""Dismissing a finding, and reopening one. Each is a turn in which nobody is asked."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from researchkit.config.paths import repository_root
from researchkit.config.vendors import calling_harness
from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.process.threads import in_thread
from researchkit.project.attachments import checked_question
from researchkit.reviewing import dismissed_file, state
from researchkit.reviewing.dismissed_file import Entry
from researchkit.reviewing.findings import (
    AN_AGENT,
    Finding,
    Result,
    Review,
    Severity,
    gate_of,
    judgment_of,
    outcome_of,
    ranked,
)
from researchkit.reviewing.ledger import unchecked_ids
from researchkit.reviewing.options import ReviewOptions
from researchkit.reviewing.pull.posting import Post
from researchkit.reviewing.state import Earlier, State
from researchkit.sessions.model import Frozen
from researchkit.sessions.store import Session


class Amendment(Frozen):
    action: Literal["amend"] = "amend"
    dismiss: list[int]
    why: str | None
    by: str | None = None  # the agent, unless a person asked for it
    reopen: list[int]
    fail_on: Severity | None = None
    save_in: str | None = None  # the top of the repository
    posts: bool = False
    would_post: list[Post] | None = None  # in a dry run

    def in_words(self) -> str:
        sentences = [f"Dismiss #{number}: {self.why}" for number in self.dismiss]
        sentences += [f"Reopen #{number}." for number in self.reopen]
        return "\n".join(sentences)


def checked(session: Session, options: ReviewOptions, project: Path) -> Amendment:
    dismiss = options.dismiss
    why = options.why
    if dismiss and why is None:
        raise ResearchKitError("A dismissal needs its reason, which later reviewers are told.", "Add --why TEXT.")
    if why is not None and not dismiss:
        raise ResearchKitError("--why does not apply without --dismiss.", "Add --dismiss N, or leave it out.")
    if options.save and not dismiss:
        raise ResearchKitError("--save does not apply without --dismiss.", "Add --dismiss N --why TEXT.")
    amendment = Amendment(
        dismiss=_ids(dismiss),
        why=None if why is None else checked_question(why, "reason"),
        by=calling_harness() or (AN_AGENT if options.by_model else None),
        reopen=_ids(options.reopen),
        fail_on=options.fail_on,
        posts=options.post,
    )
    earlier = state.newest(session)
    findings = {finding.id: finding for finding in earlier.review.findings} if earlier else {}
    for number in (*amendment.dismiss, *amendment.reopen):
        if number not in findings:
            listed = ", ".join(map(str, sorted(findings))) or "none"
            raise ResearchKitError(f"{session.id} has no finding {number}.", f"It has: {listed}.")
        if number in amendment.dismiss and number in amendment.reopen:
            raise ResearchKitError(f"Finding {number} cannot be both dismissed and reopened.", "Choose one.")
        if number in amendment.reopen and findings[number].saved_as:
            message = f"Finding {number} is dismissed by an entry in {dismissed_file.FILE}."
            raise ResearchKitError(message, "Delete that entry, and review again.")
    assert earlier
    if earlier.state.pull is None:
        options.refuse("a review that is not of a pull request", "post")
    if not options.save:
        return amendment
    return amendment.model_copy(update={"save_in": str(_place_to_save(earlier.review, amendment, project))})


def _place_to_save(review: Review, amendment: Amendment, project: Path) -> Path:
    top = repository_root(project)
    if top is None or not all(Path(source).is_relative_to(top) for source in review.files.values()):
        raise ResearchKitError("A dismissal is saved only for a file in a git repository.", "Leave out --save.")
    dismissed_file.with_entries(dismissed_file.working_text(top), _entries(review, amendment))
    return top


def _entries(review: Review, amendment: Amendment) -> list[Entry]:
    findings = [finding for finding in review.findings if finding.id in amendment.dismiss]
    return [dismissed_file.entry_for(finding, amendment.why or "", review.folder) for finding in findings]


def _ids(given: Sequence[int | str]) -> list[int]:
    """Each may be written as 3, #3 or 3,4."""
    ids = []
    for word in re.split(r"[,\s]+", " ".join(map(str, given)).strip()) if given else ():
        if not re.fullmatch(r"#?[0-9]{1,9}", word):
            raise ResearchKitError(f"{word!r} is not a finding's number.", "Give the number that the report shows.")
        ids.append(int(word.removeprefix("#")))
    return list(dict.fromkeys(ids))


async def apply(turn: RunningTurn, amendment: Amendment) -> tuple[Review, State]:
    earlier = await in_thread(lambda: amended(turn.session, amendment, turn.stored.turn))
    if amendment.save_in:
        await in_thread(partial(dismissed_file.save, Path(amendment.save_in), _entries(earlier.review, amendment)))
    turn.report(Result(review=earlier.review), earlier.state)
    return earlier.review, earlier.state


def amended(session: Session, amendment: Amendment, turn: int) -> Earlier:
    """The session's newest turn as it would be. Nothing is stored."""
    earlier = state.newest(session)
    assert earlier
    review = earlier.review
    review.posted = None
    for finding in review.findings:
        _amend(finding, amendment, turn)
    review.findings = ranked(review.findings)
    review.coverage.unchecked = unchecked_ids(review.findings)
    review.outcome = outcome_of(review.findings, review.coverage)
    review.judgment = review.judgment and judgment_of(review)
    review.gate = gate_of(review.findings, amendment.fail_on)
    if amendment.fail_on:  # otherwise the command keeps the gate that it had
        review.again = re.sub(r"(?: --fail-on \w+)?$", f" --fail-on {amendment.fail_on}", review.again, count=1)
    earlier.state.trails = {finding.id: finding.trail for finding in review.findings}
    return earlier


def _amend(finding: Finding, amendment: Amendment, turn: int) -> None:
    if finding.id in (*amendment.dismiss, *amendment.reopen):
        finding.trail.amended_in = turn
    if finding.id in amendment.dismiss:
        finding.dismiss(amendment.why, by=amendment.by)
    elif finding.id in amendment.reopen:
        finding.reopen()
