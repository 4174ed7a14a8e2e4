"""A reply as a stream in each of the four wire formats that the CLIs speak."""

import json
import uuid
from collections.abc import Iterator

from researchkit.rehearsal.script import Call, Json, Say

TOKENS_IN, TOKENS_OUT = 100, 20


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def _words(reply: Say | Call) -> str:
    return reply.text if isinstance(reply, Say) else reply.preamble


def anthropic(model: str, reply: Say | Call) -> Iterator[Json]:
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": {**message, "usage": {"input_tokens": TOKENS_IN, "output_tokens": 1}}}
    blocks: list[tuple[Json, Json]] = []
    if text := _words(reply):
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": text}))
    if isinstance(reply, Call):
        use = {"type": "tool_use", "id": _id("toolu"), "name": reply.name, "input": {}}
        blocks.append((use, {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if isinstance(reply, Call) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": TOKENS_OUT}}
    yield {"type": "message_stop"}


def responses(model: str, reply: Say | Call) -> Iterator[Json]:
    items: list[Json] = []
    if text := _words(reply):
        part = {"type": "output_text", "text": text, "annotations": []}
        items.append({"type": "message", "role": "assistant", "content": [part]})
    if isinstance(reply, Call):
        call: Json = {"call_id": _id("call"), "name": reply.name} | (
            {"namespace": reply.namespace} if reply.namespace else {}
        )
        if isinstance(reply.arguments, str):
            items.append({**call, "type": "custom_tool_call", "input": reply.arguments})
        else:
            items.append({**call, "type": "function_call", "arguments": json.dumps(reply.arguments)})
    head = {"id": _id("resp"), "object": "response", "model": model, "created_at": 1}
    events: list[Json] = [{"type": "response.created", "response": {**head, "output": [], "status": "in_progress"}}]
    for index, item in enumerate(items):
        item |= {"id": _id("item"), "status": "completed"}
        spoken = item["type"] == "message"
        opening = {**item, "content": []} if spoken else item
        events.append({"type": "response.output_item.added", "output_index": index, "item": opening})
        if spoken:
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.output_text.delta", "delta": text, "logprobs": [], **place})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    usage: Json = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    events.append(
        {"type": "response.completed", "response": {**head, "status": "completed", "output": items, "usage": usage}}
    )
    return ({**event, "sequence_number": number} for number, event in enumerate(events))


def chat(model: str, reply: Say | Call) -> Iterator[Json]:
    head = {"id": _id("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": model}
    delta: Json = {"role": "assistant", "content": _words(reply)}
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        delta["tool_calls"] = [{"index": 0, "id": _id("call"), "type": "function", "function": function}]
    yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    reason = "tool_calls" if isinstance(reply, Call) else "stop"
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


def gemini(model: str, reply: Say | Call) -> Iterator[Json]:
    parts: list[Json] = [{"text": text}] if (text := _words(reply)) else []
    if isinstance(reply, Call):
        parts.append({"functionCall": {"name": reply.name, "args": reply.arguments}})
    usage = {
        "promptTokenCount": TOKENS_IN,
        "candidatesTokenCount": TOKENS_OUT,
        "totalTokenCount": TOKENS_IN + TOKENS_OUT,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
    yield {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}


BY_PATH_ENDING = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat, "enerateContent": gemini}
