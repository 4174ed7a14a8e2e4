"""What members claim and the pages that they cite, as a member gives them, as they are stored, and as JSON."""

from typing import Literal

from pydantic import BaseModel, Field

from researchkit.modes.verdicts import CountedVerdict
from researchkit.sessions.model import Stored

Status = Literal["supported", "unsupported", "contradicted", "unchecked", "quote_missing", "dead", "unreadable"]
PageStatus = Literal["read", "dead", "unreadable", "unopened"]
FAILED: tuple[Status, ...] = ("contradicted", "unsupported", "quote_missing", "dead")
OPEN: tuple[Status, ...] = ("unchecked", "unreadable")  # nothing is known against these


class Cited(BaseModel):
    claim: str = Field(description="One fact, in a sentence that can be read alone")
    url: str | None = Field(None, description="The page that says so")
    quote: str | None = Field(None, description="One unbroken passage of that page, word for word")
    replaces: int | None = Field(None, description="The number of an earlier claim that this one mends, if any")


class Findings(BaseModel):
    answer: str
    claims: list[Cited] = []
    not_found: list[str] = Field([], description="What you searched for and could not find")


class Claim(Stored):
    id: int
    claim: str
    url: str
    quote: str
    seats: list[str]
    turn: int  # that last made it
    replaces: int | None = None
    status: Status = "unchecked"
    source: int | None = None  # its page's number
    judge: str | None = None  # the seat
    is_independent: bool = False  # the judge is of another family than one who made the claim
    reason: str | None = None


class Source(Stored):
    url: str
    cited_by: list[str]
    number: int | None = None  # a copy has the number of the page that it copies
    title: str = ""
    status: PageStatus = "unopened"
    problem: str | None = None
    copy_of: str | None = None
    redirects_to: str | None = None

    @property
    def address(self) -> str:
        """A search engine's own link may expire, and hides whose page it is."""
        return self.redirects_to or self.url


class Said(Stored):
    """A member's own answer, which nobody has checked."""

    seat: str
    text: str
    has_claims: bool  # that name a page
    not_found: list[str]


class Result(Stored):
    verdict: CountedVerdict | None = None
    sources: list[Source] | None = None
    claims: list[Claim] | None = None  # None in a result from before pages were opened
    unanswered: list[str] = Field(default_factory=list)
    parts: list[str] = Field(default_factory=list)  # into which the question was split
    summaries: list[Said] = Field(default_factory=list)
    did_not_search: list[str] = Field(default_factory=list)

    def address_of(self, claim: Claim) -> str:
        return next((source.address for source in self.sources or [] if source.url == claim.url), claim.url)
