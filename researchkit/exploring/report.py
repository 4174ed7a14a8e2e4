"""The report: the answer, what stayed open, the claims that did not hold, and the sources. Every link in it is ours."""

import re
from collections import Counter
from urllib.parse import quote

from researchkit.engine import replies
from researchkit.exploring.claims import FAILED, OPEN, Claim, Findings, Result, Source, Status
from researchkit.exploring.writing import WriteUp, with_citations, with_texts
from researchkit.modes import verdicts
from researchkit.modes.chairs import CHAIR
from researchkit.modes.mode import aside
from researchkit.sessions.model import Turn
from researchkit.text.markdown import as_list, as_written, joined, listed, plain, quoted
from researchkit.text.wording import counted, paragraphs
from researchkit.web.addresses import Refused, checked_url, looks_private

_LONGEST = 2000  # characters of a claim, a quotation or a reason
_WORDS: dict[Status, str] = {
    "supported": "supported",
    "contradicted": "contradicted",
    "unsupported": "unsupported",
    "quote_missing": "quotation missing",
    "dead": "dead link",
    "unreadable": "unreadable",
    "unchecked": "unchecked",
}


def render(result: Result, turn: Turn) -> str:
    if result.sources is None:
        return ""
    if result.claims is None:
        return _with_unopened_sources(result, turn)
    report = _Report(result)
    return paragraphs(
        report.answer(),
        aside(WriteUp, turn.in_round(CHAIR)),
        listed("Unanswered", map(report.linked, result.unanswered)),
        listed("What would settle it", map(report.linked, result.verdict.would_settle if result.verdict else ())),
        listed("Claims that failed the check", report.of_this_turn(FAILED, turn)),
        listed("Claims that could not be checked", report.of_this_turn(OPEN, turn)),
        listed("Answers with no source, which nobody has checked", report.unsourced(turn)),
        "## Sources",
        report.sources(),
        quoted(report.notes(turn)),
    )


def evidence(result: Result) -> str:
    report = _Report(result)
    return listed("Supported claims", map(report.supported, report.having("supported"))) or ""


def in_prose(reply: str) -> str:
    """A member's reply, or one for each part, with words in place of its JSON."""
    try:
        given = [Findings.model_validate(each.value) for each in replies.candidates(Findings, reply)]
    except ValueError:
        return reply
    if not given:
        return reply
    claims = [f"{plain(c.claim, _LONGEST)} ({plain(c.url or 'no page')})" for each in given for c in each.claims]
    answers = [as_written(text) for text in (replies.text_around(Findings, reply), *(each.answer for each in given))]
    return paragraphs(*answers, listed("Its claims, before any check", claims))


def _with_unopened_sources(result: Result, turn: Turn) -> str:
    verdict = verdicts.render(result.verdict, turn.answered, chairs=turn.in_round(CHAIR)) if result.verdict else None
    lines = [f"{at}. {each.url} ({', '.join(each.cited_by)})" for at, each in enumerate(result.sources or [], 1)]
    return paragraphs(verdict, "## Sources", "\n".join(lines) or "No member cited a page.")


def _link(label: str, url: str) -> str:
    """`label` is Markdown. An address that we would not fetch is not offered to a reader either."""
    try:
        is_refused = looks_private(checked_url(url).raw_host.decode())
    except Refused:
        is_refused = True
    return label if is_refused else f"[{label}]({quote(url, safe='%/:=&?~+!$,;@')})"


def _literal(text: str) -> str:
    return re.sub(r"[\\`*\[\]<]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


class _Report:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._claims = result.claims or []
        self._sources = result.sources or []
        self._originals = {each.number: each for each in self._sources if each.number and not each.copy_of}

    def having(self, *statuses: Status) -> list[Claim]:
        return [claim for status in statuses for claim in self._claims if claim.status == status]

    def linked(self, markdown: str) -> str:
        def link(number: int) -> str:
            source = self._originals.get(number)
            return _link(f"[{number}]", source.address) if source else f"[{number}]"

        return with_citations(as_written(re.sub(r"!(?=\[\d)", "! ", markdown)), link)  # or it would be an image

    def of_this_turn(self, statuses: tuple[Status, ...], turn: Turn) -> list[str]:
        claims = self.having(*statuses)
        lines = [self.claim(claim) for claim in claims if claim.turn == turn.turn]
        earlier = len(claims) - len(lines)
        return [*lines, f"{earlier:,} from earlier turns, whose reports list them."] if earlier else lines

    def unsourced(self, turn: Turn) -> list[str]:
        """Where there is no verdict, each member is shown by itself."""
        seats = [answer.seat for answer in turn.answered] if self._result.verdict else []
        said = [each for each in self._result.summaries if each.seat in seats and not each.has_claims]
        return [joined(f"{each.seat}:", " ", as_written(each.text)) for each in said]

    def answer(self) -> str:
        result = self._result
        if result.verdict is None:
            return "## No verdict"
        verdict = with_texts(result.verdict, self.linked)
        verdict.would_settle = []  # that follows what is unanswered
        if len(verdict.answer_ids) == 1:
            verdict.agreements += [*verdict.dissents, *verdict.lone_findings]
            verdict.dissents = verdict.lone_findings = []
        warning = None if self.having("supported") else "**No claim was found to be supported by its page.**"
        return paragraphs("## Verdict", warning, verdicts.substance(verdict))

    def _stated(self, claim: Claim) -> str:
        cited = _link(f"[{claim.source}]", self._result.address_of(claim)) if claim.source else ""
        return f"{plain(claim.claim, _LONGEST)} {cited} ({', '.join(claim.seats)})"

    def claim(self, claim: Claim) -> str:
        judged = f"{claim.judge} judged: " if claim.judge else ""
        reason = f" {judged}{plain(claim.reason, _LONGEST)}" if claim.reason else ""
        for mended in (each for each in self.having("supported") if each.replaces == claim.id):
            reason += f" **Supported in its place:** {self._stated(mended)}."
        return f"**{_WORDS[claim.status].capitalize()}:** {self._stated(claim)}.{reason}"

    def supported(self, claim: Claim) -> str:
        return f'Claim {claim.id}: {self._stated(claim)}. The page says: "{plain(claim.quote, _LONGEST)}"'

    def sources(self) -> str:
        lines = []
        for number, source in self._originals.items():
            copies = [each for each in self._sources if each.copy_of == source.url]
            claims = [claim for claim in self._claims if claim.source == number]
            line = f"{number}. {_page(source)}: {_tally(claims)}"
            lines.append("".join([line, *(f". The same text, counted once: {_page(each)}" for each in copies)]))
        unnumbered = [_page(each) for each in self._sources if not each.number]
        return paragraphs("\n".join(lines), as_list(unnumbered)) or "No member cited a page."

    def notes(self, turn: Turn) -> list[str]:
        result = self._result
        seats = list(dict.fromkeys(said.seat for said in result.summaries))
        lines = [f"Answered by {', '.join(seats)}."] if seats else []
        if result.verdict:
            lines[0] += f" Chaired by {result.verdict.chair}."
        if len(seats) == 1:
            lines.append("Only one member answered, so this is one opinion.")
        lines += [f"Part {number}: {plain(part)}" for number, part in enumerate(result.parts, 1)]
        if judges := dict.fromkeys(claim.judge for claim in self._claims if claim.judge):
            lines.append(f"Claims were judged by {', '.join(judges)}.")
        if self._claims:
            lines.append(f"{counted(len(self._claims), 'claim')}: {_tally(self._claims)}.")
        if behind := {claim.source for claim in self.having("supported")}:
            lines.append(f"The supported ones rest on {counted(len(behind), 'source')}.")
        if by_kin := sum(not claim.is_independent for claim in self._claims if claim.judge):
            lines.append(f"A model of the claimant's own family judged {by_kin:,}, since there was no other.")
        lines += [f"{seat} did not search the web, so it answered from memory." for seat in result.did_not_search]
        lines += [f"{answer.seat}: {note}" for answer in turn.answered for note in answer.notes]
        return lines


def _page(source: Source) -> str:
    title = f"{_literal(source.title)}, " if source.title else ""
    return f"{title}{_link(_literal(source.address[:300]), source.address)} ({', '.join(source.cited_by)})"


def _tally(claims: list[Claim]) -> str:
    counts = Counter(claim.status for claim in claims)
    return ", ".join(f"{counts[status]:,} {words}" for status, words in _WORDS.items() if counts[status])
