"""What each real API refuses with a 400, by its documentation or by reports of its replies.

Each function yields the faults of a request's body.
"""

import re
from collections.abc import Iterator
from typing import Any

from researchkit.drill.dialects.utterance import SIGNATURE
from researchkit.drill.script import Json

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
_GEMINI_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
_COMBINATORS = ("oneOf", "allOf", "anyOf")
# Gemini's `parameters` takes only part of OpenAPI's schema. Its `parametersJsonSchema` takes these too.
_NOT_IN_GEMINI = ("$schema", "$ref", "$defs", "additionalProperties", "const", "exclusiveMinimum", "exclusiveMaximum")


def anthropic(body: Json) -> Iterator[str]:
    tools = body.get("tools") or []
    yield from _name_faults(tools, _TOOL_NAME)
    for tool in tools:
        yield from _top_level_faults(tool.get("input_schema"))
    yield from _anthropic_thinking_faults(body)
    yield from _anthropic_message_faults(body["messages"])


def _anthropic_thinking_faults(body: Json) -> Iterator[str]:
    thinking = body.get("thinking") or {}
    if thinking.get("budget_tokens", 0) >= body["max_tokens"]:
        yield "`max_tokens` must be greater than `thinking.budget_tokens`"
    output_config = body.get("output_config") or {}
    if thinking.get("type") == "disabled" and output_config.get("effort") in ("xhigh", "max"):
        yield "this effort is not supported when thinking is disabled"


def _anthropic_message_faults(messages: list[Json]) -> Iterator[str]:
    blocks = []
    for message in messages:
        blocks += _blocks(message["content"])
    if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
        yield "text content blocks must contain non-whitespace text"
    if any(block["type"] == "thinking" and block.get("signature") != SIGNATURE for block in blocks):
        yield "Invalid `signature` in `thinking` block"
    called = [block["id"] for block in blocks if block["type"] == "tool_use"]
    answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
    yield from _unpaired_calls(called, answered)


def _blocks(content: str | list[Json]) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content


def responses(body: Json) -> Iterator[str]:
    items = body["input"] if isinstance(body["input"], list) else []
    tools = list(body.get("tools") or [])
    for item in items:
        if item.get("type") == "additional_tools":
            tools += item["tools"]

    yield from _responses_tool_faults(tools)
    for tool in tools:
        if tool["type"] == "namespace":
            yield from _responses_tool_faults(tool["tools"])
    if body["model"].startswith("grok") and body.get("tool_choice") and not tools:
        yield "A tool_choice was set on the request but no tools were specified"

    called = [item["call_id"] for item in items if item.get("type") in ("function_call", "custom_tool_call")]
    answered = [item["call_id"] for item in items if str(item.get("type")).endswith("_call_output")]
    yield from _unpaired_calls(called, answered)


def _responses_tool_faults(tools: list[Json]) -> Iterator[str]:
    """`tools` are those of one namespace, or those outside any."""
    functions = [tool for tool in tools if tool["type"] == "function"]
    yield from _name_faults(functions, _TOOL_NAME)
    for function in functions:
        schema = function.get("parameters") or {}
        if schema.get("type", "object") != "object":
            yield "a schema must have type 'object'"
        if function.get("strict") and function["parameters"].get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false"


def chat(body: Json) -> Iterator[str]:
    if body.get("tools") == []:
        yield "Invalid 'tools': empty array"
    functions = [tool["function"] for tool in body.get("tools") or []]
    yield from _name_faults(functions, _TOOL_NAME)
    for function in functions:
        schema = function.get("parameters", {})
        yield from _top_level_faults(schema)
        yield from _untyped_properties(schema)
    yield from _chat_message_faults(body["messages"])


def _untyped_properties(schema: Json) -> Iterator[str]:
    for name, inner in schema.get("properties", {}).items():
        if inner.keys().isdisjoint({"type", "$ref", *_COMBINATORS}):
            yield f"at path 'properties.{name}': type is not defined"


def _chat_message_faults(messages: list[Json]) -> Iterator[str]:
    if any(not message.get("content") and not message.get("tool_calls") for message in messages):
        yield "a message must not be empty"
    called = []
    for message in messages:
        called += [call["id"] for call in message.get("tool_calls") or []]
    answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    yield from _unpaired_calls(called, answered)


def gemini(body: Json) -> Iterator[str]:
    yield from _gemini_tool_faults(body.get("tools") or [])
    thinking = body.get("generationConfig", {}).get("thinkingConfig", {})
    if "thinkingBudget" in thinking and "thinkingLevel" in thinking:
        yield "You can only set only one of thinking budget and thinking level"
    yield from _gemini_content_faults(body["contents"])


def _gemini_tool_faults(tools: list[Json]) -> Iterator[str]:
    if any(_declares_nothing(tool) for tool in tools):
        yield "tools[0].tool_type: required one_of 'tool_type' must have one initialized field"
    functions = []
    for tool in tools:
        functions += tool.get("functionDeclarations", [])
    yield from _name_faults(functions, _GEMINI_TOOL_NAME)
    for function in functions:
        for keyword in _keywords(function.get("parameters")):
            if keyword in _NOT_IN_GEMINI:
                yield f'Unknown name "{keyword}"'


def _declares_nothing(tool: Json) -> bool:
    return all(value == [] for value in tool.values())


def _keywords(schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    yield from schema
    for inner in schema.get("properties", {}).values():
        yield from _keywords(inner)
    yield from _keywords(schema.get("items"))
    for inner in schema.get("anyOf", []):
        yield from _keywords(inner)


def _gemini_content_faults(contents: list[Json]) -> Iterator[str]:
    awaited = 0
    for content in contents:
        parts = content.get("parts") or []
        if not parts or not all(parts):
            yield "required oneof field 'data' must have one initialized field"
        answered = sum("functionResponse" in part for part in parts)
        if answered != awaited:
            yield "the number of function response parts must equal the number of function call parts"
        awaited = sum("functionCall" in part for part in parts)


def _name_faults(tools: list[Json], pattern: re.Pattern[str]) -> Iterator[str]:
    names = [tool["name"] for tool in tools]
    for name in names:
        if not pattern.fullmatch(name):
            yield f"the tool name {name!r} is invalid"
    if len(set(names)) < len(names):
        yield "Tool names must be unique"


def _top_level_faults(schema: Json | None) -> Iterator[str]:
    if not schema:
        return
    has_combinator = any(keyword in schema for keyword in _COMBINATORS)
    if schema.get("type") != "object" or has_combinator:
        yield "a schema must have type 'object', and no oneOf, allOf or anyOf at its top level"


def _unpaired_calls(called: list[str], answered: list[str]) -> Iterator[str]:
    for call in called:
        if call not in answered:
            yield f"No tool output found for call {call}"
    for call in answered:
        if call not in called:
            yield f"No tool call found for output {call}"
