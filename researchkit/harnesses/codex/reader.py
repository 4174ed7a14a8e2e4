"""What Codex prints."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from researchkit.errors import Kind, Problem
from researchkit.harnesses.codex.user import PROVIDER_FIELD
from researchkit.harnesses.contract import SERVER, Request
from researchkit.harnesses.events import (
    AnsweredBy,
    Ending,
    Event,
    Failed,
    Gone,
    Json,
    Opened,
    Rejected,
    Retrying,
    Spent,
    count,
)
from researchkit.harnesses.failures import classify, problem_of
from researchkit.harnesses.reader import Reader
from researchkit.harnesses.settings import table

STRICT_CONFIG = "--strict-config"
_TOOL_ITEMS = ("command_execution", "mcp_tool_call", "collab_tool_call", "web_search")
_RETRY = re.compile(r"Reconnecting\S* (?:\d+/\d+ )?\(?(.*?)\)?$", re.DOTALL)
_ON_A_WEBSOCKET = re.compile(r"wss?://|websocket", re.IGNORECASE)
_OVERRULED = re.compile(r"`(permission_profile|sandbox_mode|default_permissions)` is disallowed by requirements")


class CodexReader(Reader):
    about_tools = re.compile(r'"type":\s*"(command_execution|file_change|web_search|\w+_tool_call)"')
    about_text = re.compile(r'"type":\s*"agent_message"')

    def __init__(self, request: Request, safety: Collection[str], optional: Collection[str]) -> None:
        """`safety` and `optional` are the settings that were sent."""
        super().__init__("codex")
        self._request = request
        self._safety = safety
        self._optional = optional
        self._open: set[str] = set()

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["type"]:
            case "thread.started" if self._request.resume in (None, event["thread_id"]):
                yield Opened(str(event["thread_id"]))
            case "thread.started":
                yield Gone()
            case "item.started":
                yield from self._started(event["item"])
            case "item.completed":
                yield from self._completed(event["item"])
            case "error" if retry := _RETRY.match(event["message"]):
                yield _retrying(retry[1])
            case "turn.completed":
                usage = table(event, "usage")
                yield Spent(count(usage.get("input_tokens")), count(usage.get("output_tokens")), running_total=True)
                yield self.answer()
            case "turn.failed" if "max_output_tokens" in event["error"]["message"]:
                yield self.cut_off()
            case "turn.failed":
                yield Failed(classify("codex", event["error"]["message"]), self.said)

    def _started(self, item: Json) -> Iterator[Event]:
        if item["type"] not in _TOOL_ITEMS:
            return
        if item["type"] == "web_search" and self._request.web:
            yield from self.web_searched(item["id"], item.get("query"))
        elif item["type"] == "mcp_tool_call" and (item["server"] == SERVER or "mcp_resource" in item["tool"]):
            yield from self.tool_called(item["id"])
        else:
            yield self.fail(Kind.UNSAFE, f"It used a tool that was turned off ({item['type']}).")
        self._open.add(item["id"])
        if self._request.max_turns and self.rounds >= self._request.max_turns:  # codex has no cap of its own
            yield self.out_of_turns()

    def _completed(self, item: Json) -> Iterator[Event]:
        if item["id"] not in self._open:  # a tool whose start was not reported is checked all the same
            yield from self._started(item)
        self._open.discard(item["id"])
        if item["type"] == "agent_message":
            self.end_reply()
            self.wrote(item["text"])
        elif item["type"] in _TOOL_ITEMS:
            yield from self.tool_returned(item["id"], ok=True)
        elif item["type"] == "file_change" and item["status"] not in ("failed", "declined"):
            yield self.fail(Kind.UNSAFE, "It changed a file although its sandbox was read-only.")
        elif item["type"] == "error":
            yield from self._warned(item["message"])

    def _warned(self, message: str) -> Iterator[Event]:
        if rerouted := re.search(r"model rerouted: \S+ -> (\S+)", message):
            yield AnsweredBy(rerouted[1])
        if overruled := _OVERRULED.search(message):
            reason = f"Your administrator's requirements.toml overrules {overruled[1]}, which keeps codex read-only."
            yield Failed(Problem(Kind.UNSAFE, reason, "Ask them to allow it, or use another member."))

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if re.search(r"config\.toml:\d+:\d+: unknown configuration field", stderr):  # the system's, not ours
            return Rejected(STRICT_CONFIG, lasts=False)
        if unknown := re.search(r"unknown configuration field `([^`]+)`|unexpected argument '([\w-]+)'", stderr):
            return self._rejected(unknown[1] or unknown[2])
        if "no rollout found" in stderr:
            return Gone()
        return None

    def _rejected(self, name: str) -> Ending:
        if name.startswith("model_providers."):  # in its own config.toml, codex would ignore this key
            field = name.split(".")[-1]
            return Rejected(PROVIDER_FIELD + field)
        # It names only the unknown part of a path: `analytics` for `analytics.enabled`.
        for key in (*self._safety, *self._optional):
            if key == name or key.startswith(f"{name}."):
                return self.unknown_option(key, self._optional)
        return self.unknown_option(name, self._optional)


def _retrying(reason: str) -> Retrying:
    """Whatever a proxy says to a WebSocket, codex soon falls back to HTTPS."""
    if _ON_A_WEBSOCKET.search(reason):
        return Retrying(replace(problem_of("codex", Kind.NETWORK, reason), is_transient=True))
    found = re.search(r"status:? (\d{3})", reason)
    status = int(found[1]) if found else None
    return Retrying(classify("codex", reason), status=status)
