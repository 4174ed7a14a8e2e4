"""A council's verdict: as the chair gives it, as it is counted, as it is shown, and as members are told it later."""

import contextlib
import re

from pydantic import BaseModel, Field

from researchkit.config.prompts import prompt
from researchkit.engine.transcript import key_to_letters, with_seats
from researchkit.errors import ResearchKitError
from researchkit.modes.mode import aside
from researchkit.sessions.model import Answer, Frozen, Stored
from researchkit.sessions.store import Session
from researchkit.text.markdown import LINE_BREAK, fitted, joined, labelled, listed, quoted
from researchkit.text.wording import cut, paragraphs


class Point(BaseModel):
    point: str
    answers: list[str] = Field(description="The id of each answer that makes this point")
    evidence: str = ""


class Verdict(BaseModel):
    verdict: str = Field(min_length=1, description="The answer to the question, and the reasons that decide it")
    agreements: list[Point] = []
    dissents: list[Point] = []
    lone_findings: list[Point] = []
    refuted: list[Point] = Field([], description="Claims that you found false, with the evidence against them")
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
    refuted: list[CountedPoint]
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
            point=with_seats(point.point, lettered),
            evidence=with_seats(point.evidence, lettered),
            seats=sorted(answer.seat for answer in holders),
            vendors=vendors,
            support=f"{vendors} of {total} vendors" if total > 1 else "one vendor only",
        )

    refuted = {_wording(point) for point in verdict.refuted}

    def standing(points: list[Point]) -> list[CountedPoint]:
        return [count(point) for point in points if _wording(point) not in refuted]

    return CountedVerdict(
        verdict=with_seats(verdict.verdict, lettered),
        agreements=standing(verdict.agreements),
        dissents=standing(verdict.dissents),
        lone_findings=standing(verdict.lone_findings),
        refuted=[count(point) for point in verdict.refuted],
        would_settle=[with_seats(check, lettered) for check in verdict.would_settle],
        answer_ids={letter: answer.seat for letter, answer in lettered.items()},
        chair=chair,
    )


def _wording(point: Point) -> str:
    return " ".join(point.point.casefold().split()).rstrip(".")


def render(verdict: CountedVerdict, answers: list[Answer], chairs: list[Answer]) -> str:
    notes = [f"Answered by {', '.join(map(_voice, answers))}. Chaired by {verdict.chair}."]
    if len(answers) > 1:
        notes.append("Agreement is a count, not a confidence: models share their errors.")
    else:
        notes.append("Only one member answered, so this is one opinion.")
    if key := key_to_letters(substance(verdict), verdict.answer_ids):
        notes.append(f"Where the chair calls an answer by a bare letter, {key}.")
    for answer in answers:
        notes += [f"{answer.seat}: {line}" for line in (*answer.notes, *answer.citation_problems)]
    notes += [f"chair: {line}" for chair in chairs[-1:] for line in chair.citation_problems]
    return paragraphs("## Verdict", substance(verdict), aside(Verdict, chairs), quoted(notes))


def substance(verdict: CountedVerdict) -> str:
    has_several = len(verdict.answer_ids) > 1

    def points(items: list[CountedPoint]) -> list[str]:
        return [_point(point, with_support=has_several) for point in items]

    return paragraphs(
        fitted(verdict.verdict),
        listed("Agreed" if has_several else "Main points", points(verdict.agreements)),
        listed("Dissent", points(verdict.dissents)),
        listed("Lone findings", points(verdict.lone_findings)),
        listed("Refuted by the chair", points(verdict.refuted)),
        listed("What would settle it", verdict.would_settle),
    )


def _voice(answer: Answer) -> str:
    return f"{answer.seat} ({answer.lens} lens)" if answer.lens else answer.seat


def _point(point: CountedPoint, *, with_support: bool) -> str:
    seats = ", ".join(point.seats) or "unattributed"
    said = joined(point.point, " ", f"({point.support}: {seats})") if with_support else point.point
    return joined(said, LINE_BREAK, labelled("Evidence:", point.evidence)) if point.evidence else said


_LONGEST_VERDICT = 15_000  # characters, in a prompt


def for_a_prompt(verdict: CountedVerdict) -> str:
    return cut(substance(verdict), _LONGEST_VERDICT)


class _LeftVerdict(Frozen):
    """The state of a conversation that a council has judged."""

    verdict: str = ""
    after_turn: int | None = None


def leave_for(conversation: Session, verdict: CountedVerdict) -> None:
    """For its next turn. It may have been removed meanwhile, and then there is nobody to tell."""
    if not conversation.folder.is_dir():
        return
    with contextlib.suppress(ResearchKitError), conversation.editing():
        after_turn = conversation.header().turn_count
        conversation.save_state(_LeftVerdict(verdict=for_a_prompt(verdict), after_turn=after_turn))


def after_a_verdict(conversation: Session, question: str) -> str | None:
    """The question, after the verdict that has been given since the last one, if there is one."""
    left = conversation.state(_LeftVerdict)
    if left.after_turn != conversation.header().turn_count:
        return None
    return prompt("verdict-given", verdict=left.verdict, question=question)
