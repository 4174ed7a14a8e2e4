"""`/dismiss` and `/reopen`, as people with write access give them in comments."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from researchkit.github.pulls import PullRequest
from researchkit.github.shapes import Comment
from researchkit.project import masking
from researchkit.reviewing.findings import Finding
from researchkit.reviewing.pull.discussion import Discussion
from researchkit.text.wording import one_line

_COMMAND = re.compile(r"\s*/(dismiss|reopen)(?![\w/-]):?\s*(.*)", re.DOTALL | re.IGNORECASE)
_NUMBER = re.compile(r"(?:(\S*)#)?([0-9]{1,9})(?:[:,.]?\s+|\Z)(.*)", re.DOTALL)
_LONGEST_REASON = 1000


class Command(NamedTuple):
    key: str  # of its comment
    comment: Comment
    dismisses: bool  # or else it reopens
    finding: int | None
    why: str


class Commands(NamedTuple):
    allowed: list[Command]  # oldest first
    dealt_with: list[str]  # with those that are refused for good
    notices: list[str]


def new_commands(pull: PullRequest, discussion: Discussion, review_id: str, obeyed: Collection[str]) -> Commands:
    """Each is obeyed once, so deleting its comment undoes nothing, and a later command or flag is not overruled."""
    commands = Commands([], [], [])
    can_write = cache(pull.can_write)
    given = sorted(_given(discussion, review_id), key=lambda command: command.comment.created_at)
    for command in (each for each in given if each.key not in obeyed):
        url = command.comment.html_url
        if not _may_command(command.comment, can_write):
            commands.notices.append(f"{url} is passed over: its author has no write access.")
            commands.dealt_with.append(command.key)
        elif command.finding is None or (command.dismisses and not command.why):  # its author may yet edit it
            usage = "Reply to a finding with `/dismiss REASON`, or comment `/dismiss N REASON`."
            commands.notices.append(f"{url} lacks the finding's number or the reason. {usage}")
        else:
            commands.allowed.append(command)
            commands.dealt_with.append(command.key)
    return commands


def _may_command(comment: Comment, can_write: Callable[[str], bool]) -> bool:
    """A bot can be made to repeat anybody's words."""
    return comment.user is not None and comment.user.type != "Bot" and can_write(comment.user.login)


def _given(discussion: Discussion, review_id: str) -> Iterator[Command]:
    by_thread = {thread.first.id: number for number, thread in discussion.threads_of(review_id).items()}
    for comment in discussion.on_lines:
        found = _COMMAND.match(comment.body)
        if found and comment.in_reply_to_id in by_thread:
            yield _command(f"r{comment.id}", comment, found[1], by_thread[comment.in_reply_to_id], found[2])

    for comment in discussion.conversation:
        found = _COMMAND.match(comment.body)
        if found is None:
            continue
        numbered = _NUMBER.match(found[2])
        if numbered is None:
            yield _command(f"c{comment.id}", comment, found[1], None, "")
        elif (numbered[1] or "").rstrip("/") == discussion.folder.rstrip("/"):
            yield _command(f"c{comment.id}", comment, found[1], int(numbered[2]), numbered[3])


def _command(key: str, comment: Comment, verb: str, finding: int | None, words: str) -> Command:
    why = one_line(masking.masked(words), _LONGEST_REASON)
    return Command(key, comment, dismisses=verb.lower() == "dismiss", finding=finding, why=why)


def obey(commands: Commands, findings: list[Finding], turn: int) -> list[str]:
    """Returns notices."""
    by_id = {finding.id: finding for finding in findings}
    notices = []
    for command in commands.allowed:
        assert command.comment.user
        finding = by_id.get(command.finding or 0)
        if finding is None:
            notices.append(f"{command.comment.html_url} is passed over: there is no finding {command.finding}.")
            continue
        finding.trail.amended_in = turn
        if command.dismisses:
            finding.dismiss(f"{command.why} (by {command.comment.user.login})")
        else:
            finding.reopen()
    return notices
