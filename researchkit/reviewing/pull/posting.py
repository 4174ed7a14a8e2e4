"""Bringing a pull request up to date with its review.

What is due is worked out from the comments that are there, so a second run, or one after a kill, adds only what is
missing. The summary goes first, because the state in it fixes the findings' numbers.
"""

import contextlib
from typing import NamedTuple

from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, ResearchKitError
from researchkit.github.gh import GitHubError
from researchkit.github.pulls import LineComment, PullRequest, address_in
from researchkit.github.shapes import Comment
from researchkit.process.threads import in_thread
from researchkit.reviewing import parts
from researchkit.reviewing.findings import Finding, Result, Review
from researchkit.reviewing.pull import comments, memory
from researchkit.reviewing.pull.discussion import (
    Discussion,
    FindingThread,
    digest,
    finding_marker,
    status_marker,
    summary_marker,
)
from researchkit.reviewing.state import State
from researchkit.sessions.model import Frozen
from researchkit.text.markdown import fenced, plain
from researchkit.text.wording import counted, paragraphs

MOST_THREADS = 10  # new ones for one head commit
_BAD_LINE = 422


class Reply(NamedTuple):
    thread: FindingThread
    is_open: bool
    body: str


class Post(Frozen):
    """For a dry run."""

    where: str
    body: str


def _shown(where: str, comment: str) -> Post:
    """Without its marker."""
    return Post(where=where, body=comment.partition("\n\n")[2])


def render(posts: list[Post] | None) -> str:
    """None where members have yet to be asked."""
    if posts is None:
        return paragraphs(
            "### To be posted",
            f"The summary, and at most {MOST_THREADS} new threads. Their words depend on the calls above. "
            "To see them first, review without `--post`, and then repeat this dry run.",
        )
    each_post = [paragraphs(f"{plain(each.where)}:", fenced(each.body)) for each in posts]
    return paragraphs("### To be posted", *each_post or ["Nothing: the pull request is up to date."])


async def post(turn: RunningTurn, review: Review, state: State) -> None:
    poster = Poster(review, state)
    assert state.pull
    state.pull.stamps.append(digest(poster.memory))
    turn.report(Result(review=review), state)
    try:
        review.posted = await in_thread(poster.post)
    except GitHubError as error:
        hint = f"{error.hint} What was reviewed is kept here, and nothing is posted twice."
        raise ResearchKitError(f"The review was not posted in full. {error.message}", hint, kind=Kind.GITHUB) from None
    finally:
        poster.pull.api.stopped.set()
    turn.report(Result(review=review), state)
    for notice in poster.notices:
        turn.notice(notice)


class Poster:
    def __init__(self, review: Review, state: State) -> None:
        assert state.pull
        address = address_in(state.pull.url)
        assert address
        self.pull = PullRequest(address)
        self.memory = memory.packed(review, state)
        self.notices: list[str] = []
        self._review = review
        self._link = state.pull
        self._head = str(state.scope.head)
        self._lines: dict[str, frozenset[int]] = {}  # on which GitHub takes a comment

    def preview(self) -> list[Post]:
        discussion = self._look()
        new = self._due_threads(discussion)
        summary = self._summary(discussion, new)
        posts = [_shown(f"A thread at {each.path}:{each.line}", each.body) for each in new.values()]
        posts += [
            _shown(f"A reply to {each.thread.first.html_url}", each.body) for each in self._due_replies(discussion)
        ]
        if discussion.summary is None:
            posts.insert(0, _shown("The summary, as a new comment", summary))
        elif discussion.summary.comment.body != summary:
            posts.insert(0, _shown(f"The summary, in place of {discussion.summary.comment.html_url}", summary))
        return posts

    def post(self) -> str:
        """Returns the address of the summary."""
        discussion = self._look()
        new = self._due_threads(discussion)
        summary = self._write(discussion.summary and discussion.summary.comment, self._summary(discussion, new))
        if new:
            self._add_threads(new, summary)
            discussion = Discussion(self.pull, self._review.folder)
            self._write(summary, self._summary(discussion, {}))

        replies = self._due_replies(discussion)
        self._resolve(replies)
        for reply in replies:
            self.pull.reply(reply.thread.first, reply.body)
        added = len(new.keys() & discussion.threads_of(self._link.review_id).keys())
        done = f"{counted(added, 'new thread')} and {counted(len(replies), 'comment')} in earlier ones"
        self.notices.append(f"The review is at {summary.html_url}, with {done}.")
        return summary.html_url

    def _look(self) -> Discussion:
        discussion = Discussion(self.pull, self._review.folder)
        if discussion.stamp not in (None, *self._link.stamps):
            message = "Nothing was posted, because another run has posted its review meanwhile."
            raise ResearchKitError(message, f"Go on from that one with: {self._review.again}", kind=Kind.GITHUB)
        if self._review.open:
            self._lines = {each.filename: parts.outline(f"\n{each.patch}").shown for each in self.pull.files()}
        head = self.pull.details().head.sha
        if head != self._head:
            message = f"Nothing was posted, because the pull request has moved from {self._head[:7]} to {head[:7]}."
            raise ResearchKitError(message, f"Review that with: {self._review.again}", kind=Kind.GITHUB)
        return discussion

    def _lacking_a_thread(self, discussion: Discussion) -> list[Finding]:
        """Those that could have one, gravest first."""
        threads = discussion.threads_of(self._link.review_id)
        return [
            finding
            for finding in self._review.open
            if finding.id not in threads
            and finding.in_project
            and not finding.place_problem
            and finding.line in self._lines.get(f"{self._review.folder}{finding.path}", ())
        ]

    def _room(self, discussion: Discussion) -> int:
        threads = discussion.threads_of(self._link.review_id).values()
        return max(MOST_THREADS - sum(thread.head == self._head for thread in threads), 0)

    def _due_threads(self, discussion: Discussion) -> dict[int, LineComment]:
        folder = self._review.folder
        due = {}
        for finding in self._lacking_a_thread(discussion)[: self._room(discussion)]:
            marker = finding_marker(folder, self._link.review_id, finding.id, self._head)
            body = paragraphs(marker, comments.thread(finding, self._review))
            due[finding.id] = LineComment(f"{folder}{finding.path}", finding.line or 1, body)
        return due

    def _due_replies(self, discussion: Discussion) -> list[Reply]:
        findings = {(self._link.review_id, finding.id): finding for finding in self._review.findings}
        replies = []
        for thread in discussion.threads:
            finding = findings.get((thread.review_id, thread.finding))
            status = finding.status if finding else comments.REPLACED
            was_closed_for_good = finding is None and thread.status != "open"
            if status != thread.status and not was_closed_for_good:
                body = paragraphs(status_marker(status), comments.reply(finding, self._head))
                replies.append(Reply(thread, status == "open", body))
        return replies

    def _summary(self, discussion: Discussion, coming: dict[int, LineComment]) -> str:
        threads: dict[int, str | None] = dict.fromkeys(coming)
        threads |= {number: each.first.html_url for number, each in discussion.threads_of(self._link.review_id).items()}
        waiting = [finding.id for finding in self._lacking_a_thread(discussion)[self._room(discussion) :]]
        return comments.summary(self._review, threads, waiting, marker=summary_marker(self._review.folder, self.memory))

    def _write(self, existing: Comment | None, body: str) -> Comment:
        if existing is None:
            return self.pull.add_comment(body)
        return existing if existing.body == body else self.pull.edit_comment(existing, body)

    def _add_threads(self, new: dict[int, LineComment], summary: Comment) -> None:
        """One bad line fails them all, GitHub does not say which, and it may have kept some."""
        try:
            self.pull.add_review(self._head, comments.batch(len(new), summary.html_url), list(new.values()))
        except GitHubError as error:
            if error.status != _BAD_LINE:
                raise
            arrived = Discussion(self.pull, self._review.folder).threads_of(self._link.review_id)
            for number in (each for each in new if each not in arrived):
                self._add_thread(number, new[number])

    def _add_thread(self, number: int, comment: LineComment) -> None:
        try:
            self.pull.add_line_comment(self._head, comment)
        except GitHubError as error:
            if error.status != _BAD_LINE:
                raise
            self.notices.append(f"GitHub took no thread for #{number}, so the summary has it.")

    def _resolve(self, replies: list[Reply]) -> None:
        """Before the reply, which marks it as done. So a thread that somebody opens again stays open."""
        with contextlib.suppress(GitHubError):  # it takes `contents: write`, which few will want to give
            threads = {each.first_comment: each for each in self.pull.threads()} if replies else {}
            for reply in replies:
                thread = threads.get(reply.thread.first.id)
                if thread and (thread.can_unresolve if reply.is_open else thread.can_resolve):
                    self.pull.set_resolved(thread, resolved=not reply.is_open)
