"""Chat Completions, as Moonshot and OpenRouter serve it."""

import json

from researchkit.drill.dialects.utterance import SIGNATURE, THOUGHT, TOKENS_IN, TOKENS_OUT, Utterance, deltas, new_id
from researchkit.drill.script import Call, Json

_USAGE = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}


def whole(said: Utterance) -> Json:
    message: Json = {"role": "assistant", "content": said.text}
    if said.calls:
        message["tool_calls"] = [_tool_call(call) for call in said.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(said)}
    return _head(said, "chat.completion") | {"choices": [choice], "usage": _USAGE}


def stream(said: Utterance) -> list[Json]:
    head = _head(said, "chat.completion.chunk")
    pieces: list[Json] = [{"role": "assistant", "content": ""}]
    if said.thinks:
        pieces.append(_reasoning(said))
    pieces += [{"content": piece} for piece in deltas(said.text)]
    for index, call in enumerate(said.calls):
        pieces.append({"tool_calls": [{"index": index, **_tool_call(call)}]})
    chunks = [head | {"choices": [{"index": 0, "delta": piece, "finish_reason": None}]} for piece in pieces]
    last_choice = {"index": 0, "delta": {}, "finish_reason": _finish_reason(said)}
    return [*chunks, head | {"choices": [last_choice], "usage": _USAGE}]


def _reasoning(said: Utterance) -> Json:
    """OpenRouter, which names a model after its maker, has a field of its own for reasoning that is signed."""
    if "/" not in said.model:
        return {"reasoning_content": THOUGHT}
    signed = {"type": "reasoning.text", "text": THOUGHT, "signature": SIGNATURE, "format": "unknown", "index": 0}
    return {"reasoning": THOUGHT, "reasoning_details": [signed]}


def _head(said: Utterance, kind: str) -> Json:
    return {"id": new_id("chatcmpl"), "object": kind, "created": 1, "model": said.model}


def _tool_call(call: Call) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    return {"id": new_id("call"), "type": "function", "function": function}


def _finish_reason(said: Utterance) -> str:
    if said.capped:
        return "length"
    return "tool_calls" if said.calls else "stop"
