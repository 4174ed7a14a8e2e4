"""What `researchkit.api_member` prints."""

import re
from collections.abc import Iterable
from dataclasses import replace

from researchkit.errors import Kind, Problem
from researchkit.harnesses.events import (
    AnsweredBy,
    Ending,
    Event,
    Failed,
    Gone,
    Json,
    Noted,
    Opened,
    Retrying,
    Spent,
)
from researchkit.harnesses.failures import classify, problem_of, with_reset
from researchkit.harnesses.reader import Reader

_CONTEXT_HINT = "Attach less, or start a new session."
_OLLAMA_HINT = "Give Ollama a larger context, as with OLLAMA_CONTEXT_LENGTH=64000 ollama serve, or attach less."


class ApiReader(Reader):
    about_tools = re.compile("(?!)")  # it has none of its own
    about_text = re.compile(r'"type": "reply"')

    def __init__(self, name: str, session_id: str, *, address: str, is_local: bool) -> None:
        super().__init__(name)
        self._session_id = session_id
        self._address = address
        self._is_local = is_local

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["type"]:
            case "opened":
                yield Opened(self._session_id)
            case "gone":
                yield Gone()
            case "delta":
                self.is_writing(event["text"])
            case "reply":
                yield from self._reply(event)
            case "note":
                yield Noted(event["text"])
            case "retrying":
                yield self._retrying(event)
            case "failed":
                yield Failed(self._failure(event), self.said)
            case "done":
                yield self._ending(event["reason"])

    def _reply(self, event: Json) -> Iterable[Event]:
        if event["model"]:
            yield AnsweredBy(event["model"])
        yield Spent(event["input_tokens"], event["output_tokens"], event["cost_usd"])
        self.wrote(event["text"])
        for call_id in event["calls"]:
            yield from self.tool_called(call_id, reply_id=event["number"])

    def _retrying(self, event: Json) -> Event:
        self.half_written.clear()
        fault = self._failure(event)
        if fault.kind == Kind.NETWORK and self._is_local and event["is_refused"]:
            hint = "Start the server, as with `ollama serve`, or mend the address."
            return Failed(Problem(Kind.NETWORK, f"Nothing answers at {self._address}.", hint))
        return Retrying(fault, status=event["status"], delay=event["delay"])

    def _failure(self, event: Json) -> Problem:
        kind = Kind(event["kind"]) if event["kind"] else None
        if kind == Kind.TOO_LARGE:
            hint = _OLLAMA_HINT if "Ollama" in event["message"] else _CONTEXT_HINT
            return Problem(kind, f"Its context is full. {event['message']}", hint)
        found = classify(self.harness, event["message"], event["status"])
        is_lasting_limit = kind == Kind.QUOTA and found.kind in (Kind.QUOTA, Kind.TOO_LARGE) and not found.is_transient
        if kind and not is_lasting_limit:  # such a limit comes as a 429 too, and only its words tell
            found = replace(problem_of(self.harness, kind, found.message), is_transient=event["type"] == "retrying")
        if event["retry_after"]:
            found = with_reset(found, event["retry_after"])
        if found.kind == Kind.MODEL:
            return replace(found, hint=f"Name a model that {self._address} serves. Ollama needs `ollama pull` first.")
        return replace(found, is_transient=found.is_transient and event["type"] == "retrying")

    def _ending(self, reason: str) -> Ending:
        if reason == "length":
            return self.cut_off()
        if reason == "content_filter":
            return self.filtered()
        if reason == "turns":
            return self.out_of_turns()
        if reason != "stop":
            return self.fail(Kind.VENDOR, f"The provider ended its reply with an error: {reason}.")
        return self.answer()

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if re.search("ModuleNotFoundError|ImportError", stderr):
            return self.fail(Kind.NOT_INSTALLED, "A library that API members need is missing.")
        return None
