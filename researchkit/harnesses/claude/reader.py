"""What Claude Code prints."""

import re
import time
from collections.abc import Collection, Iterable

from researchkit.errors import Kind, Problem
from researchkit.harnesses.events import Ending, Event, Failed, Gone, Json, Rejected, Retrying, count
from researchkit.harnesses.failures import classify, with_reset
from researchkit.harnesses.messages import MessagesReader
from researchkit.harnesses.settings import table

STRICT_MCP = "--strict-mcp-config"
_LONGEST_BACK_OFF = 21  # seconds, with our cap on its retries. A longer wait is one that the API asked for.
_HARMLESS = ("EndConversation",)  # no switch removes it, and all that it can do is end the turn
_MANAGED_MCP = Problem(
    Kind.UNSAFE,
    "Your administrator's managed-mcp.json forbids other MCP servers, and claude reads the project through ours.",
    "Ask another member about the project. `advise` without large attachments, `explore` and `escalate` still work.",
)


class ClaudeReader(MessagesReader):
    def __init__(self, tools: Collection[str], *, resumed: bool, has_door: bool) -> None:
        super().__init__("claude", [*tools, *_HARMLESS], has_door=has_door)
        self._resumed = resumed
        self._limit_resets: int | None = None

    def on_event(self, event: Json) -> Iterable[Event]:
        if event.get("subtype") == "api_retry":
            yield _retrying(event)
        elif table(event, "rate_limit_info").get("status") == "rejected":
            self._limit_resets = count(event["rate_limit_info"].get("resetsAt"))
        else:
            yield from super().on_event(event)
        if event.get("isSynthetic") and "cut off mid-stream" in str(event.get("message")):  # how it retries a reply
            yield Retrying(classify("claude", "The connection broke or stalled in the middle of its reply."))

    def cost(self, result: Json) -> float | None:
        if this_turn := result.get("model_usage_since_last_result"):
            return float(sum(usage.get("costUSD") or 0 for usage in this_turn.values()))
        total = result.get("total_cost_usd")  # over the whole session
        if self._resumed or not isinstance(total, int | float):
            return None
        return float(total)

    def ending(self, result: Json) -> Ending:
        if result.get("is_error") and _is_gone(str(result.get("errors"))):
            return Gone()
        ending = super().ending(result)
        if not isinstance(ending, Failed):
            return ending
        message = ending.problem.message
        # The API ties a model's stored thinking to the tools and instructions that the session had.
        if self._resumed and "Invalid `signature`" in message:
            return Gone()
        if not self._limit_resets or "not your usage limit" in message:
            return ending
        when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(self._limit_resets))
        return self.fail(Kind.QUOTA, f"{message} (resets at {when})")

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if "enterprise MCP config" in stderr:
            if self.has_door:
                return Failed(_MANAGED_MCP)
            return Rejected(STRICT_MCP, lasts=False)
        if unknown := re.search(r"unknown option '([\w-]+)'", stderr):
            return self.unknown_option(unknown[1])
        if _is_gone(stderr):
            return Gone()
        return None


def _retrying(event: Json) -> Retrying:
    status = count(event.get("error_status"))
    code = str(event.get("error") or "")
    reason = f"The API answered {status} ({code})." if status else "There is no connection to the API."
    delay_ms = count(event.get("retry_delay_ms")) or 0
    delay = delay_ms / 1000
    fault = classify("claude", reason, status)
    if delay > _LONGEST_BACK_OFF:
        fault = with_reset(fault, delay)
    return Retrying(fault, status=status, delay=delay)


def _is_gone(message: str) -> bool:
    """A session of another account counts as gone too: it is rebuilt under the present one."""
    return "No conversation found" in message or "--allow-account-switch" in message
