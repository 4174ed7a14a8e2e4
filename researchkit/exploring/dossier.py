"""A session's claims and sources as they stand, and all that code can tell of a claim without a judge."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from researchkit.engine import replies
from researchkit.exploring import pages
from researchkit.exploring.claims import OPEN, Claim, Findings, Result, Said, Source
from researchkit.exploring.pages import Page, Shelf
from researchkit.exploring.passages import around
from researchkit.exploring.quotations import Quotable, squeezed
from researchkit.sessions.model import Answer


class Passage(NamedTuple):
    claim: Claim
    title: str
    text: str


class Dossier:
    def __init__(self, earlier: Result, shelf: Shelf, turn: int) -> None:
        self._turn = turn
        self.shelf = shelf
        self.claims = earlier.claims or []
        self.sources = [] if earlier.claims is None else earlier.sources or []
        self.answers: list[Answer] = []  # of this turn
        self.result = Result()  # its other fields
        self._spellings: dict[str, list[str]] = {}  # of each source's address
        self.earlier_verdict = earlier.verdict

    def snapshot(self) -> Result:
        searched = {answer.seat for answer in self.answers if answer.searches}
        idle = dict.fromkeys(answer.seat for answer in self.answers if answer.seat not in searched)
        fields = {"claims": self.claims, "sources": self.sources, "did_not_search": list(idle)}
        return self.result.model_copy(update=fields)

    def take(self, answer: Answer) -> None:
        """A reply that stayed in the wrong form counts as an answer with no claims."""
        if answer.status != "answered":
            return
        try:
            findings = replies.parse(Findings, answer.text)
        except ValueError:
            findings = Findings(answer=answer.text, not_found=[])
        self.answers.append(answer)
        has_claims = any(cited.url for cited in findings.claims)
        said = Said(seat=answer.seat, text=findings.answer, has_claims=has_claims, not_found=findings.not_found)
        self.result.summaries.append(said)
        known = {_key(claim): claim for claim in self.claims}
        for cited in findings.claims:
            source = self._source_of(pages.tidied(cited.url)) if cited.url and cited.url.strip() else None
            url = source.url if source else ""
            new = Claim(
                id=len(self.claims) + 1, claim=cited.claim, url=url, quote=cited.quote or "", seats=[], turn=self._turn
            )
            new.replaces = cited.replaces
            claim = known.setdefault(_key(new), new)
            if claim is new:
                self.claims.append(new)
            claim.turn = self._turn
            claim.seats = list(dict.fromkeys([*claim.seats, answer.seat]))
            if source:
                source.cited_by = list(dict.fromkeys([*source.cited_by, answer.seat]))

    def _source_of(self, url: str) -> Source:
        wanted = pages.identity(url)
        source = next((each for each in self.sources if pages.identity(each.url) == wanted), None)
        if source is None:
            source = Source(url=url, cited_by=[])
            self.sources.append(source)
        self._spellings.setdefault(source.url, [source.url]).append(url)
        return source

    def to_fetch(self) -> list[str]:
        """Each member's first page comes before anybody's second, so that none takes all the room.

        Where an address has failed, it gives another member's spelling of it.
        """
        by_seat: dict[str, list[str]] = {}
        for source in self.sources:
            untried = self.shelf.missing(self._spellings.get(source.url, [source.url]))
            by_seat.setdefault(source.cited_by[0], []).extend(untried[:1])
        return self.shelf.missing(url for row in zip_longest(*by_seat.values()) for url in row if url)

    def compare(self) -> list[Passage]:
        """Hold each open claim against its page, and give those that need a judge. It blocks."""
        by_page: dict[str, list[Claim]] = {}
        for claim in self.claims:
            by_page.setdefault(claim.url, []).append(claim)
            if not claim.url:
                claim.reason = "It names no page."
        passages: list[Passage] = []
        for source in self.sources:
            page = self.shelf.get(source.url)
            self._describe(source, page)
            claims = by_page.get(source.url, [])
            for claim in claims:
                claim.source = source.number
            passages += _held_against(page, [claim for claim in claims if claim.status in (*OPEN, "dead")])
        return sorted(passages, key=lambda passage: passage.claim.id)

    def _describe(self, source: Source, page: Page | None) -> None:
        if page:
            source.title = page.title
            source.status = page.status
            source.problem = page.problem
            source.redirects_to = page.url if page.url != source.url else None
        if source.number:
            return
        numbered = [each for each in self.sources if each.number and not each.copy_of]
        for other in numbered:
            if page and (theirs := self.shelf.get(other.url)) and page.is_a_copy_of(theirs):
                source.copy_of = other.url
                source.number = other.number
                return
        source.number = len(numbered) + 1


def _key(claim: Claim) -> tuple[str, ...]:
    return squeezed(claim.claim), claim.url, squeezed(claim.quote)


def _held_against(page: Page | None, claims: list[Claim]) -> Iterator[Passage]:
    text = Quotable(page.text if page and claims else "")
    for claim in claims:
        if page is None:
            claim.reason = f"Its page was not opened: a turn fetches at most {pages.MOST_PAGES}."
        elif places := text.find(claim.quote):
            claim.status = "unchecked"
            claim.reason = "Its quotation is on the page, and nobody has judged whether that supports it."
            yield Passage(claim, page.title, around(page.text, places, claim.claim))
        elif page.problem:
            claim.status = "dead" if page.status == "dead" else "unreadable"
            claim.reason = f"The page could not be read: {page.problem}."
        else:
            claim.status = "quote_missing"
            claim.reason = "Its quotation is not on the page." if claim.quote.strip() else "It gives no quotation."
