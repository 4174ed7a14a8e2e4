"""A model may write before each tool call as well as at the end. This decides which of that is its answer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_LONGEST_REMARK = 400  # characters; models do not narrate at greater length
_SHORTEST_FULL_ANSWER = 200

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|\n+")
_FILLER = (
    r"(?:(?:ok|okay|good|great|sure|right|now|next|first|then|also|just|quickly|finally|go ahead and)\b[,.!]?\s*)*"
)
_INTENT = r"(?:let me|let['\u2019]s|i['\u2019]ll|i will|i need to|i want to|i(?:['\u2019]m| am) going to)"
_LOOKING = (
    r"(?:look|read|check|double-check|search|grep|open|inspect|examin|verif|find|list|see|start|begin|review|trac"
    r"|confirm|explor|scan|investigat|dig|take a|have a)"
)
# A colon or semicolon could lead to a finding, as in "Let me check one thing: the loop never ends".
_ANNOUNCEMENT = re.compile(
    rf"{_FILLER}(?:(?:{_INTENT}\s+{_FILLER}{_LOOKING}|(?:i['\u2019]m\s+)?{_LOOKING}\w?ing\b(?![^,]*, ))[^:;]*:?)?",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"\b(?:above|earlier|previous(?:ly)?|stands|as i (?:said|wrote|noted)|in addition|one more|still holds?)\b",
    re.IGNORECASE,
)
# A reasoning model's thought, where its server has not taken that out. Some templates open it themselves.
_THOUGHT = re.compile(
    r"\s*(?:<think>|(?=(?:(?!```|<think>|\n</think>).)*+\n</think>))(?P<thought>.*?)(?:</think>\s*|\Z)", re.DOTALL
)
_CITATION = re.compile(r"\w\.\w{1,12}(?::|#L)\d+")


class Sorted(NamedTuple):
    answer: str
    remarks: list[str]  # everything else that it wrote


def sort(replies: Sequence[str]) -> Sorted:
    """`replies` are in order, and the last ended the turn. In doubt, an earlier one is part of the answer."""
    *earlier, final = replies
    parts = []
    remarks = []
    if thought := _THOUGHT.match(final):
        remarks.append(thought["thought"])
        final = final[thought.end() :]
    for reply in earlier:
        if not reply.strip() or reply == final:
            continue
        if _is_remark(reply, final):
            remarks.append(reply)
        else:
            parts.append(reply)
    if final.strip():
        parts.append(final)
    return Sorted("\n\n".join(parts), remarks)


def _is_remark(reply: str, final: str) -> bool:
    if len(reply) > _LONGEST_REMARK:
        return False
    if any(citation not in final for citation in _CITATION.findall(reply)):
        return False
    sentences = _SENTENCE_END.split(reply.strip())
    if all(_ANNOUNCEMENT.fullmatch(sentence) for sentence in sentences):
        return True
    stands_alone = len(final) >= max(len(reply), _SHORTEST_FULL_ANSWER)
    return stands_alone and not _REFERS_BACK.search(final)
