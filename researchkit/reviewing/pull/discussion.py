"""The comments on a pull request, and which of them are ours.

Ours open with a hidden marker. One counts only there, and only in a comment that our own account wrote.
"""

import hashlib
import re
from typing import NamedTuple

from researchkit.errors import Kind, ResearchKitError
from researchkit.github.pulls import PullRequest
from researchkit.github.shapes import Comment, User

_FORMAT = "1"
_MARKER = re.compile(r"<!-- researchkit:(summary|finding|now) ([^>\n]*) -->")
_FINDING = re.compile(r"(\w+) (\w+) ([0-9]{1,9}) (\w+)")


class Summary(NamedTuple):
    comment: Comment
    memory: str


class FindingThread(NamedTuple):
    first: Comment
    review_id: str
    finding: int
    head: str  # the commit at which it was posted
    status: str  # the last that we gave in it


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def summary_marker(folder: str, memory: str) -> str:
    """A project that is a folder of the repository has a summary of its own."""
    return f"<!-- researchkit:summary {digest(folder)} {_FORMAT} {memory} -->"


def finding_marker(folder: str, review_id: str, finding: int, head: str) -> str:
    return f"<!-- researchkit:finding {digest(folder)} {review_id} {finding} {head} -->"


def status_marker(status: str) -> str:
    return f"<!-- researchkit:now {status} -->"


class Discussion:
    """As it stood when this was made."""

    def __init__(self, pull: PullRequest, folder: str) -> None:
        self.folder = folder
        self._login = pull.own_login().casefold()
        self.conversation = pull.conversation()
        self.on_lines = pull.line_comments()
        self.summary = self._find_summary()
        self.threads = self._find_threads()

    @property
    def stamp(self) -> str | None:
        """It changes whenever the review that is kept here does."""
        return digest(self.summary.memory) if self.summary else None

    def threads_of(self, review_id: str) -> dict[int, FindingThread]:
        return {thread.finding: thread for thread in self.threads if thread.review_id == review_id}

    def has_a_summary_of(self, folder: str) -> bool:
        return any(words.startswith(digest(folder)) for _, words in self._marked(self.conversation, "summary"))

    def other_reviewers(self) -> list[User]:
        """Those whose comments claim to be a summary of this folder too."""
        opening = f"<!-- researchkit:summary {digest(self.folder)} "
        authors = [each.user for each in self.conversation if each.user and each.body.startswith(opening)]
        return [user for user in authors if user.login.casefold() != self._login]

    def _marked(self, comments: list[Comment], kind: str) -> list[tuple[Comment, str]]:
        own = [each for each in comments if each.user and each.user.login.casefold() == self._login]
        markers = [(comment, _MARKER.match(comment.body)) for comment in own]
        return [(comment, marker[2]) for comment, marker in markers if marker and marker[1] == kind]

    def _find_summary(self) -> Summary | None:
        for comment, words in self._marked(self.conversation, "summary"):
            folder, _, rest = words.partition(" ")
            format_number, _, memory = rest.partition(" ")
            if folder != digest(self.folder):
                continue
            if format_number.isdigit() and format_number != _FORMAT:
                message = f"A newer researchkit wrote the review at {comment.html_url}."
                raise ResearchKitError(message, "Upgrade researchkit.", kind=Kind.NEWER_FORMAT)
            return Summary(comment, memory)
        return None

    def _find_threads(self) -> list[FindingThread]:
        statuses = {comment.in_reply_to_id: status for comment, status in self._marked(self.on_lines, "now")}
        threads = []
        for comment, words in self._marked(self.on_lines, "finding"):
            found = _FINDING.fullmatch(words)
            if found and found[1] == digest(self.folder) and comment.in_reply_to_id is None:
                threads.append(
                    FindingThread(comment, found[2], int(found[3]), found[4], statuses.get(comment.id, "open"))
                )
        return threads
