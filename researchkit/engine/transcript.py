"""Questions, earlier turns and other members' answers, as text that fits in a prompt."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from researchkit.config.prompts import prompt, tagged
from researchkit.door.view import ATTACHMENT
from researchkit.errors import ResearchKitError
from researchkit.sessions.model import Answer, Attached, Turn
from researchkit.sessions.store import Session
from researchkit.text.markdown import CODE_SPAN
from researchkit.text.wording import cut, paragraphs

MAX_TRANSCRIPT = 600_000  # characters: about 150,000 tokens, within the smallest context that a member has
MAX_SHARED = 150_000  # characters of one member's answer that another is shown
_MOST_FAILURES = 20  # of one answer's citations, that another member is told of
_LETTER = r"(?:\*\*[A-Z]\*\*|\([A-Z]\)|[A-Z]\b(?!-\w))"
_BY_LETTER = re.compile(
    rf"(?s:```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z))|{CODE_SPAN}|"
    rf"\b(?i:answers?|members?|advis[eo]rs?|responses?) (?P<letters>{_LETTER}(?:(?:,? (?:and|or|&) |, |/){_LETTER})*)"
)


class Transcript(NamedTuple):
    text: str
    left_out: str


def spelt_out(question: str, attachments: Sequence[Attached], *, with_texts: bool = True) -> str:
    return prompt("question", question=question, attachments=attachments, prefix=ATTACHMENT, with_texts=with_texts)


def background_of(turn: Turn, seat: str) -> str:
    if turn.background is None:
        return ""
    return prompt("background", background=turn.background, seat=seat, is_frozen=turn.policy.frozen is not None)


def of_turns(session: Session, numbers: Sequence[int], *, seat: str, room: int) -> Transcript:
    """The first of these turns, and as many of the newest as fit in `room` characters."""
    first, *later = numbers
    kept: dict[int, str] = {}
    gaps = []
    for number in (first, *reversed(later)):
        try:
            turn = session.turn(number)
        except ResearchKitError:
            gaps.append(f"turn {number}, which is damaged")
            continue
        if turn.retry_of and not _answer_by(turn, seat):  # it has had that question already
            continue
        allowed = room
        if later and not kept:  # the newest turns need room too
            allowed = room * 3 // 4
        text = _whole_turn(turn, seat)
        if len(text) > allowed:
            if len(kept) > 1 and not turn.attachments:
                gaps.append(_range_of_turns(later[0], number))
                break
            text = _shortened_turn(turn, seat, most=max(allowed // 4, 0))
            gaps.append(f"the attachments or the end of turn {number}")
        kept[number] = text
        room -= len(text)
    in_order = [kept[number] for number in sorted(kept)]
    return Transcript(paragraphs(*in_order), "; ".join(gaps))


def _range_of_turns(first: int, last: int) -> str:
    return f"turns {first} to {last}" if last > first else f"turn {last}"


def _whole_turn(turn: Turn, seat: str) -> str:
    question = spelt_out(turn.prompt or turn.question, turn.attachments)
    return _turn_text(turn, paragraphs(background_of(turn, seat), question), _answer_by(turn, seat))


def _shortened_turn(turn: Turn, seat: str, *, most: int) -> str:
    question = spelt_out(turn.prompt or turn.question, turn.attachments, with_texts=False)
    return _turn_text(
        turn, paragraphs(cut(background_of(turn, seat), most), cut(question, most)), cut(_answer_by(turn, seat), most)
    )


def _answer_by(turn: Turn, seat: str) -> str:
    for answer in turn.answered:
        if answer.seat == seat or turn.policy.adviser:
            return answer.text or "[Its text was not stored.]"
    return ""


def _turn_text(turn: Turn, question: str, answer: str) -> str:
    reply = tagged("your_answer", answer) if answer else "You gave no answer to this one."
    return tagged("turn", f"{tagged('question', question)}\n{reply}", number=turn.turn)


def latest_answers(session: Session, *, before: int, seats: set[str]) -> list[Answer]:
    """The newest answer of each of these seats."""
    latest: dict[str, Answer] = {}
    for number in range(before - 1, 0, -1):
        if len(latest) == len(seats):
            break
        try:
            answers = session.turn(number).answered
        except ResearchKitError:
            continue
        for answer in answers:
            if answer.seat in seats:
                latest.setdefault(answer.seat, answer)
    return list(latest.values())


def answers_to(session: Session, turn: Turn) -> list[Answer]:
    """Each seat's newest answer to this turn's question, however often that has been put."""
    tries = [*map(session.turn, range(turn.retry_of or turn.turn, turn.turn)), turn]
    return list({answer.seat: answer for each in tries for answer in each.seat_answers}.values())


def shuffled(answers: Iterable[Answer]) -> dict[str, Answer]:
    """By a letter that says nothing of who answered, or who was first."""
    order = list(answers)
    random.shuffle(order)
    return {chr(ord("A") + index): answer for index, answer in enumerate(order)}


def unnamed(answers: dict[str, Answer]) -> str:
    most = min(MAX_SHARED, MAX_TRANSCRIPT // len(answers))
    texts = {letter: cut(answer.text, most) for letter, answer in answers.items()}
    return prompt("answers", answers=answers, texts=texts, most_listed=_MOST_FAILURES)


def with_seats(text: str, lettered: Mapping[str, Answer]) -> str:
    """The seat in place of "Answer A", which means nothing to a reader."""
    if not lettered:
        return text

    def seat(written: re.Match[str]) -> str:
        answer = lettered.get(written[0].strip("*()"))
        return answer.seat if answer else written[0]

    def seats(found: re.Match[str]) -> str:
        first_letter = (found["letters"] or "").lstrip("*(")[:1]
        return re.sub(_LETTER, seat, found["letters"]) if first_letter in lettered else found[0]

    return _BY_LETTER.sub(seats, text)


def key_to_letters(text: str, seats: Mapping[str, str]) -> str | None:
    """Who each letter is, if one stands alone in the text. It is left there, since "plan B" means something else."""
    if seats.keys().isdisjoint(re.findall(r"\b[A-Z]\b", text)):
        return None
    return ", ".join(f"{letter} is {seat}" for letter, seat in seats.items())
