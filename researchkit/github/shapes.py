"""The parts of GitHub's replies that are used."""

from typing import Annotated

from pydantic import AliasPath, BaseModel, ConfigDict, Field

Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class User(Shape):
    login: str
    type: str = "User"


class Repository(Shape):
    full_name: str


class Side(Shape):
    ref: str
    sha: Commit
    repo: Repository | None  # None where the fork was deleted


class Details(Shape):
    title: str
    body: str | None
    user: User | None = None
    base: Side
    head: Side

    @property
    def is_from_a_fork(self) -> bool:
        return self.head.repo != self.base.repo


class ChangedFile(Shape):
    filename: str
    patch: str = ""  # a binary or a very large file has none


class Comment(Shape):
    """In the conversation, or on a line."""

    id: int
    body: str = ""
    user: User | None  # None where the account was deleted
    html_url: str
    created_at: str
    in_reply_to_id: int | None = None


class Permission(Shape):
    permission: str


class Viewer(Shape):
    login: str = Field(validation_alias=AliasPath("data", "viewer", "login"))


class Thread(Shape):
    id: str
    first_comment: int | None = Field(None, validation_alias=AliasPath("comments", "nodes", 0, "databaseId"))
    can_resolve: bool = Field(validation_alias="viewerCanResolve")
    can_unresolve: bool = Field(validation_alias="viewerCanUnresolve")


_THREADS = ("data", "repository", "pullRequest", "reviewThreads")


class ThreadsPage(Shape):
    threads: list[Thread] = Field(validation_alias=AliasPath(*_THREADS, "nodes"))
    has_more: bool = Field(validation_alias=AliasPath(*_THREADS, "pageInfo", "hasNextPage"))
    cursor: str | None = Field(validation_alias=AliasPath(*_THREADS, "pageInfo", "endCursor"))
