"""Whether the passage around a quotation supports its claim. A judge has no tools."""

import math
from collections import Counter
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from researchkit.config.prompts import prompt
from researchkit.config.vendors import family_of
from researchkit.engine import replies
from researchkit.engine.plan import Call
from researchkit.engine.seating import is_installed
from researchkit.engine.turn import LASTING, RunningTurn
from researchkit.exploring.dossier import Passage
from researchkit.sessions.model import Answer, Policy, Seat

ROUND = "judges"
BATCH = 20  # claims in one call
MOST_JUDGED = 120  # after one round of searching
_ATTEMPTS = 2
_AT_ONCE = 6


class Judgment(BaseModel):
    id: int
    reason: str = Field("", description="What the passage says that decides it, in a sentence")
    verdict: Annotated[Literal["supported", "unsupported", "contradicted"], BeforeValidator(lambda w: str(w).lower())]


class Judgments(BaseModel):
    checks: list[Judgment]


class Judges:
    def __init__(self, turn: RunningTurn) -> None:
        self._turn = turn
        seats = turn.session.header().active
        self._families = {seat.seat: family_of(seat.harness, seat.model) for seat in seats}
        self._families |= {answer.seat: answer.family for answer in turn.stored.answered}
        # One that cannot search can still judge.
        out = {each.seat for each in turn.stored.seat_answers if _is_out(each)}
        self._seats = [seat for seat in seats if seat.seat not in out and is_installed(seat.member)]

    async def judge(self, passages: list[Passage]) -> None:
        """What a judge that fails was given goes to another, once."""
        waiting = passages[:MOST_JUDGED]
        for _ in range(_ATTEMPTS):
            if not waiting or not self._seats:
                return
            batches = self._batches(waiting)
            first_part = len(self._turn.stored.in_round(ROUND)) + 1
            calls = [_call(seat, batch, part) for part, (seat, batch) in enumerate(batches, first_part)]
            answers = await self._turn.ask(calls, limit=_AT_ONCE)
            waiting = []
            for (seat, batch), answer in zip(batches, answers, strict=True):
                if answer.status == "answered":
                    self._apply(answer, seat, batch)
                else:
                    self._turn.notice(f"{seat.seat} failed as a judge. {answer.error or 'It was let go.'}")
                    self._seats = [each for each in self._seats if each != seat]
                    waiting += batch

    def _differs(self, seat: Seat, passage: Passage) -> list[bool]:
        """For each member that made the claim, whether this one is of another family."""
        return [self._families[seat.seat] != self._families.get(maker) for maker in passage.claim.seats]

    def _batches(self, passages: list[Passage]) -> list[tuple[Seat, list[Passage]]]:
        """Among equals, a judge whose batch has room comes first, which saves calls."""
        given: dict[str, list[Passage]] = {seat.seat: [] for seat in self._seats}
        load: Counter[str] = Counter()
        for passage in passages:
            merits = {
                seat.seat: (sum(self._differs(seat, passage)), seat.seat not in passage.claim.seats)
                for seat in self._seats
            }
            chosen = max(merits, key=lambda name: (merits[name], load[name] % BATCH > 0, -load[name]))
            given[chosen].append(passage)
            load[chosen] += 1
        calls = {seat.seat: math.ceil(load[seat.seat] / BATCH) for seat in self._seats}
        return [
            (seat, given[seat.seat][at :: calls[seat.seat]]) for seat in self._seats for at in range(calls[seat.seat])
        ]

    def _apply(self, answer: Answer, seat: Seat, batch: list[Passage]) -> None:
        by_id = {passage.claim.id: passage for passage in batch}
        for judgment in replies.parse(Judgments, answer.text).checks:
            if passage := by_id.get(judgment.id):
                passage.claim.status = judgment.verdict
                passage.claim.reason = judgment.reason or None
                passage.claim.judge = seat.seat
                passage.claim.is_independent = any(self._differs(seat, passage))


def _is_out(answer: Answer) -> bool:
    is_lasting = answer.error is not None and answer.error.kind in LASTING
    return answer.status == "cancelled" or (answer.status == "failed" and is_lasting)


def _call(seat: Seat, batch: list[Passage], part: int) -> Call:
    return Call(
        seat=f"{seat.seat}.judge",
        member=seat.member,
        round=ROUND,
        part=part,
        prompt=prompt("explore-judge", passages=batch),
        policy=Policy(access="nothing", remember=False),
        shape=Judgments,
    )
