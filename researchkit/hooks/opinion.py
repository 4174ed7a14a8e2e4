"""A review that a hook waits for, and what the agent and the user are each told of it."""

from typing import NamedTuple

from researchkit import worker
from researchkit.config.prompts import prompt
from researchkit.engine.follow import follow
from researchkit.errors import ResearchKitError
from researchkit.hooks.switches import Switch
from researchkit.reviewing import report
from researchkit.reviewing.findings import Finding, Review, is_at_least
from researchkit.reviewing.mode import REVIEW
from researchkit.reviewing.options import ReviewOptions
from researchkit.reviewing.state import State
from researchkit.sessions import events
from researchkit.text.wording import counted, cut, one_line

_ROOM = 7000  # characters for the findings; Claude Code cuts a hook's output at 10,000
_MOST_IN_FULL = 5
_MOST_NAMED = 8


class Opinion(NamedTuple):
    session_id: str
    review: Review
    is_independent: bool  # somebody of another family than the agent's took part

    @property
    def has_failed(self) -> bool:
        coverage = self.review.coverage
        return self.review.outcome == "incomplete" and (bool(coverage.failures) or not coverage.finished)

    @property
    def grave(self) -> list[Finding]:
        """What the agent is sent back for."""
        confirmed = [each for each in self.review.open if each.check == "confirmed"]
        return [] if self.has_failed else [each for each in confirmed if is_at_least(each.severity, "high")]

    def for_the_agent(self, *, is_last: bool) -> str:
        in_full = self.grave[:_MOST_IN_FULL]
        return prompt(
            "sent-back",
            is_a_plan=bool(self.review.files),
            is_last=is_last,
            session=self.session_id,
            findings="\n\n".join(cut(report.section(each, self.review), _ROOM // len(in_full)) for each in in_full),
            more=len(self.grave) - len(in_full),
        )

    def for_the_user(self, lead: str = "") -> str:
        review = self.review
        lines = [f"{self._summary()} {lead}".strip()]
        lines += [_line(each, each.check) for each in review.open[:_MOST_NAMED]]
        for finding in review.findings:
            if finding.status == "dismissed" and finding.dismissed_by and finding.in_change:
                lines.append(_line(finding, f"dismissed by the agent: {one_line(finding.why or '', 200)}"))
        if review.added_dismissals:
            lines.append(f"The change itself saves {counted(len(review.added_dismissals), 'dismissal')}.")
        lines += [f"{each.seat} failed: {one_line(str(each.error), 300)}" for each in review.coverage.failures]
        if review.coverage.reviewed and not self.is_independent:
            lines.append("The reviewers are of the agent's own family, so they may share its blind spots.")
        if lines[1:] or review.outcome == "incomplete":
            lines.append(f"The report: researchkit sessions show {self.session_id}")
        return "\n".join(lines)

    def _summary(self) -> str:
        coverage = self.review.coverage
        what = "plan" if self.review.files else "change"
        if not coverage.reviewed:
            return f"No review of the {what} happened."
        if self.review.outcome == "incomplete":
            return f"No review of {counted(len(coverage.unreviewed), 'file')} happened, so the review is incomplete."
        seats = ", ".join(seat for seat, count in coverage.reviewed_by.items() if count)
        found = counted(len(self.review.open), "open finding") if self.review.open else "no open findings"
        return f"{seats} reviewed the {what}: {found}."


def _line(finding: Finding, remark: str) -> str:
    place = f", at {one_line(finding.where, 100)}" if finding.path else ""
    return f"#{finding.id} {finding.severity}: {one_line(finding.title, 160)}{place} ({remark})"


def ask(options: ReviewOptions, switch: Switch, family: str) -> Opinion | None:
    """None if there is nothing to review. A review that takes too long goes on, so what it has cost is not lost."""
    if switch.harnesses:
        plan = REVIEW.plan(options.model_copy(update={"harnesses": switch.harnesses}))
    else:
        plan = REVIEW.plan_for_author(options, family)
    owned = worker.detach(plan)
    session = owned.session
    turn = follow(session, owned.turn.turn, events.ignore, timeout=switch.wait)
    if turn.status == "running":
        hint = f"They go on in the background: researchkit sessions wait {session.id}"
        raise ResearchKitError(f"The reviewers had not finished after {switch.wait} s.", hint)
    review = REVIEW.result_of(turn).review
    if review is None:
        raise ResearchKitError(str(turn.error or "It was cancelled."))
    if review.outcome == "nothing_to_review":
        return None
    families = set(turn.state.read(State).families.values())
    return Opinion(session.id, review, is_independent=bool(families - {family}))
