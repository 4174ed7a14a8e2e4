"""The words of our comments. All that a model or a user wrote goes through `quiet` last."""

from collections.abc import Collection, Mapping

from researchkit.errors import Problem
from researchkit.github.pulls import LONGEST_COMMENT
from researchkit.reviewing import report
from researchkit.reviewing.findings import Coverage, Finding, Review
from researchkit.text.comments import quiet
from researchkit.text.markdown import joined, listed, plain
from researchkit.text.wording import counted, cut, one_line, paragraphs

REPLACED = "replaced"  # the status of a thread whose finding the review no longer has
_LONGEST_BLOCK = 8000  # characters, in the summary
_LONGEST_THREAD = 20_000
_NOW = {
    "open": "This is open again at {head}.",
    "fixed": "Fixed at {head}.",
    "rejected": "Withdrawn at {head}.",
    "dismissed": "Dismissed.",
    "deferred": "Deferred: it does not block.",
    "preexisting": "It was already so before this change, and does not block.",
    "gone": "At {head}, what this was about is no longer part of the change.",
}


def thread(finding: Finding, review: Review) -> str:
    text = cut(report.section(finding, review, with_code=False), _LONGEST_THREAD)
    return paragraphs(quiet(text), "<sub>To set this aside, reply `/dismiss REASON`. That takes write access.</sub>")


def batch(count: int, summary_url: str) -> str:
    return f"{counted(count, 'new finding')}. [The summary]({summary_url}) has the whole review."


def reply(finding: Finding | None, head: str) -> str:
    if finding is None:
        return "The review no longer has this as a finding of its own. The summary lists those that it has."
    now = _NOW[finding.status].format(head=head[:7])
    return quiet(cut(joined(now, " ", report.why_so(finding) or ""), _LONGEST_THREAD))


def summary(review: Review, threads: Mapping[int, str | None], waiting: Collection[int], *, marker: str) -> str:
    """`threads` has the address of each finding's thread, where that is known. Those `waiting` are only listed."""
    number = f"{review.folder.rstrip('/')}#N" if review.folder else "N"
    opening = [marker, quiet(f"## researchkit: {report.headline(review)}"), quiet(report.overview(review))]
    closing = "With write access, reply `/dismiss REASON` to a finding, or comment " + quiet(
        f"`/dismiss {number} REASON`. Then run the check again."
    )

    room = LONGEST_COMMENT - len(paragraphs(*opening, closing)) - 200
    blocks = _blocks(review, threads, waiting)
    kept = []
    for block in blocks:
        room -= len(block) + 2
        if room < 0:
            kept.append("*The rest does not fit a comment. The command's own output has all of it.*")
            break
        kept.append(block)
    return paragraphs(*opening, *kept, closing if review.open else None)


def _blocks(review: Review, threads: Mapping[int, str | None], waiting: Collection[int]) -> list[str]:
    """What matters most comes first."""
    without_a_thread = [each for each in review.open if each.id not in threads and each.id not in waiting]
    texts = [
        report.added_dismissals(review),
        listed("Not covered", report.not_covered(_without_messages(review.coverage), quote=plain)),
    ]
    more = [
        *(report.section(finding, review) for finding in without_a_thread),
        *report.what_is_not_open(review),
        report.views(review),
    ]
    lines = [_line(finding, threads) for finding in review.open]
    lists = ["\n".join(lines[start : start + 20]) for start in range(0, len(lines), 20)]
    return [*_quieted(texts), *(["### Open"] if lines else []), *lists, *_quieted(more)]


def _quieted(texts: list[str | None]) -> list[str]:
    return [quiet(cut(text, _LONGEST_BLOCK)) for text in texts if text]


def _line(finding: Finding, threads: Mapping[int, str | None]) -> str:
    place = f", at {plain(finding.where, 200)}" if finding.path else ""
    line = quiet(f"- #{finding.id} **{finding.severity}**: {plain(one_line(finding.title, 200))}{place}")
    url = threads.get(finding.id)
    is_fenced = "\n" in line
    return f"{line} ([thread]({url}))" if url and not is_fenced else line


def _without_messages(coverage: Coverage) -> Coverage:
    """A vendor's error can name the account or the machine."""
    failures = [
        each.model_copy(update={"error": Problem(each.error.kind, "The command's own output says why.")})
        for each in coverage.failures
    ]
    return coverage.model_copy(update={"failures": failures})
