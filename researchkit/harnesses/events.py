"""What a running CLI tells us, in the same words for every vendor."""

import json
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from researchkit.harnesses.failures import Failure, classify, failure, plain

Json = dict[str, Any]


class Opened(NamedTuple):
    vendor_id: str


class Resolved(NamedTuple):
    """The id that the CLI turned the requested model into."""

    model: str


class AnsweredBy(NamedTuple):
    model: str


class Using(NamedTuple):
    verb: str  # reading, listing, searching, ...
    target: str = ""


class Read(NamedTuple):
    path: str


class Retrying(NamedTuple):
    failure: Failure
    status: int | None = None
    delay: float = 0.0


class Spent(NamedTuple):
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None = None
    running_total: bool = False


class Answered(NamedTuple):
    text: str


class Failed(NamedTuple):
    failure: Failure
    text: str = ""  # what it had said by then


@dataclass(frozen=True)  # an empty tuple would be false
class Gone:
    """The session to resume no longer exists."""


class Rejected(NamedTuple):
    """This version does not know an option that safety does not rest on."""

    option: str


Ending = Answered | Failed | Gone | Rejected
Event = Opened | Resolved | AnsweredBy | Using | Read | Retrying | Spent | Ending

_LONGEST_PREAMBLE = 400
_NOISE = re.compile(r"^\s*(at |\[STARTUP\]|Warning:|WARNING:|\(node:|\(Use `node|Node\.js v|[\]}]|$)")


class Reader(ABC):
    """Turns one run's lines into events. Whatever it does not recognise is skipped."""

    def __init__(self, harness: str) -> None:
        self.harness = harness
        self.texts: list[str] = []  # since the last tool call: what becomes the answer
        self._earlier: list[str] = []
        self._garbled = False
        self._reads: dict[str, str] = {}
        self._stderr: deque[str] = deque(maxlen=40)

    def stdout(self, line: str) -> list[Event]:
        events: list[Event] = []
        try:
            for event in self.on_event(json.loads(line)):
                events.append(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self._garbled = True
            if not line.startswith("{"):
                self._keep(line)
        return events

    def stderr(self, line: str) -> list[Event]:
        return list(self.on_stderr(self._keep(line)))

    def exited(self, code: int | None) -> Ending:
        """Called when the process ended with no ending in its output."""
        said = "\n".join(self._stderr)
        if ending := self.on_exit(code, said):
            return ending
        if code == 0 and self._garbled:
            return self.fail("malformed", f"Its output was not the stream of events asked for. {said[-300:]}".strip())
        if code == 0:
            return self.fail("empty", f"{self.harness} exited without an answer. {said[-300:]}".strip())
        reason = "\n".join(list(self._stderr)[-4:]) or f"{self.harness} exited with status {code} and no message."
        return Failed(classify(self.harness, reason), self.said)

    @abstractmethod
    def on_event(self, event: Json) -> Iterable[Event]: ...

    def on_stderr(self, line: str) -> Iterable[Event]:
        return ()

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        return None

    @property
    def said(self) -> str:
        """Everything so far, remarks between tool calls included."""
        return "\n\n".join(text for text in (*self._earlier, "".join(self.texts)) if text.strip())

    def tool_called(self, call_id: str, verb: str, target: object) -> Iterator[Event]:
        self._earlier.append("".join(self.texts))
        self.texts.clear()
        if verb == "reading" and isinstance(target, str):
            self._reads[call_id] = target
        yield Using(verb, target if isinstance(target, str) else "")

    def tool_returned(self, call_id: str, *, ok: bool) -> Iterator[Event]:
        if (path := self._reads.pop(call_id, None)) and ok:
            yield Read(path)

    def answer(self, text: str) -> Ending:
        """What came before a tool call is a preamble, unless it was the answer and `text` only an afterword."""
        substance = [earlier for earlier in self._earlier if len(earlier) > max(len(text), _LONGEST_PREAMBLE)]
        text = "\n\n".join([*substance, text])
        return Answered(text) if text.strip() else self.fail("empty", "The model's reply was empty.")

    def fail(self, kind: str, message: str) -> Failed:
        return Failed(failure(self.harness, kind, message), self.said)

    def unknown_option(self, option: str, optional: Iterable[str] = ()) -> Ending:
        if option in optional:
            return Rejected(option)
        return self.fail("unsafe", f"This {self.harness} does not accept {option}, which keeps it read-only.")

    def _keep(self, line: str) -> str:
        line = plain(line[:4000])
        if not _NOISE.match(line):
            self._stderr.append(line)
        return line


def target_of(arguments: object) -> str | None:
    """The file, pattern or query that a tool call is about."""
    keys = ("pattern", "query", "file_path", "target_file", "path", "dir_path", "target_directory")
    return next((arguments[key] for key in keys if key in arguments), None) if isinstance(arguments, dict) else None
