"""Anthropic's Messages API."""

import json

from researchkit.drill.dialects.utterance import SIGNATURE, THOUGHT, TOKENS_IN, TOKENS_OUT, Utterance, deltas, new_id
from researchkit.drill.script import Fail, Json


def whole(said: Utterance) -> Json:
    content: list[Json] = []
    if said.thinks:
        content.append({"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE})
    if said.text:
        content.append({"type": "text", "text": said.text})
    for call in said.calls:
        content.append({"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": call.arguments})
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": said.model,
        "content": content,
        "stop_reason": _stop_reason(said),
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
    }


def stream(said: Utterance) -> list[Json]:
    message = whole(said)
    opening: Json = message | {
        "content": [],
        "stop_reason": None,
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": 1},
    }
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(message["content"]):
        empty, pieces = _in_pieces(block)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": message["stop_reason"]}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": TOKENS_OUT}})
    events.append({"type": "message_stop"})
    return events


def error(fail: Fail) -> Json:
    return {"type": "error", "error": {"type": fail.code, "message": fail.message, **fail.fields}}


def _stop_reason(said: Utterance) -> str:
    if said.capped:
        return "max_tokens"
    return "tool_use" if said.calls else "end_turn"


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    """The block as it opens, and the deltas that fill it."""
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": piece} for piece in deltas(block["text"])]
    if block["type"] == "thinking":
        thought = {"type": "thinking_delta", "thinking": block["thinking"]}
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return block | {"thinking": "", "signature": ""}, [thought, signature]
    pieces = deltas(json.dumps(block["input"]))
    return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
