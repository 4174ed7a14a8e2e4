"""From `--pr` to the change that it names, and to the review that goes on: this machine's, or the one kept there."""

import os
from pathlib import Path
from typing import NamedTuple

from researchkit.errors import ResearchKitError
from researchkit.github import commits
from researchkit.github.pulls import Address, PullRequest, address_of
from researchkit.github.shapes import Details
from researchkit.project import masking
from researchkit.project.git import Git
from researchkit.reviewing import branches, state
from researchkit.reviewing.pull import memory
from researchkit.reviewing.pull.commands import Commands, new_commands
from researchkit.reviewing.pull.discussion import Discussion
from researchkit.reviewing.scope import Scope
from researchkit.reviewing.state import Earlier, OnPull
from researchkit.sessions import search
from researchkit.sessions.store import Session
from researchkit.text.wording import cut, paragraphs

TOPIC = "review of the pull request "
_LONGEST_DESCRIPTION = 10_000  # characters
_MOST_REMEMBERED = 50  # heads, and stamps


class OpenPull(NamedTuple):
    scope: Scope
    title: str
    description: str
    trusted_commit: str | None  # for a fork's, the only one whose saved dismissals count
    is_from_outside: bool  # a fork's or a bot's
    topic: str
    session: Session | None
    memory: str | None  # the review that is kept there, where no session here goes on
    link: OnPull  # for this turn's state
    commands: Commands
    notices: list[str]


def open_pull(git: Git, project: Path, number_or_url: str, named: Session | None, *, fresh: bool) -> OpenPull:
    """`git` is at the top of the repository. Nothing is posted."""
    pull, details = _find(git, number_or_url)
    commits.fetch(git, pull.address, [details.base.sha, details.head.sha])
    discussion = Discussion(pull, _folder_of(git, project))
    topic = _topic_of(git, project, pull.address)
    notices = []

    session = None if fresh else named or next(filter(branches.has_something_to_keep, search.on_topics(topic)), None)
    earlier = state.newest(session) if session else None
    if session and not session.live_turns() and not _has_seen(earlier, discussion.stamp):
        notices.append(f"The pull request has a newer review than {session.id}, so that one goes on.")
        session = earlier = None

    kept = discussion.summary.memory if discussion.summary and session is None and not fresh else None
    if kept is not None:
        earlier = memory.unpacked(kept)
        if earlier and earlier.state.pull:
            commits.fetch_if_kept(git, pull.address, earlier.state.pull.heads[::-1])
        else:
            notices.append("The review that the pull request keeps is damaged, so it starts afresh.")
            kept = None

    link = _link(earlier.state.pull if earlier else None, pull.address, details.head.sha, discussion.stamp)
    commands = new_commands(pull, discussion, link)
    link.obeyed += commands.dealt_with
    return OpenPull(
        scope=_scope(git, pull.address, details),
        title=f"pull request {pull.address.number}: {details.title}",
        description=cut(masking.masked(paragraphs(f"Title: {details.title}", details.body)), _LONGEST_DESCRIPTION),
        trusted_commit=details.base.sha if details.is_from_a_fork else None,
        is_from_outside=details.is_from_a_fork or bool(details.user and details.user.type == "Bot"),
        topic=topic,
        session=session,
        memory=kept,
        link=link,
        commands=commands,
        notices=[*notices, *commands.notices],
    )


def review_here(git: Git, project: Path, number_or_url: str) -> Session | None:
    pull, _ = _find(git, number_or_url)
    return next(search.on_topics(_topic_of(git, project, pull.address)), None)


def _find(git: Git, number_or_url: str) -> tuple[PullRequest, Details]:
    """Under its repository's present name, since only a read follows a rename."""
    address = address_of(number_or_url, git.folder)
    details = PullRequest(address).details()
    if details.base.repo:
        address = address._replace(repository=details.base.repo.full_name)
    return PullRequest(address), details


def _folder_of(git: Git, project: Path) -> str:
    return "" if project == git.folder else f"{project.relative_to(git.folder).as_posix()}/"


def _topic_of(git: Git, project: Path, address: Address) -> str:
    return branches.topic_of(git, project, f"the pull request {address.url}")


def _has_seen(earlier: Earlier | None, stamp: str | None) -> bool:
    return stamp is None or bool(earlier and earlier.state.pull and stamp in earlier.state.pull.stamps)


def _link(earlier: OnPull | None, address: Address, head: str, stamp: str | None) -> OnPull:
    link = earlier or OnPull(url=address.url, review_id=os.urandom(4).hex(), heads=[], obeyed=[])
    link.heads = [*(each for each in link.heads if each != head), head][-_MOST_REMEMBERED:]
    link.stamps = list(dict.fromkeys(filter(None, [*link.stamps, stamp])))[-_MOST_REMEMBERED:]
    return link


def _scope(git: Git, address: Address, details: Details) -> Scope:
    head = details.head.sha
    fork = git.attempt("merge-base", details.base.sha, head)
    if fork.code:
        message = f"{address.url} shares no history with {details.base.ref}."
        raise ResearchKitError(message, "Rebase it, or give it another base.")
    words = f"pull request {address.number} of {address.repository}, at {head[:7]}"
    start = fork.text.strip()
    return Scope(
        kind="branch", words=words, start=start, end=head, head=head, branch=details.head.ref, ruled_by=details.base.sha
    )
