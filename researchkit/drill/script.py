"""What a scripted model sees and what it can reply. A script is a function from one to the other."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from researchkit.harnesses.recipe import Call as Call

Json = dict[str, Any]
_RESULT_MARKS = ('"tool_result"', '_call_output"', '"functionResponse"', '"role": "tool"')


class Say(NamedTuple):
    text: str
    delay: float = 0.0
    model: str | None = None  # claim to be this model
    is_capped: bool = False  # it ends at the model's cap on output


class Calls(NamedTuple):
    """Several calls in one reply."""

    calls: Sequence[Call]
    preamble: str = ""
    delay: float = 0.0


class Fail(NamedTuple):
    status: int
    message: str
    code: str = "api_error"
    headers: Mapping[str, str] = {}
    delay: float = 0.0
    fields: Mapping[str, Any] = {}  # more of the error object, such as Google's `details`


Reply = Say | Call | Calls | Fail


def _strings(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict):
        for child in node.values():
            yield from _strings(child)
    elif isinstance(node, list):
        for child in node:
            yield from _strings(child)


def _namespaced_names(tools: list[Json], namespace: str | None = None) -> Iterator[tuple[str | None, str]]:
    for tool in tools:
        group = tool.get("functionDeclarations", tool.get("tools"))
        if group is not None:
            yield from _namespaced_names(group, namespace=tool.get("name"))
        elif tool:
            yield namespace, _tool_name(tool)


def _tool_name(tool: Json) -> str:
    """A tool that the API itself runs may have only a type, or only a key."""
    name: str | None = tool.get("name") or tool.get("function", {}).get("name")
    first_key = next(iter(tool))
    return name or tool.get("type") or first_key


def _is_by_model(item: Json) -> bool:
    return item.get("role") in ("assistant", "model") or str(item.get("type")).endswith("_call")


def _is_tool_result(item: Json) -> bool:
    text = json.dumps(item)
    return any(mark in text for mark in _RESULT_MARKS)


@dataclass
class Request:
    vendor: str  # the first part of the URL's path
    model: str
    body: Json = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    size: int
    path: str = ""
    query: str = field(default="", repr=False)

    @property
    def wants_stream(self) -> bool:
        return bool(self.body.get("stream")) or ":stream" in self.path or not self.body

    @property
    def history(self) -> list[Json]:
        items = self.body.get("messages") or self.body.get("input") or self.body.get("contents") or []
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    @property
    def text(self) -> str:
        """Every string in the request, the system prompt and tool results included."""
        return "\n".join(_strings(self.body))

    @property
    def latest(self) -> str:
        """What has been said to the model since it last spoke."""
        fresh: list[Json] = []
        for item in self.history:
            if _is_by_model(item):
                fresh.clear()
            else:
                fresh.append(item)
        return "\n".join(_strings(fresh))

    @property
    def tool_result(self) -> str | None:
        """What the CLI made of a `Call`, when this request directly follows one."""
        conversation = [item for item in self.history if item.get("role") not in ("system", "developer")]
        if not conversation or not _is_tool_result(conversation[-1]):
            return None
        return "\n".join(_strings(conversation[-1]))

    @property
    def namespaced_tools(self) -> list[tuple[str | None, str]]:
        tools = list(self.body.get("tools") or [])
        for item in self.history:
            if item.get("type") == "additional_tools":
                tools += item["tools"]
        return list(_namespaced_names(tools))

    @property
    def tools(self) -> list[str]:
        return [name for _, name in self.namespaced_tools]

    @property
    def effort(self) -> str | None:
        if effort := self.body.get("reasoning_effort"):
            return str(effort)
        for key in ("output_config", "reasoning", "thinking"):
            section = self.body.get(key) or {}
            if effort := section.get("effort"):
                return str(effort)
        thinking = self.body.get("generationConfig", {}).get("thinkingConfig", {})
        level = thinking.get("thinkingLevel") or thinking.get("thinking_level")
        return level.lower() if level else None


Script = Callable[[Request], Reply]
