"""What copilot prints, and what its own files add to that."""

import glob
import re
from collections.abc import Collection, Iterable

from researchkit.errors import Kind, Problem
from researchkit.harnesses.contract import SERVER
from researchkit.harnesses.events import (
    Answered,
    AnsweredBy,
    Ending,
    Event,
    Failed,
    Gone,
    Json,
    Opened,
    Retrying,
    Spent,
    count,
)
from researchkit.harnesses.failures import classify
from researchkit.harnesses.reader import Reader, Records
from researchkit.harnesses.settings import maybe_json, string, table

USAGE_FILE = "usage.json"


class CopilotReader(Reader):
    about_tools = re.compile(r'"type":\s*"(tool\.execution_complete|session\.mcp_servers_loaded)"')
    about_text = re.compile(r'"type":\s*"assistant\.message"')
    has_records = True

    def __init__(self, tools: Collection[str], session_id: str) -> None:
        super().__init__("copilot")
        self._tools = tools
        self._session_id = session_id
        self._status: int | None = None  # of the request that failed last
        self._error: Problem | None = None

    def on_event(self, event: Json) -> Iterable[Event]:
        data = table(event, "data")
        match event["type"]:
            case "session.mcp_servers_loaded":
                yield from self._check_servers(data["servers"])
            case "user.message":
                yield Opened(self._session_id)
            case "assistant.message_delta":
                self.is_writing(data["deltaContent"])
            case "assistant.message":
                yield from self._message(data)
            case "tool.execution_complete":
                yield from self.tool_returned(data["toolCallId"], ok=data["success"])
            case "model.call_failure":
                self._status = count(data.get("statusCode"))
            case "assistant.turn_retry":
                yield self._retrying(str(data.get("reason")))
            case "session.error":
                status = count(data.get("statusCode"))
                self._error = classify("copilot", str(data.get("message")), status, clue=str(data.get("errorType")))
            case "result":
                yield self._ending(event)

    def _check_servers(self, servers: list[Json]) -> Iterable[Event]:
        others = [server["name"] for server in servers if server["name"] != SERVER and server["status"] != "disabled"]
        if others:
            yield self.fail(Kind.UNSAFE, f"It started the MCP server {others[0]}, which was turned off.")

    def _message(self, data: Json) -> Iterable[Event]:
        """A reply that reached the cap on output is continued in the next message."""
        if model := string(data, "model"):
            yield AnsweredBy(model)
        self.wrote(data["content"])
        for call in data.get("toolRequests") or ():
            if call["name"] in self._tools:
                yield from self.tool_called(call["toolCallId"], reply_id=data["messageId"])
            else:
                yield from self.forbidden_tool_called(call["toolCallId"], call["name"], data["messageId"])

    def _retrying(self, reason: str) -> Retrying:
        self.half_written.clear()
        status = self._status
        self._status = None
        words = "The connection broke." if reason == "streaming_error" and status is None else reason.replace("_", " ")
        return Retrying(classify("copilot", words, status), status=status)

    def _ending(self, result: Json) -> Ending:
        if self._error and "No response was returned" in self._error.message:
            return self.fail(Kind.EMPTY, "The model's reply was empty.")
        if self._error:
            return Failed(self._error, self.said)
        if result.get("exitCode"):
            return self.fail(Kind.VENDOR, f"copilot ended with status {result['exitCode']}, and gave no reason.")
        return self.answer()

    def confirm(self, answered: Answered, records: Records) -> Ending:
        """Its stream passes any last reply as complete. Its log has the reason that the provider gave."""
        for line in records(f"session-state/{glob.escape(self._session_id)}/events.jsonl"):
            if '"session.usage_record"' in line[:100]:
                reason = table(maybe_json(line), "data", "usage").get("finishReason")
                if reason == "length":
                    return self.cut_off()
                if reason == "content_filter":
                    return self.filtered()
                break
        return answered

    def spent(self, records: Records) -> Spent | None:
        report = maybe_json("\n".join(reversed(list(records(USAGE_FILE)))))
        by_model = [table(report, "modelMetrics", model, "usage") for model in table(report, "modelMetrics")]
        if not by_model:
            return None
        return Spent(
            input_tokens=sum(count(usage.get("inputTokens")) or 0 for usage in by_model),
            output_tokens=sum(count(usage.get("outputTokens")) or 0 for usage in by_model),
            running_total=True,
        )

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if "No session, task, or name matched" in stderr:
            return Gone()
        if "No authentication information found" in stderr:
            return self.fail(Kind.AUTH, "It is not logged in.")
        if unknown := re.search(r"(?:unexpected argument|unknown option) '([\w-]+)", stderr):
            return self.unknown_option(unknown[1])
        return None
