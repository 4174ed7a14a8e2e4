"""A council's verdict: as the chair gives it, as it is counted, and as it is shown."""

import re

from pydantic import BaseModel, Field

from researchkit.config.prompts import paragraphs
from researchkit.modes.prose import citation_problems, listed, quoted
from researchkit.sessions.model import Answer, Stored


class Point(BaseModel):
    point: str
    answers: list[str] = Field(description="The id of each answer that makes this point")
    evidence: str = ""


class Verdict(BaseModel):
    verdict: str = Field(min_length=1, description="The answer to the question, and the reasons that decide it")
    agreements: list[Point] = []
    dissents: list[Point] = []
    lone_findings: list[Point] = []
    would_settle: list[str] = Field([], description="Checks that would settle what is still open")


class CountedPoint(Stored):
    point: str
    evidence: str
    seats: list[str]
    vendors: int
    support: str


class CountedVerdict(Stored):
    verdict: str
    agreements: list[CountedPoint]
    dissents: list[CountedPoint]
    lone_findings: list[CountedPoint]
    would_settle: list[str]
    answer_ids: dict[str, str]  # the seat behind each letter that the chair saw
    chair: str


def counted(verdict: Verdict, lettered: dict[str, Answer], chair: str) -> CountedVerdict:
    """The count is ours, and of vendors: two seats with one vendor's models are not two opinions."""
    total = len({answer.family for answer in lettered.values()})

    def count(point: Point) -> CountedPoint:
        letters = re.findall(r"\b[A-Z]\b", " ".join(point.answers).upper())
        holders = [answer for letter, answer in lettered.items() if letter in letters]
        vendors = len({answer.family for answer in holders})
        return CountedPoint(
            point=point.point,
            evidence=point.evidence,
            seats=sorted(answer.seat for answer in holders),
            vendors=vendors,
            support=f"{vendors} of {total} vendors",
        )

    return CountedVerdict(
        verdict=verdict.verdict,
        agreements=[count(point) for point in verdict.agreements],
        dissents=[count(point) for point in verdict.dissents],
        lone_findings=[count(point) for point in verdict.lone_findings],
        would_settle=verdict.would_settle,
        answer_ids={letter: answer.seat for letter, answer in lettered.items()},
        chair=chair,
    )


def render(verdict: CountedVerdict, answers: list[Answer], chair: Answer) -> str:
    letters = {seat: letter for letter, seat in verdict.answer_ids.items()}
    voices = ", ".join(_voice(answer, letters[answer.seat]) for answer in answers)
    notes = [
        f"Answered by {voices}. Chaired by {verdict.chair}.",
        "Agreement is a count, not a confidence: models share their errors.",
    ]
    for answer in answers:
        notes += [f"{answer.seat}: {line}" for line in (*answer.notes, *citation_problems(answer))]
    notes += [f"chair: {line}" for line in citation_problems(chair)]
    return paragraphs(
        "## Verdict",
        verdict.verdict,
        listed("Agreed", map(_point, verdict.agreements)),
        listed("Dissent", map(_point, verdict.dissents)),
        listed("Lone findings", map(_point, verdict.lone_findings)),
        listed("What would settle it", verdict.would_settle),
        quoted(notes),
    )


def _voice(answer: Answer, letter: str) -> str:
    lens = f", {answer.lens} lens" if answer.lens else ""
    return f"{answer.seat} (answer {letter}{lens})"


def _point(point: CountedPoint) -> str:
    seats = ", ".join(point.seats) or "unattributed"
    line = f"{point.point} ({point.support}: {seats})"
    return f"{line}  \nEvidence: {point.evidence}" if point.evidence else line
