"""One reply of the model, before it is put into any wire format."""

import math
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from researchkit.drill.script import Call, Calls, Say

TOKENS_IN = 100
TOKENS_OUT = 20
THOUGHT = "A thought that is no part of the answer."
SIGNATURE = "c2NyaXB0ZWQ="
_DELTAS = 6


class Utterance(NamedTuple):
    model: str
    text: str
    calls: Sequence[Call] = ()
    capped: bool = False  # it ends at the model's cap on output
    thinks: bool = True


def utterance_of(reply: Say | Call | Calls, model: str) -> Utterance:
    match reply:
        case Say():
            return Utterance(
                model=reply.model or model,
                text=reply.text,
                capped=reply.is_capped,
                thinks=bool(reply.text),
            )
        case Call():
            return Utterance(model, reply.preamble, calls=[reply])
        case Calls():
            return Utterance(model, reply.preamble, calls=reply.calls)


def deltas(text: str) -> list[str]:
    """The text in several pieces, cut without regard for words."""
    size = max(math.ceil(len(text) / _DELTAS), 1)
    return [text[start : start + size] for start in range(0, len(text), size)]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"
