"""What opencode prints, and what its log adds to that."""

import re
from collections.abc import Collection, Iterable

from researchkit.errors import Kind
from researchkit.harnesses.events import Ending, Event, Failed, Gone, Json, Opened, Resolved, Retrying, Spent, count
from researchkit.harnesses.failures import classify
from researchkit.harnesses.reader import Reader
from researchkit.harnesses.settings import table

_MODEL_IN_USE = re.compile(r"message=stream providerID=(\S+) modelID=(\S+) .*small=false")
_STREAM_ERROR = re.compile(r'message="stream error" .*small=false .*?error(?:\.error)?="?(.*?)"?$')
_UNKNOWN_MODEL = re.compile(r'ProviderModelNotFoundError: ([^"\\]*)')


class OpencodeReader(Reader):
    """A step is one reply of the model. Its text comes whole, and may come after the calls that it led to."""

    about_tools = re.compile(r'"type":\s*"tool_use"')
    about_text = re.compile(r'"type":\s*"text"')

    def __init__(self, tools: Collection[str]) -> None:
        super().__init__("opencode")
        self._tools = tools
        self._is_open = False
        self._calls_in_step: list[Json] = []
        self._spent = Spent(0, 0)
        self._logged_error: str | None = None
        self._is_vague = False  # it has reported an error that only its log explains

    def on_event(self, event: Json) -> Iterable[Event]:
        part = table(event, "part")
        match event["type"]:
            case "step_start" if not self._is_open:
                self._is_open = True
                yield Opened(str(event["sessionID"]))
            case "text":
                self.wrote(part["text"])
            case "tool_use":
                yield from self._tool_used(part)
            case "step_finish":
                yield from self._step_finished(part)
            case "error":
                yield from self._failed(event["error"])

    def _tool_used(self, part: Json) -> Iterable[Event]:
        """`invalid` is its stand-in for a call that it could not make."""
        self._calls_in_step.append(part)
        if part["tool"] not in (*self._tools, "invalid") and part["state"]["status"] == "completed":
            yield self.fail(Kind.UNSAFE, f"It ran {part['tool']}, which was turned off.")

    def _step_finished(self, part: Json) -> Iterable[Event]:
        yield self._count(table(part, "tokens"))
        calls = self._calls_in_step
        self._calls_in_step = []
        for call in calls:
            doing = "" if call["tool"] in self._tools else f"refused {call['tool']}"
            yield from self.tool_called(call["callID"], doing, reply_id=part["id"])
        reason = part.get("reason")
        if reason == "length":
            yield self.cut_off()
        elif reason == "content-filter":
            yield self.filtered()
        elif reason == "stop" and not calls:
            yield self.answer()
        elif not calls:  # the stream ended with no reason, and it asks again
            self.replies[-1] = []
            yield Retrying(classify("opencode", "The connection closed before its reply was complete."))

    def _count(self, tokens: Json) -> Spent:
        """Its cost is its own estimate from a price list, and no bill, so that is left out."""
        cache = table(tokens, "cache")
        read = (tokens.get("input"), cache.get("read"), cache.get("write"))
        written = (tokens.get("output"), tokens.get("reasoning"))
        self._spent = Spent(
            input_tokens=(self._spent.input_tokens or 0) + sum(count(number) or 0 for number in read),
            output_tokens=(self._spent.output_tokens or 0) + sum(count(number) or 0 for number in written),
        )
        return self._spent

    def _failed(self, error: Json) -> Iterable[Event]:
        data = table(error, "data")
        if error.get("name") == "UnknownError":
            self._is_vague = True
            self._logged_error = self._logged_error or str(data.get("message"))
            return
        clue = "authentication_error" if error.get("name") == "ProviderAuthError" else str(error.get("name"))
        yield Failed(classify("opencode", str(data.get("message")), count(data.get("statusCode")), clue), self.said)

    def stderr(self, line: str) -> list[Event]:
        if not line.startswith("timestamp="):
            return super().stderr(line)
        if model := _MODEL_IN_USE.search(line):
            return [Resolved(f"{model[1]}/{model[2]}")]
        if unknown := _UNKNOWN_MODEL.search(line):
            self._logged_error = unknown[1]
        elif broken := _STREAM_ERROR.search(line):
            self._logged_error = broken[1].removeprefix("AI_APICallError: ")
            failure = classify("opencode", self._logged_error)
            if failure.is_transient:  # of any other, the stream tells more
                return [Retrying(failure, status=429 if failure.kind == Kind.QUOTA else None)]
        return []

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if "Session not found" in stderr:
            return Gone()
        if self._is_vague and self._logged_error:
            return Failed(classify("opencode", self._logged_error), self.said)
        return None
