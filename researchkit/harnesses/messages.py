"""The event stream that claude prints and grok imitates."""

import re
from collections.abc import Collection, Iterable, Iterator

from researchkit.errors import Kind
from researchkit.harnesses.contract import SERVER
from researchkit.harnesses.events import AnsweredBy, Ending, Event, Failed, Json, Opened, Resolved, Spent, count
from researchkit.harnesses.failures import NO_TOOLS, classify
from researchkit.harnesses.reader import Reader
from researchkit.harnesses.settings import string, table

_CAPS = {"error_max_turns": "It reached its cap on turns.", "error_max_budget_usd": "It reached its budget."}
_WEB_SEARCH = ("WebSearch", "web_search")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class MessagesReader(Reader):
    about_tools = re.compile(r'"subtype":\s*"init"|"type":\s*"tool_(use|result)"')
    about_text = re.compile(r'"type":\s*"assistant".*"type":\s*"text"')

    def __init__(self, harness: str, tools: Collection[str], *, has_door: bool) -> None:
        """Any tool that is not in `tools` is one too many."""
        super().__init__(harness)
        self._tools = tools
        self.has_door = has_door
        self._error_code = ""
        self._tools_checked = False
        self._message_id: object = None  # of the reply being written, until the CLI answers it
        self._message_start = 0  # where its pieces begin

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["type"]:
            case "system" if event["subtype"] == "init":
                yield from self._started(event)
            case "assistant":
                yield from self._spoke(event)
            case "stream_event":
                yield from self._streamed(table(event, "event"))
            case "user":
                yield from self._was_told(event["message"]["content"])
            case "result":
                yield from self._spent(event)
                yield self.ending(event)

    def cost(self, result: Json) -> float | None:
        return None

    def ending(self, result: Json) -> Ending:
        if result.get("subtype") in _CAPS:
            return self.fail(Kind.LIMIT, _CAPS[result["subtype"]])
        text = str(result.get("result") or "")
        stop_reason = result.get("stop_reason")
        if stop_reason == "refusal":
            return self.fail(Kind.REFUSED, text or "The model declined to answer.")
        if stop_reason in ("max_tokens", "model_context_window_exceeded") or self._error_code == "max_output_tokens":
            return self.cut_off()
        if result.get("is_error") or str(result.get("subtype")).startswith("error"):
            errors = result.get("errors") or []
            reason = text or " ".join(map(str, errors)) or f"Stopped: {stop_reason}."
            status = count(result.get("api_error_status"))
            failure = classify(self.harness, reason, status, clue=self._error_code)
            return Failed(failure, self.said)
        if not self._tools_checked:
            return self.fail(Kind.UNSAFE, "It never listed its tools, so they could not be checked.")
        # `result` is only the last message, which is not the whole reply when the model was told to continue.
        if not self.replies[-1]:
            self.wrote(text)
        return self.answer()

    def _spent(self, result: Json) -> Iterator[Event]:
        usage = result.get("usage")
        if not isinstance(usage, dict):
            return
        yield Spent(
            input_tokens=sum(count(usage.get(part)) or 0 for part in _INPUT_TOKENS),
            output_tokens=count(usage.get("output_tokens")),
            cost_usd=self.cost(result),
        )

    def _started(self, event: Json) -> Iterator[Event]:
        tools = event["tools"]
        servers = event.get("mcp_servers", [])
        if not isinstance(tools, list) or not isinstance(servers, list):
            raise TypeError("the tools and the servers are not lists")
        extra = [str(tool) for tool in tools if str(tool) not in self._tools]
        door_is_down = False
        for server in servers:
            if not isinstance(server, dict):
                extra.append(f"the MCP server {server}")
            elif self.has_door and server.get("name") == SERVER:
                door_is_down = server.get("status") not in ("connected", "pending")
            elif server.get("status") != "disabled":
                extra.append(f"the MCP server {server.get('name')}")
        if extra:
            yield self.fail(Kind.UNSAFE, f"It started with tools that were not asked for: {', '.join(extra)}.")
        if door_is_down:
            yield Failed(NO_TOOLS)
        self._tools_checked = True
        if event.get("session_id"):
            yield Opened(str(event["session_id"]))
        if event.get("model"):
            yield Resolved(str(event["model"]))

    def _streamed(self, event: Json) -> Iterator[Event]:
        if model := string(table(event, "message"), "model"):
            self.half_written.clear()  # a new message, so an unfinished one was abandoned
            yield AnsweredBy(model)
        if text := string(table(event, "delta"), "text"):
            self.is_writing(text)

    def _spoke(self, event: Json) -> Iterator[Event]:
        message = event["message"]
        if message.get("model") == "<synthetic>":  # the CLI's own report of an error
            self._error_code = str(event.get("error") or "")
            return
        self._error_code = ""
        self._begin_message(message.get("id"))
        if message.get("model"):
            yield AnsweredBy(str(message["model"]))
        for block in message["content"]:
            if block["type"] == "text":
                self.wrote(block["text"])
            elif block["type"] == "tool_use":
                yield from self._called(block, message.get("id"))

    def _called(self, call: Json, message_id: object) -> Iterator[Event]:
        if call["name"] not in self._tools:
            return self.forbidden_tool_called(call["id"], call["name"], message_id)
        if call["name"] in _WEB_SEARCH:
            return self.web_searched(call["id"], table(call, "input").get("query"))
        return self.tool_called(call["id"], reply_id=message_id)

    def _begin_message(self, message_id: object) -> None:
        """A message that another follows, with nothing said to the model in between, was abandoned and sent again."""
        if message_id == self._message_id:
            return
        if self._message_id is not None:
            del self.replies[-1][self._message_start :]
        self._message_id = message_id
        self._message_start = len(self.replies[-1])

    def _was_told(self, content: list[Json]) -> Iterator[Event]:
        self._message_id = None
        for block in content:
            if block["type"] == "tool_result":
                yield from self.tool_returned(block["tool_use_id"], ok=not block.get("is_error"))
