"""Telling a model's protocol from its words. A server that fails to parse a tool call passes it on as text."""

import json
import re
from collections.abc import Collection

from researchkit.errors import Kind, Problem
from researchkit.text.markdown import CODE_SPAN

UNPARSED_CALL = Problem(
    Kind.MALFORMED,
    "The model tried to call a tool, and its server passed the call on as text.",
    "Use a model whose tool calls that server can parse, or update the server. llama.cpp needs --jinja.",
)

_CODE = re.compile(rf"(?s:```.*?(?:```|\Z))|{CODE_SPAN}")
_MARKS = re.compile(
    r"<(?:[\w:]*tool_calls?|function_calls?|tools)>\s*(?:[{\[<]|\w+\s*<)"  # Hermes, Qwen, GLM and others
    r"|<function=[\w.-]+>"
    r"|\[TOOL_(?:CALLS|REQUEST)\]\s*[\[{\w]"  # Mistral; LM Studio
    r"|<[|\uff5c](?:python_tag|tool[\w\u2581]*)[|\uff5c]>\s*[<{\[\w]"  # Llama, Kimi, DeepSeek
    r"|<\|channel\|>\w+"  # gpt-oss
)
_FENCED_AT_END = re.compile(r"^```\w*\n(?P<body>(?:(?!```).)*)```\Z", re.MULTILINE | re.DOTALL)
_JSON_START = re.compile(r"^[ \t]*[{\[]", re.MULTILINE)
_ANNOUNCES = re.compile(r"\b(?:let me|let's|i'll|i will|i need to|i'm going to)\b[^\n]*\Z", re.IGNORECASE)
_KEYS_OF_A_CALL = {"name", "arguments", "parameters", "type", "id"}
_LONGEST = 20_000  # characters at the end of a reply in which a call is looked for


def holds_a_call(reply: str, tools: Collection[str]) -> bool:
    """`tools` are those that the model was offered. An answer may explain or quote a call, and is not one for that."""
    end = reply.strip()[-_LONGEST:]
    if _MARKS.search(_CODE.sub("", reply)):
        return True
    if not tools:
        return False
    if fenced := _FENCED_AT_END.search(end):
        lead_in = end[: fenced.start()].strip()
        return (not lead_in or bool(_ANNOUNCES.search(lead_in))) and _is_a_call(fenced["body"], tools)
    starts = [0, *(found.start() for found in _JSON_START.finditer(end))]
    return any(_is_a_call(end[start:], tools, is_all=start == 0) for start in starts)


def _is_a_call(text: str, tools: Collection[str], *, is_all: bool = True) -> bool:
    """After other text, only a call of a tool that it has counts."""
    as_python = re.fullmatch(r"\[?(\w+)\(\w+ ?=.*\)\]?", text.strip(), re.DOTALL)
    if as_python:
        return _is_offered(as_python[1], tools)
    try:
        name = _name_called(json.loads(text))
    except (ValueError, RecursionError):
        return False
    return name is not None and (is_all or _is_offered(name, tools))


def _is_offered(name: str, tools: Collection[str]) -> bool:
    return re.split(r"[\W_]", name)[-1] in tools


def _name_called(value: object) -> str | None:
    if isinstance(value, list) and value:
        return _name_called(value[0])
    if not isinstance(value, dict):
        return None
    for wrapper in ("tool_calls", "tool_call", "function_call", "function"):
        if wrapper in value:
            return _name_called(value[wrapper])
    has_arguments = "arguments" in value or "parameters" in value
    if has_arguments and value.keys() <= _KEYS_OF_A_CALL and isinstance(value.get("name"), str):
        return str(value["name"])
    return None
