"""The scripted model refuses what the real APIs refuse, and both sides of it fit the vendors' published types."""

import json
import urllib.error
import urllib.request
from collections.abc import Iterator
from functools import cache

import pytest
from pydantic import TypeAdapter

from researchkit.drill import calls, dialects
from researchkit.drill.dialects.utterance import utterance_of
from researchkit.drill.script import Call, Calls, Say
from tests.model.server import StrictServer
from tests.rig import in_turn

ASKED = {"role": "user", "content": "q"}
OBJECT = {"type": "object"}
VALID = {
    "/messages": {"model": "m", "max_tokens": 9, "messages": [ASKED]},
    "/responses": {"model": "grok-4", "input": [ASKED]},
    "/chat/completions": {"model": "m", "messages": [ASKED]},
    "/models/m:generateContent": {"contents": [{"role": "user", "parts": [{"text": "q"}]}]},
}
MESSAGES, RESPONSES, CHAT, GEMINI = VALID
INVALID = [
    (MESSAGES, {"tools": [{"name": "a.b", "input_schema": OBJECT}]}),
    (MESSAGES, {"tools": [{"name": "a", "input_schema": OBJECT | {"anyOf": []}}]}),
    (MESSAGES, {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
    (MESSAGES, {"thinking": {"type": "disabled"}, "output_config": {"effort": "max"}}),
    (MESSAGES, {"messages": [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "x"}]}]}),
    (MESSAGES, {"messages": [{"role": "user", "content": " "}]}),
    (RESPONSES, {"tool_choice": "auto"}),
    (RESPONSES, {"input": [{"type": "function_call", "call_id": "x"}]}),
    (RESPONSES, {"tools": [{"type": "function", "name": "a", "strict": True, "parameters": OBJECT}]}),
    (CHAT, {"tools": []}),
    (CHAT, {"tools": [{"function": {"name": "a", "parameters": OBJECT | {"properties": {"x": {}}}}}]}),
    (CHAT, {"messages": [{"role": "tool", "tool_call_id": "x", "content": "r"}]}),
    (GEMINI, {"tools": [{"functionDeclarations": []}]}),
    (GEMINI, {"tools": [{"functionDeclarations": [{"name": "a", "parameters": {"items": {"const": 1}}}]}]}),
    (GEMINI, {"generationConfig": {"thinkingConfig": {"thinkingBudget": 1, "thinkingLevel": "LOW"}}}),
    (GEMINI, {"contents": [{"role": "user", "parts": [{"functionResponse": {"name": "a"}}]}]}),
]


def status(server, path, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"{server.url}/any{path}", json.dumps(body).encode()) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


@pytest.mark.parametrize(("path", "fault"), INVALID)
def test_an_invalid_request_gets_a_400(path, fault):
    with StrictServer() as server:
        assert status(server, path, VALID[path]) == 200
        assert status(server, path, VALID[path] | fault) == 400


@cache
def published(dialect):
    """The SDK's types for a request and for an event of the stream."""
    if dialect is dialects.ANTHROPIC:
        from anthropic.types.beta import BetaRawMessageStreamEvent, message_create_params

        return TypeAdapter(message_create_params.MessageCreateParamsStreaming), TypeAdapter(BetaRawMessageStreamEvent)
    if dialect is dialects.RESPONSES:
        from openai.types.responses import ResponseStreamEvent, response_create_params

        return TypeAdapter(response_create_params.ResponseCreateParamsStreaming), TypeAdapter(ResponseStreamEvent)
    if dialect is dialects.CHAT:
        from openai.types.chat import ChatCompletionChunk, completion_create_params

        return TypeAdapter(completion_create_params.CompletionCreateParamsStreaming), TypeAdapter(ChatCompletionChunk)
    from google.genai import types

    parts = tuple[list[types.Content], list[types.Tool], types.GenerationConfig]
    return TypeAdapter(parts), TypeAdapter(types.GenerateContentResponse)


def without_nulls(value):
    """Codex sends null for some fields that the SDK would leave out."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def drained(value):
    """A field typed as Iterable is checked only as it is consumed."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    return [drained(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("path", VALID)
def test_what_the_scripted_model_streams_fits_the_sdks_types(path):
    dialect = dialects.spoken_at(path)
    for reply in (
        Say("Several words, sent in many deltas. " * 3),
        Calls([Call("a", {"x": 1}), Call("b", {})], "Look."),
    ):
        events = dialect.stream(utterance_of(reply, "m"))
        assert len(events) > 2
        for event in events:
            published(dialect)[1].validate_python(event)


@pytest.mark.real
def test_what_a_member_sends_fits_the_sdks_types(rig, vendor):
    rig.script(in_turn(lambda request: Calls([calls.read(request), calls.grep(request, "time")]), Say("ok")))
    assert rig.ask("q", vendor).answer["files_read"] == [calls.SAMPLE]
    rig.follow_up("again")
    for request in rig.sent(vendor):
        dialect, body = dialects.spoken_at(request.path), request.body
        if dialect is dialects.GEMINI:
            body = (body["contents"], body["tools"], body["generationConfig"])
        if vendor == "grok":  # OpenAI's type requires this key, and xAI's own CLI leaves it out
            body = body | {"tools": [tool | {"strict": False} for tool in body["tools"]]}
        drained(published(dialect)[0].validate_python(without_nulls(body)))
