"""The table with which a turn of several answers ends."""

import re
from itertools import pairwise

from researchkit.sessions.model import Answer, Turn
from researchkit.text.markdown import CODE_SPAN, blocks
from researchkit.text.wording import dollars, duration, one_line

_HEADINGS = ("Member", "Bottom line", "Citations found", "Files read", "Time", "Cost")
_LONGEST = 200  # characters of a bottom line
_SEARCHED = 4000  # characters of an answer in which one is looked for
_UNKNOWN = "-"
_DECORATION = re.compile(rf"(?P<code>{CODE_SPAN})|!?\[(?P<label>[^\[\]]*)\]\([^()]*\)|\*\*")
_MOST_WORDS_IN_A_LABEL = 4
_LONGEST_LABEL = 40  # characters, for a script without spaces
_VERDICT = re.compile(r"\b(yes|no|not|ok|lgtm|(un)?safe|(un)?sound|good|fine|approved?|ship)\b", re.IGNORECASE)
_END_OF_SENTENCE = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bapprox)[.!?](?= |\Z)|[\u3002\uff01\uff1f]")
_TOO_SHORT_ALONE = 12  # characters: "No." needs the sentence after it


def render(turn: Turn) -> str:
    if turn.status == "running" or sum(bool(answer.text) for answer in turn.answered) < 2:
        return ""
    asked = [answer for answer in turn.seat_answers if answer.status != "skipped"]
    rows = [_HEADINGS, ("---",) * len(_HEADINGS), *map(_row, asked)]
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join(lines)


def _row(answer: Answer) -> tuple[str, ...]:
    citations = _UNKNOWN
    if checked := answer.checked_citations:
        found = sum(citation.verified for citation in checked)
        citations = f"{found} of {len(checked)}"
    if answer.status == "answered":
        said = bottom_line(answer.text).replace("|", "\\|")
    else:
        said = f"*failed: {answer.error.kind}*" if answer.error else f"*{answer.status}*"
    time = _UNKNOWN if answer.seconds is None else duration(answer.seconds)
    cost = dollars(answer.usage.cost_usd) if answer.usage.cost_usd else _UNKNOWN
    return (answer.seat, said, citations, str(len(answer.files_read)), time, cost)


def bottom_line(text: str) -> str:
    """The first sentence of its prose. A heading, a label, a table or code is not one."""
    tokens = blocks(text[:_SEARCHED])
    prose = [inline.content for opening, inline in pairwise(tokens) if opening.type == "paragraph_open"]
    plain = [_DECORATION.sub(lambda found: found["code"] or found["label"] or "", each) for each in prose]
    candidates = [*map(_without_label, plain), *plain]  # a label is better than nothing
    paragraph = next((each for each in candidates if any(map(str.isalnum, each))), "")
    paragraph = paragraph.replace("\n", " ")
    end = _END_OF_SENTENCE.search(paragraph, _TOO_SHORT_ALONE)
    sentence = paragraph[: end.end()] if end else paragraph
    return one_line(sentence, _LONGEST) or _UNKNOWN


def _without_label(paragraph: str) -> str:
    """A label is a few words on a line of their own, which neither end a sentence nor give a verdict."""
    line, _, rest = paragraph.partition("\n")
    is_short = len(line.split()) <= _MOST_WORDS_IN_A_LABEL and len(line) <= _LONGEST_LABEL
    sentence_goes_on = rest[:1].islower()
    if not is_short or sentence_goes_on or _END_OF_SENTENCE.search(line) or _VERDICT.search(line):
        return paragraph
    return rest
