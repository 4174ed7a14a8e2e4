"""One pull request: finding it, reading it, and commenting on it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from researchkit.errors import ResearchKitError
from researchkit.github import gh
from researchkit.github.gh import Api, GitHubError
from researchkit.github.shapes import (
    ChangedFile,
    Comment,
    Details,
    Permission,
    Shape,
    Thread,
    ThreadsPage,
    User,
    Viewer,
)
from researchkit.text.wording import one_line

LONGEST_COMMENT = 65_536  # characters
_URL = re.compile(r"https?://(?:www\.)?(\w[\w.-]*)/([\w-]+/[\w.-]+)/pull/(\d{1,9})(?:[/?#]\S*)?", re.ASCII)
_NUMBER = re.compile(r"#?([0-9]{1,9})")
_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { id viewerCanResolve viewerCanUnresolve comments(first: 1) { nodes { databaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}"""


class Address(NamedTuple):
    host: str
    repository: str  # owner/name
    number: int

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.repository}/pull/{self.number}"


class LineComment(NamedTuple):
    path: str
    line: int
    body: str


def address_in(url: str) -> Address | None:
    found = _URL.fullmatch(url.strip())
    return Address(found[1].lower(), found[2], int(found[3])) if found else None


def address_of(number_or_url: str, clone: Path) -> Address:
    """`gh api` would not take its host from the clone's remotes, as `gh pr` does."""
    if address := address_in(number_or_url):
        return address
    number = _NUMBER.fullmatch(number_or_url.strip())
    if number is None:
        hint = "Give its number, or its address on GitHub. On another forge, check out its branch and use --base."
        raise ResearchKitError(f"{one_line(number_or_url, 100)!r} is not a pull request.", hint)
    done = gh.run("pr", "view", number[1], "--json", "url", "--jq", ".url", cwd=clone)
    if address := address_in(done.text):
        return address
    message = f"gh cannot find pull request {number[1]}: {gh.complaint_in(done)}."
    raise GitHubError(message, "Check the number, or give the pull request's whole address.")


class PullRequest:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.api = Api(address.host)
        self._repository = f"repos/{address.repository}"
        self._pull = f"{self._repository}/pulls/{address.number}"
        self._issue = f"{self._repository}/issues/{address.number}"

    def details(self) -> Details:
        return self.api.get(Details, self._pull)

    def files(self) -> list[ChangedFile]:
        return self.api.all_pages(list[ChangedFile], f"{self._pull}/files")

    def conversation(self) -> list[Comment]:
        return self.api.all_pages(list[Comment], f"{self._issue}/comments")

    def line_comments(self) -> list[Comment]:
        return self.api.all_pages(list[Comment], f"{self._pull}/comments")

    def own_login(self) -> str:
        try:
            return self.api.get(User, "user").login
        except GitHubError as error:
            if error.status != 403:
                raise
        return self.api.graphql(Viewer, "query { viewer { login } }").login  # a workflow or an app is no user

    def can_write(self, login: str) -> bool:
        try:
            found = self.api.get(Permission, f"{self._repository}/collaborators/{quote(login)}/permission")
        except GitHubError as error:
            if error.status != 404:
                raise
            return False
        return found.permission in ("admin", "maintain", "write")

    def add_comment(self, body: str) -> Comment:
        return self.api.send(Comment, "POST", f"{self._issue}/comments", {"body": body})

    def edit_comment(self, comment: Comment, body: str) -> Comment:
        return self.api.send(Comment, "PATCH", f"{self._repository}/issues/comments/{comment.id}", {"body": body})

    def add_review(self, commit: str, body: str, comments: Sequence[LineComment]) -> None:
        """Without `event` it would stay pending, and block the account's later ones."""
        on_lines = [{**comment._asdict(), "side": "RIGHT"} for comment in comments]
        review = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": on_lines}
        self.api.send(Shape, "POST", f"{self._pull}/reviews", review)

    def add_line_comment(self, commit: str, comment: LineComment) -> None:
        on_its_line = {**comment._asdict(), "side": "RIGHT", "commit_id": commit}
        self.api.send(Shape, "POST", f"{self._pull}/comments", on_its_line)

    def reply(self, to: Comment, body: str) -> None:
        self.api.send(Shape, "POST", f"{self._pull}/comments/{to.id}/replies", {"body": body})

    def threads(self) -> list[Thread]:
        owner, name = self.address.repository.split("/")
        threads: list[Thread] = []
        after = None
        while True:
            page = self.api.graphql(
                ThreadsPage, _THREADS, owner=owner, name=name, number=self.address.number, after=after
            )
            threads += page.threads
            if not page.has_more:
                return threads
            after = page.cursor

    def set_resolved(self, thread: Thread, *, resolved: bool) -> None:
        name = "resolveReviewThread" if resolved else "unresolveReviewThread"
        mutation = f"mutation($id: ID!) {{ {name}(input: {{threadId: $id}}) {{ thread {{ id }} }} }}"
        self.api.graphql(Shape, mutation, id=thread.id)
