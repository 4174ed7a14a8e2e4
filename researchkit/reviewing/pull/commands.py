"""`/dismiss` and `/reopen`, as people with write access give them in comments."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from researchkit.github.gh import GitHubError
from researchkit.github.pulls import PullRequest
from researchkit.github.shapes import Comment
from researchkit.project import masking
from researchkit.reviewing.dismissed_file import FILE
from researchkit.reviewing.findings import Finding
from researchkit.reviewing.pull import memory
from researchkit.reviewing.pull.discussion import Discussion
from researchkit.reviewing.state import OnPull
from researchkit.text.wording import one_line

_VERB = re.compile(r"^\s*/(dismiss|reopen)(?![\w/-]):?", re.MULTILINE | re.IGNORECASE)
_NUMBER = re.compile(r"(?:(\S*)#)?([0-9]{1,9})(?:[:,.]?\s+|\Z)(.*)", re.DOTALL)
_LONGEST_REASON = 1000
_USAGE = "Reply to a finding with `/dismiss REASON`, or comment `/dismiss N REASON`."


class Command(NamedTuple):
    key: str  # of its place in its comment
    comment: Comment
    dismisses: bool  # or else it reopens
    finding: int | None  # None where it does not name exactly one
    why: str


class Commands(NamedTuple):
    allowed: list[Command]  # oldest first
    dealt_with: list[str]  # with those that are refused for good
    notices: list[str]


def new_commands(pull: PullRequest, discussion: Discussion, link: OnPull) -> Commands:
    """Each is obeyed once, so deleting its comment undoes nothing, and a later command or flag is not overruled."""
    commands = Commands([], [], [])
    given = [*_in_threads(discussion, link.review_id), *_by_number(discussion)]
    new = sorted((each for each in given if each.key not in link.obeyed), key=lambda each: each.comment.created_at)
    judge = _Judge(pull, discussion, link.review_id)
    for command in new:
        try:
            objection, is_final = judge.objection(command)
        except GitHubError as error:
            if error.status != 403:
                raise
            objection, is_final = "This account may not ask who has write access.", False
        if objection:
            commands.notices.append(f"{command.comment.html_url} is passed over. {objection}")
        else:
            commands.allowed.append(command)
        if is_final:
            commands.dealt_with.append(command.key)
    return commands


class _Judge:
    def __init__(self, pull: PullRequest, discussion: Discussion, review_id: str) -> None:
        self._can_write = cache(pull.can_write)
        self._discussion = discussion
        posted = memory.unpacked(discussion.summary.memory) if discussion.summary else None
        self._is_posted = bool(posted and posted.state.pull and posted.state.pull.review_id == review_id)

    def objection(self, command: Command) -> tuple[str | None, bool]:
        """Why it is not obeyed, and whether that is for good. Its author may yet mend one that is unclear."""
        author = command.comment.user
        is_by_number = command.comment.in_reply_to_id is None
        if is_by_number and not self._is_posted:
            return "Its number is from another review than this one.", True
        if author is None or author.type == "Bot":  # which can be made to repeat anybody's words
            return "Its author has no write access as a person.", True
        if not self._can_write(author.login):
            return "Its author has no write access.", True
        if command.finding is None or (command.dismisses and not command.why):
            return f"It needs one finding and a reason. {_USAGE}", False
        if is_by_number and self._has_a_rival():
            return "Two accounts keep a review here, each with its own numbers. Reply in the finding's thread.", True
        return None, True

    def _has_a_rival(self) -> bool:
        return any(user.type == "Bot" or self._can_write(user.login) for user in self._discussion.other_reviewers())


def _in_threads(discussion: Discussion, review_id: str) -> Iterator[Command]:
    by_thread = {thread.first.id: number for number, thread in discussion.threads_of(review_id).items()}
    for comment in (each for each in discussion.on_lines if each.in_reply_to_id in by_thread):
        own = by_thread[comment.in_reply_to_id or 0]
        for command in _commands_in(comment, "r"):
            numbered = _NUMBER.match(command.why) if command.why.startswith("#") else None
            if numbered is None:
                yield command._replace(finding=own)
            else:
                yield command._replace(finding=own if int(numbered[2]) == own else None, why=numbered[3])


def _by_number(discussion: Discussion) -> Iterator[Command]:
    for command in (each for comment in discussion.conversation for each in _commands_in(comment, "c")):
        numbered = _NUMBER.match(command.why)
        named = (numbered[1] or "").rstrip("/") if numbered else ""
        folder = f"{named}/" if named else ""
        if numbered and folder == discussion.folder:
            yield command._replace(finding=int(numbered[2]), why=numbered[3])
        elif numbered is None or not discussion.has_a_summary_of(folder):
            yield command


def _commands_in(comment: Comment, kind: str) -> Iterator[Command]:
    """None unless it opens with one. Further lines may have more."""
    before, *pieces = _VERB.split(comment.body)
    if before:
        return
    for position, (verb, words) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
        why = one_line(masking.masked(words), _LONGEST_REASON)
        yield Command(f"{kind}{comment.id}.{position}", comment, verb.lower() == "dismiss", finding=None, why=why)


def obey(commands: Commands, findings: list[Finding], turn: int) -> list[str]:
    """Returns notices."""
    by_id = {finding.id: finding for finding in findings}
    notices = []
    for command in commands.allowed:
        assert command.comment.user
        finding = by_id.get(command.finding or 0)
        passed_over = f"{command.comment.html_url} is passed over."
        if finding is None:
            notices.append(f"{passed_over} There is no finding {command.finding}.")
        elif command.dismisses:
            finding.dismiss(f"{command.why} (by {command.comment.user.login})")
            finding.trail.amended_in = turn
        elif finding.saved_as:
            notices.append(f"{passed_over} Delete the finding's entry in {FILE} instead.")
        else:
            finding.reopen()
            finding.trail.amended_in = turn
    return notices
