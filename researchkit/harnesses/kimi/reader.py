"""What kimi prints, and what its own files add to that."""

import glob
import re
from collections.abc import Collection, Iterable

from researchkit.harnesses.events import Answered, Ending, Event, Failed, Gone, Json, Opened, Retrying, count
from researchkit.harnesses.failures import classify, with_reset
from researchkit.harnesses.reader import Reader, Records
from researchkit.harnesses.settings import maybe_json, table

WEB_SEARCH = "WebSearch"
_REFUSED = re.compile(r"not found|not available|disabled|not allowed|denied", re.IGNORECASE)
_LONGEST_BACK_OFF = 41  # seconds. A longer wait is one that the API asked for.


class KimiReader(Reader):
    about_tools = re.compile(r'"tool_calls"|"role":\s*"tool"')
    about_text = re.compile(r'"role":\s*"assistant"')
    has_records = True

    def __init__(self, tools: Collection[str]) -> None:
        super().__init__("kimi")
        self._tools = tools
        self._session_id = ""

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["role"], event.get("type"):
            case "assistant", _:
                self.end_reply()
                self.wrote(event.get("content") or "")
                for call in event.get("tool_calls") or []:
                    yield from self._called(call)
            case "tool", _:
                # A result has no status. One from a tool that it lacks says "not found".
                call_id = event["tool_call_id"]
                was_refused = _REFUSED.search(str(event["content"])[:300])
                yield from self.tool_returned(call_id, ok=not was_refused)
            case "meta", "turn.step.retrying":
                yield _retrying(event)
            case "meta", "session.resume_hint":  # printed last, and only on success
                self._session_id = str(event["session_id"])
                yield Opened(self._session_id)
                yield self.answer()

    def _called(self, call: Json) -> Iterable[Event]:
        name = call["function"]["name"]
        if name not in self._tools:
            return self.forbidden_tool_called(call["id"], name)
        if name == WEB_SEARCH:
            arguments = maybe_json(str(call["function"].get("arguments")))
            return self.web_searched(call["id"], arguments.get("query"))
        return self.tool_called(call["id"])

    def confirm(self, answered: Answered, records: Records) -> Ending:
        """Its stream passes any last reply as complete. Its log has the reason that the provider gave, if any."""
        lines = records(f"sessions/*/{glob.escape(self._session_id)}/agents/main/wire.jsonl")
        last_step = _last_step(lines)
        if last_step is None:
            return answered
        if last_step.get("finishReason") == "max_tokens":
            return self.cut_off()
        if last_step.get("providerFinishReason") == "filtered":
            return self.filtered()
        if not last_step.get("rawFinishReason") and not table(last_step, "usage").get("output"):
            return Failed(classify("kimi", "The connection closed before its reply was complete."), self.said)
        return answered

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if re.search(r'Session "[^"]*" not found|created under a different directory', stderr):
            return Gone()
        if unknown := re.search(r"unknown option '([\w-]+)", stderr):
            return self.unknown_option(unknown[1])
        if "max_steps_exceeded" in stderr:
            return self.out_of_turns()
        if reason := re.search(r"failed to run prompt: (.*)", stderr):
            return Failed(classify("kimi", reason[1]), self.said)
        return None


def _retrying(event: Json) -> Retrying:
    status = count(event.get("status_code"))
    message = str(event.get("error_message"))
    failure = classify("kimi", message, status, clue=str(event.get("error_name")))
    delay_ms = count(event.get("delay_ms")) or 0
    delay = delay_ms / 1000
    if delay > _LONGEST_BACK_OFF:
        failure = with_reset(failure, delay)
    return Retrying(failure, status=status, delay=delay)


def _last_step(lines: Iterable[str]) -> Json | None:
    """From the lines of its log, which come newest first."""
    for line in lines:
        if '"step.end"' in line[:200]:
            return table(maybe_json(line), "event")
    return None
