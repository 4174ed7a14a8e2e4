"""What every vendor's stream reader shares: lines in, events out, and no I/O."""

import json
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

from researchkit.errors import Kind
from researchkit.harnesses import remarks
from researchkit.harnesses.events import Answered, Called, Ending, Event, Failed, Json, Rejected, Spent
from researchkit.harnesses.failures import CUT_OFF, classify, plain, problem_of

# The lines of one of the CLI's own files, newest first, given a glob under its private home.
Records = Callable[[str], Iterator[str]]

_NOISE = re.compile(r"^\s*(at |\[STARTUP\]|Warning:|WARNING:|\(node:|\(Use `node|Node\.js v|[\]}]|$)")


class Reader(ABC):
    """Turns one run's lines into events. What it does not recognise is skipped, unless something rests on it."""

    about_tools: ClassVar[re.Pattern[str]]  # finds a line that the checks on tools must be able to read
    about_text: ClassVar[re.Pattern[str]]  # finds a line that may hold part of the answer
    has_records: ClassVar[bool] = False  # `confirm` must run, after the CLI has exited

    def __init__(self, harness: str) -> None:
        self.harness = harness
        self.replies: list[list[str]] = [[]]  # the pieces of each; the last is being written
        self.half_written: list[str] = []  # deltas that have not yet come again as a whole message
        self.calls = 0
        self.rounds = 0  # replies that called tools
        self._new_text: list[str] = []
        self._streams_deltas = False
        self._garbled = False
        self._lost_text = False
        self._unanswered: set[str] = set()
        self._reply_id: object = None
        self._forbidden: dict[str, str] = {}
        self._stderr: deque[str] = deque(maxlen=40)

    def stdout(self, line: str) -> list[Event]:
        events: list[Event] = []
        try:
            for event in self.on_event(json.loads(line)):
                events.append(event)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            events += self._unreadable(line)
        return events

    def stderr(self, line: str) -> list[Event]:
        return list(self.on_stderr(self._keep(line)))

    def journal(self, line: str) -> list[Event]:
        """A line of the file that `Launch.journal` names."""
        return []

    def exited(self, code: int | None) -> Ending:
        """Called when the process ended with no ending in its output."""
        stderr = "\n".join(self._stderr)
        if ending := self.on_exit(code, stderr):
            return ending
        tail = stderr[-300:]
        if code == 0 and self._garbled:
            return self.fail(Kind.MALFORMED, f"Its output was not the stream of events asked for. {tail}".strip())
        if code == 0:
            return self.fail(Kind.EMPTY, f"{self.harness} exited without an answer. {tail}".strip())
        last_lines = list(self._stderr)[-4:]
        reason = "\n".join(last_lines) or f"{self.harness} exited with status {code} and no message."
        return Failed(classify(self.harness, reason), self.said)

    def confirm(self, answered: Answered, records: Records) -> Ending:
        """Correct an answer from the CLI's own files, where its stream hides a retry or a cut."""
        return answered

    def spent(self, records: Records) -> Spent | None:
        """From the CLI's own files, where its stream does not say."""
        return None

    @abstractmethod
    def on_event(self, event: Json) -> Iterable[Event]: ...

    def on_stderr(self, line: str) -> Iterable[Event]:
        return ()

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        return None

    @property
    def said(self) -> str:
        """Everything so far, remarks between tool calls included."""
        texts = ("".join(pieces) for pieces in (*self.replies, self.half_written))
        return "\n\n".join(text for text in texts if text.strip())

    def wrote(self, piece: str) -> None:
        if not isinstance(piece, str):
            raise TypeError("a piece of text is not a string")
        self.replies[-1].append(piece)
        self.half_written.clear()
        if not self._streams_deltas:
            self._new_text.append(piece)

    def is_writing(self, delta: str) -> None:
        """For a CLI that shows text as it comes, and then gives it again, whole, for `wrote`."""
        self._streams_deltas = True
        self._new_text.append(delta)
        self.half_written.append(delta)

    def take_new_text(self) -> str:
        """What has come since this was last called. It is for showing, and is no part of the answer."""
        text = "".join(self._new_text)
        self._new_text.clear()
        if "\ud800" <= text[-1:] <= "\udbff":  # the other half of this character is still to come
            self._new_text.append(text[-1])
            return text[:-1]
        return text

    def end_reply(self) -> None:
        if self.replies[-1]:
            self.replies.append([])

    def tool_called(
        self, call_id: str, doing: str = "", reply_id: object = None, *, is_a_search: bool = False
    ) -> Iterator[Event]:
        """Calls with one `reply_id` came together. Where there is none, those that overlap did."""
        self.end_reply()
        if self._starts_round(reply_id):
            self.rounds += 1
        self.calls += 1
        self._reply_id = reply_id
        self._unanswered.add(call_id)
        yield Called(doing, is_a_search)

    def _starts_round(self, reply_id: object) -> bool:
        if reply_id:
            return reply_id != self._reply_id
        return not self._unanswered

    def web_searched(self, call_id: str, query: object) -> Iterator[Event]:
        doing = "searching the web"
        if isinstance(query, str):
            doing = f"{doing} {query}".strip()
        return self.tool_called(call_id, doing, is_a_search=True)

    def forbidden_tool_called(self, call_id: str, name: str, reply_id: object = None) -> Iterator[Event]:
        """A model may try a tool that it does not have. That only matters if the call works."""
        self._forbidden[call_id] = name
        return self.tool_called(call_id, f"refused {name}", reply_id)

    def is_forbidden(self, call_id: str) -> bool:
        return call_id in self._forbidden

    def is_awaited(self, call_id: str) -> bool:
        return call_id in self._unanswered

    def tool_returned(self, call_id: str, *, ok: bool) -> Iterator[Event]:
        self.end_reply()
        self._unanswered.discard(call_id)
        if ok and self.is_forbidden(call_id):
            yield self.fail(Kind.UNSAFE, f"It ran {self._forbidden[call_id]}, which was turned off.")

    def answer(self) -> Ending:
        if self._lost_text:
            return self.fail(Kind.MALFORMED, "Part of its reply came in a form that cannot be read.")
        texts = ["".join(pieces) for pieces in self.replies]
        answer, asides = remarks.sort(texts)
        if not answer.strip():
            return self.fail(Kind.EMPTY, "The model's reply was empty.")
        if not texts[-1].strip():
            return self.fail(Kind.EMPTY, "The model stopped after a tool call, without a final reply.")
        return Answered(answer, tuple(asides))

    def fail(self, kind: Kind, message: str) -> Failed:
        return Failed(problem_of(self.harness, kind, message), self.said)

    def cut_off(self) -> Failed:
        return Failed(CUT_OFF, self.said)

    def filtered(self) -> Failed:
        return self.fail(Kind.REFUSED, "A content filter cut its reply off.")

    def out_of_turns(self) -> Failed:
        return self.fail(Kind.LIMIT, "It reached its cap on turns.")

    def unknown_option(self, option: str, optional: Iterable[str] = ()) -> Ending:
        if option in optional:
            return Rejected(option)
        return self.fail(Kind.UNSAFE, f"This {self.harness} does not accept {option}, which keeps it read-only.")

    def _unreadable(self, line: str) -> list[Event]:
        self._garbled = True
        if self.about_tools.search(line):
            return [self.fail(Kind.UNSAFE, "Its report of its tools cannot be read, so they cannot be checked.")]
        if self.about_text.search(line):
            self._lost_text = True
        elif not line.startswith("{"):
            self._keep(line)
        return []

    def _keep(self, line: str) -> str:
        line = plain(line[:4000])
        if not _NOISE.match(line):
            self._stderr.append(line)
        return line
