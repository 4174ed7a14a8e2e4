"""`explore`: a council on the web. It ends with each page that was cited, once, and who cited it."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, urlencode, urlsplit

from researchkit.config.prompts import prompt
from researchkit.engine.plan import Plan
from researchkit.engine.seating import choose_seats
from researchkit.modes.council import Chaired, ChairOptions, CouncilResult
from researchkit.modes.subject import subject_of
from researchkit.sessions.model import Answer, Frozen, Policy, Turn
from researchkit.text.wording import paragraphs

_URL = re.compile(r"""https?://(?:[^\s<>()\[\]"`|]|\([^\s()]*\))+""", re.IGNORECASE)
_TRACKING = re.compile(r"utm_.*|fbclid|gclid|ref_src")


class ExploreOptions(ChairOptions):
    pass


class Source(Frozen):
    url: str
    cited_by: list[str]


class ExploreResult(CouncilResult):
    sources: list[Source] | None = None


class Explore(Chaired[ExploreOptions, ExploreResult]):
    kind = "explore"
    options = ExploreOptions
    result = ExploreResult

    def plan(self, options: ExploreOptions) -> Plan:
        subject = subject_of(options)
        seating = choose_seats(options.choice, subject.cwd)
        lenses = options.lenses_for(len(seating.join))
        policy = Policy(system=prompt("instructions/explore"), access="web", remember=False, lenses=lenses)
        return self.chaired_plan(options, subject, seating, policy, chair=options.chair)

    def from_the_answers(self, answers: list[Answer]) -> ExploreResult:
        return ExploreResult(sources=sources(answers))

    def render(self, result: ExploreResult, turn: Turn) -> str:
        if result.sources is None:
            return ""
        lines = [f"{number}. {each.url} ({', '.join(each.cited_by)})" for number, each in enumerate(result.sources, 1)]
        return paragraphs(super().render(result, turn), "## Sources", "\n".join(lines) or "No member cited a page.")


EXPLORE = Explore()


def sources(answers: Iterable[Answer]) -> list[Source]:
    """The most widely cited first."""
    urls: dict[tuple[str, ...], str] = {}  # each page, as it was first spelt
    seats: dict[tuple[str, ...], list[str]] = {}
    for answer in answers:
        for match in _URL.finditer(answer.text):
            try:
                url = urlsplit(match[0].rstrip(".,;:!?*_'"))
            except ValueError:
                continue
            pairs = parse_qsl(url.query, keep_blank_values=True)
            query = urlencode(sorted(pair for pair in pairs if not _TRACKING.fullmatch(pair[0])))
            page = (url.netloc.lower().removeprefix("www."), url.path.rstrip("/"), query)
            urls.setdefault(page, url._replace(query=query, fragment="").geturl())
            seats.setdefault(page, []).append(answer.seat)
    found = [Source(url=urls[page], cited_by=list(dict.fromkeys(seats[page]))) for page in urls]
    return sorted(found, key=lambda source: -len(source.cited_by))
