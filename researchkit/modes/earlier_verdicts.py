"""Telling members of a verdict that was given before their question."""

import contextlib

from researchkit.config.prompts import paragraphs, prompt, tagged
from researchkit.engine import transcript
from researchkit.engine.question import Question
from researchkit.errors import ResearchKitError
from researchkit.modes import verdicts
from researchkit.modes.verdicts import CountedVerdict
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session

_NEWEST_TURNS = 4  # that a council is told of, beside its first
_LONGEST_QUESTION = 100_000  # characters, with attachments, shared among those turns
_LONGEST_VERDICT = 15_000


def in_council(session: Session, question: str) -> str:
    """The question, after the council's earlier ones and their verdicts."""
    count = session.header().turn_count
    numbers = sorted({1, *range(max(count - _NEWEST_TURNS, 0) + 1, count + 1)})
    turns, _ = session.readable_turns(numbers)
    earlier = [_question_and_verdict(turn, room=_LONGEST_QUESTION // len(turns)) for turn in turns]
    return paragraphs(prompt("earlier-verdicts", earlier=paragraphs(*earlier)), question)


def _question_and_verdict(turn: Turn, *, room: int) -> str:
    attached = Question("", turn.policy, turn.attachments).spelt_out()
    asked = paragraphs(transcript.cut(attached, room), transcript.cut(turn.question, room))
    stored = turn.result.get("verdict")
    verdict = _text_of(CountedVerdict.model_validate(stored)) if stored else "No verdict was given."
    return paragraphs(tagged("earlier_question", asked), tagged("earlier_verdict", verdict))


def _text_of(verdict: CountedVerdict) -> str:
    return transcript.cut(verdicts.substance(verdict), _LONGEST_VERDICT)


def leave_for(conversation: Session, verdict: CountedVerdict) -> None:
    """For its next turn. It may have been removed meanwhile, and then there is nobody to tell."""
    if not conversation.folder.is_dir():
        return
    with contextlib.suppress(ResearchKitError), conversation.editing():
        after_turn = conversation.header().turn_count
        conversation.save_state({"verdict": _text_of(verdict), "after_turn": after_turn})


def in_conversation(session: Session, question: str) -> str | None:
    """The question, after the verdict that has been given since the last one, if there is one."""
    state = session.state()
    if state.get("after_turn") != session.header_as_found.turn_count:
        return None
    return paragraphs(prompt("verdict-given", verdict=tagged("verdict", state["verdict"])), question)
