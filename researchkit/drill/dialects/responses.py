"""OpenAI's Responses API, which xAI's follows."""

import json

from researchkit.drill.dialects.utterance import SIGNATURE, THOUGHT, TOKENS_IN, TOKENS_OUT, Utterance, deltas, new_id
from researchkit.drill.script import Call, Fail, Json

_USAGE = {
    "input_tokens": TOKENS_IN,
    "output_tokens": TOKENS_OUT,
    "total_tokens": TOKENS_IN + TOKENS_OUT,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens_details": {"reasoning_tokens": 0},
}


def whole(said: Utterance) -> Json:
    status = "incomplete" if said.capped else "completed"
    output: list[Json] = []
    if said.thinks:
        summary = [{"type": "summary_text", "text": THOUGHT}]
        output.append({"type": "reasoning", "id": new_id("rs"), "summary": summary, "encrypted_content": SIGNATURE})
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        output.append(
            {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content, "status": status}
        )
    output += [_call_item(call) for call in said.calls]
    return {
        "id": new_id("resp"),
        "object": "response",
        "model": said.model,
        "created_at": 1,
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if said.capped else None,
        "output": output,
        "usage": _USAGE,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def stream(said: Utterance) -> list[Json]:
    response = whole(said)
    opening: Json = response | {"output": [], "status": "in_progress", "usage": None, "incomplete_details": None}
    events: list[Json] = [{"type": "response.created", "response": opening}]
    for index, item in enumerate(response["output"]):
        events += _item_events(item, index)
    events.append({"type": f"response.{response['status']}", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def error(fail: Fail) -> Json:
    return {"error": {"type": fail.code, "code": fail.code, "message": fail.message, **fail.fields}}


def _call_item(call: Call) -> Json:
    item: Json = {"id": new_id("fc"), "call_id": new_id("call"), "name": call.name, "status": "completed"}
    if call.namespace:
        item["namespace"] = call.namespace
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def _item_events(item: Json, index: int) -> list[Json]:
    place = {"item_id": item["id"], "output_index": index}
    opening = item
    filling: list[Json] = []
    if item["type"] == "message":
        opening = item | {"content": [], "status": "in_progress"}
        text_delta = {"type": "response.output_text.delta", "content_index": 0, "logprobs": [], **place}
        filling = [text_delta | {"delta": piece} for piece in deltas(item["content"][0]["text"])]
    elif item["type"] == "reasoning":
        opening = item | {"summary": []}
        filling = [{"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": THOUGHT, **place}]
    return [
        {"type": "response.output_item.added", "output_index": index, "item": opening},
        *filling,
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]
