"""The chair's part. It is shown only the claims that have not failed, and cites their sources by our numbers."""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

from pydantic import Field

from researchkit.config.prompts import prompt
from researchkit.engine import transcript
from researchkit.engine.turn import RunningTurn
from researchkit.exploring.claims import FAILED, OPEN, Claim
from researchkit.exploring.dossier import Dossier
from researchkit.modes import chairs, verdicts
from researchkit.modes.verdicts import CountedVerdict, Verdict
from researchkit.process.threads import in_thread
from researchkit.sessions.model import Policy
from researchkit.text.markdown import CODE_SPAN, in_prose
from researchkit.text.wording import cut, one_line

_CITATION = re.compile(rf"{CODE_SPAN}|(?<![A-Za-z_])\[(?P<numbers>\d{{1,3}}(?:, ?\d{{1,3}})*)\]")
_MOST_SHOWN = 150  # claims of each kind, the newest


class WriteUp(Verdict):
    unanswered: list[str] = Field([], description="What the question asks and the claims do not settle, as questions")


def with_citations(markdown: str, spelt: Callable[[int], str]) -> str:
    def each(found: re.Match[str]) -> str:
        return "".join(spelt(int(number)) for number in found["numbers"].split(",")) if found["numbers"] else found[0]

    return in_prose(markdown, lambda line: _CITATION.sub(each, line))


def with_texts(verdict: CountedVerdict, edit: Callable[[str], str]) -> CountedVerdict:
    edited = verdict.model_copy(deep=True)
    edited.verdict = edit(edited.verdict)
    edited.would_settle = [edit(check) for check in edited.would_settle]
    for point in (*edited.agreements, *edited.dissents, *edited.lone_findings, *edited.refuted):
        point.point = edit(point.point)
        point.evidence = edit(point.evidence)
    return edited


async def write_up(turn: RunningTurn, dossier: Dossier, chair: str | None) -> None:
    """Raises ResearchKitError when no chair can."""
    lettered = transcript.shuffled({answer.seat: answer for answer in dossier.answers}.values())
    letters = {answer.seat: letter for letter, answer in lettered.items()}
    stored = turn.stored
    result = dossier.snapshot()
    first = await in_thread(lambda: turn.session.turn(1)) if stored.turn > 1 else None

    def shown(claim: Claim) -> dict[str, object]:
        return {
            "claim": one_line(claim.claim, 1000),
            "quote": one_line(claim.quote, 1000),
            "source": claim.source,
            "site": _site(result.address_of(claim)),
            "answers": sorted(letters[seat] for seat in claim.seats if seat in letters),
        }

    text = prompt(
        "explore-chair",
        question=cut(transcript.spelt_out(stored.question, stored.attachments), transcript.MAX_TRANSCRIPT // 2),
        first_question=cut(first.question, transcript.MAX_SHARED) if first else None,
        earlier_verdict=verdicts.for_a_prompt(dossier.earlier_verdict) if dossier.earlier_verdict else None,
        not_found=[one_line(each, 300) for said in result.summaries for each in said.not_found][:_MOST_SHOWN],
        is_alone=len(lettered) == 1,
        supported=[shown(claim) for claim in dossier.claims if claim.status == "supported"][-_MOST_SHOWN:],
        unverified=[shown(claim) for claim in dossier.claims if claim.status in OPEN][-_MOST_SHOWN:],
        failed=sum(claim.status in FAILED for claim in dossier.claims),
        unsourced=[
            (letters[said.seat], cut(said.text, transcript.MAX_SHARED))
            for said in dossier.result.summaries
            if not said.has_claims
        ],
    )
    candidates = [chair, *(answer.member for answer in dossier.answers)]
    written, spec = await chairs.ask(turn, candidates, text, Policy(access="nothing", remember=False), WriteUp)
    verdict = verdicts.counted(written, lettered, chair=spec)
    dossier.result.verdict = with_texts(verdict, lambda each: with_citations(each, lambda n: _marked(n, dossier)))
    dossier.result.unanswered = [question for question in written.unanswered if question.strip()]


def _marked(number: int, dossier: Dossier) -> str:
    statuses = {claim.status for claim in dossier.claims if claim.source == number}
    if "supported" in statuses:
        return f"[{number}]"
    if not statuses:
        return "[no such source]"
    return f"[{number}] (unchecked)" if statuses.intersection(OPEN) else f"[{number}] (failed the check)"


def _site(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
