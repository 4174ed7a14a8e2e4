"""The table with which a turn of several answers ends."""

import re

from researchkit.config.text import CODE_SPAN, one_line
from researchkit.modes.prose import dollars, duration
from researchkit.sessions.model import Answer, Turn

_HEADINGS = ("Member", "Bottom line", "Citations found", "Files read", "Time", "Cost")
_LONGEST = 200  # characters of a bottom line
_SEARCHED = 4000  # characters of an answer in which one is looked for
_UNKNOWN = "-"
_CODE_BLOCK = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_LEADING_MARKS = re.compile(r"\A(?:[-*+>] +|\d+[.)] +)+")
_DECORATION = re.compile(rf"(?P<code>{CODE_SPAN})|!?\[(?P<label>[^\[\]]*)\]\([^()]*\)|\*\*")
_LABEL = re.compile(r"\W*(?:(?:short )?answer|summary|verdict|conclusion|bottom line|tl;?dr)\W*", re.IGNORECASE)
_END_OF_SENTENCE = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bapprox)[.!?](?= |\Z)|[\u3002\uff01\uff1f]")
_TOO_SHORT_ALONE = 12  # characters: "No." needs the sentence after it


def render(turn: Turn) -> str:
    if turn.status == "running" or sum(bool(answer.text) for answer in turn.answered) < 2:
        return ""
    asked = [answer for answer in turn.answers if answer.status != "skipped"]
    rows = [_HEADINGS, ("---",) * len(_HEADINGS), *map(_row, asked)]
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join(lines)


def _row(answer: Answer) -> tuple[str, ...]:
    citations = _UNKNOWN
    if answer.citations:
        found = sum(citation.verified for citation in answer.citations)
        citations = f"{found} of {len(answer.citations)}"
    if answer.status == "answered":
        said = bottom_line(answer.text).replace("|", "\\|")
    else:
        said = f"*failed: {answer.error.kind}*" if answer.error else f"*{answer.status}*"
    time = _UNKNOWN if answer.seconds is None else duration(answer.seconds)
    cost = dollars(answer.usage.cost_usd) if answer.usage.cost_usd else _UNKNOWN
    return (answer.seat, said, citations, str(len(answer.files_read)), time, cost)


def bottom_line(text: str) -> str:
    """The first sentence of its prose. A heading, a label, a table or code is not one."""
    without_code = _CODE_BLOCK.sub("", text[:_SEARCHED])
    paragraph: list[str] = []
    for line in map(str.strip, without_code.split("\n")):
        starts_an_item = _LEADING_MARKS.match(line) is not None
        if paragraph and (starts_an_item or not _is_prose(line)):
            break
        if _is_prose(line):
            paragraph.append(_LEADING_MARKS.sub("", line))
    plain = _DECORATION.sub(lambda found: found["code"] or found["label"] or "", " ".join(paragraph))
    end = _END_OF_SENTENCE.search(plain, _TOO_SHORT_ALONE)
    sentence = plain[: end.end()] if end else plain
    return one_line(sentence, _LONGEST) or _UNKNOWN


def _is_prose(line: str) -> bool:
    return any(map(str.isalnum, line)) and not line.startswith(("#", "|")) and not _LABEL.fullmatch(line)
