"""The event stream that claude prints and grok imitates."""

from collections.abc import Iterable, Iterator, Mapping

from researchkit.harnesses.events import (
    AnsweredBy,
    Ending,
    Event,
    Failed,
    Json,
    Opened,
    Reader,
    Resolved,
    Spent,
    target_of,
)
from researchkit.harnesses.failures import classify

_CAPS = {"error_max_turns": "It reached its cap on turns.", "error_max_budget_usd": "It reached its budget."}


class MessagesReader(Reader):
    def __init__(self, harness: str, verbs: Mapping[str, str]) -> None:
        """`verbs` has what each tool that was asked for does. Any other tool is one too many."""
        super().__init__(harness)
        self._verbs = verbs
        self._error_code = ""

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["type"]:
            case "system" if event["subtype"] == "init":
                yield from self._started(event)
            case "assistant":
                yield from self._spoke(event)
            case "user":
                for block in event["message"]["content"]:
                    if block["type"] == "tool_result":
                        yield from self.tool_returned(block["tool_use_id"], ok=not block.get("is_error"))
            case "result":
                if usage := event.get("usage"):
                    parts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
                    yield Spent(sum(usage.get(p) or 0 for p in parts), usage.get("output_tokens"), self.cost(event))
                yield self.ending(event)

    def cost(self, result: Json) -> float | None:
        return None

    def ending(self, result: Json) -> Ending:
        if result.get("subtype") in _CAPS:
            return self.fail("limit", _CAPS[result["subtype"]])
        text = str(result.get("result") or "")
        if result.get("stop_reason") == "refusal":
            return self.fail("refused", text or "The model declined to answer.")
        if result.get("is_error") or str(result.get("subtype")).startswith("error"):
            reason = text or " ".join(map(str, result.get("errors") or [])) or f"Stopped: {result.get('stop_reason')}."
            return Failed(classify(self.harness, reason, result.get("api_error_status"), self._error_code), self.said)
        # `result` is only the last message, which is not the whole answer when the model was told to continue.
        return self.answer("".join(self.texts) or text)

    def _started(self, event: Json) -> Iterator[Event]:
        extra = [str(tool) for tool in event.get("tools") or [] if str(tool) not in self._verbs]
        servers = [server for server in event.get("mcp_servers") or [] if server.get("status") != "disabled"]
        if extra := extra + [f"the MCP server {server.get('name')}" for server in servers]:
            yield self.fail("unsafe", f"It started with tools that were not asked for: {', '.join(extra)}.")
        if event.get("session_id"):
            yield Opened(str(event["session_id"]))
        if event.get("model"):
            yield Resolved(str(event["model"]))

    def _spoke(self, event: Json) -> Iterator[Event]:
        message = event["message"]
        if message.get("model") == "<synthetic>":  # the CLI's own report of an error
            self._error_code = str(event.get("error") or "")
            return
        if message.get("model"):
            yield AnsweredBy(str(message["model"]))
        for block in message["content"]:
            if block["type"] == "text":
                self.texts.append(str(block["text"]))
            elif block["type"] == "tool_use" and block["name"] in self._verbs:
                yield from self.tool_called(block["id"], self._verbs[block["name"]], target_of(block["input"]))
            elif block["type"] == "tool_use":
                yield from self.tool_called(block["id"], "refused", block["name"])
