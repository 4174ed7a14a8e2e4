"""What Gemini CLI prints, and what only its own files tell."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from researchkit.config.vendors import same_model
from researchkit.errors import Kind, Problem
from researchkit.harnesses.events import (
    Answered,
    AnsweredBy,
    Ending,
    Event,
    Failed,
    Gone,
    Json,
    Opened,
    Rejected,
    Resolved,
    Retrying,
    Spent,
    count,
)
from researchkit.harnesses.failures import classify, problem_of, with_reset
from researchkit.harnesses.gemini.user import DEAD_LOGIN
from researchkit.harnesses.reader import Reader, Records
from researchkit.harnesses.settings import maybe_json, string, table

CHATS = ".gemini/tmp/*/chats/*{id}*"  # by the first eight characters of the session's id
TELEMETRY = "telemetry.json"
WEB_SEARCH = "google_web_search"
_NOT_RECORDED = re.compile(r"[\u200b-\u200f\ufeff]|<!--.*?-->", re.DOTALL)
_MOST_TRIES = 50
_LONGEST_BACK_OFF = 40  # seconds. A longer wait is one that the API asked for.
_EXIT_NO_LOGIN = 41
_EXIT_TURN_LIMIT = 53
_UNSERVED = re.compile(r"^.*(IneligibleTier|(no longer supported|not eligible) for Gemini Code Assist).*", re.MULTILINE)
_CONSUMER_LOGIN = (
    "Google is reported to have ended Gemini CLI access for free, AI Pro and Ultra logins. "
    "Set GEMINI_API_KEY, or use an enterprise login."
)
_BROKEN = "The connection broke in the middle of its reply."
_FALLING_BACK = "Its Google login does not work, so it goes on with your API key, which may be billed."


class _Telemetry(NamedTuple):
    finish_reason: str | None  # of the last reply
    retried: bool
    ended_early: bool  # no chunk of the last reply said why it ended


class GeminiReader(Reader):
    about_tools = re.compile(r'"type":\s*"tool_(use|result)"')
    about_text = re.compile(r'"role":\s*"assistant"')
    has_records = True

    def __init__(self, tools: Collection[str], *, model: str, resumed: bool, can_fall_back: bool) -> None:
        """With `can_fall_back`, there is an API key to use if the Google login fails."""
        super().__init__("gemini")
        self._tools = tools
        self._can_fall_back = can_fall_back
        self._model = model
        self._resumed = resumed
        self._session_id = ""
        self._complaint = ""
        self._status: int | None = None
        self._retries_shown = 0
        self._retries_logged = 0

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["type"]:
            case "init":
                self._session_id = str(event["session_id"])
                yield Opened(self._session_id)
            case "message" if event["role"] == "assistant":
                self.wrote(event["content"])
            case "tool_use" if event["tool_name"] not in self._tools:
                yield from self.forbidden_tool_called(event["tool_id"], event["tool_name"])
            case "tool_use" if event["tool_name"] == WEB_SEARCH:
                yield from self.web_searched(event["tool_id"], table(event, "parameters").get("query"))
            case "tool_use":
                yield from self.tool_called(event["tool_id"])
            case "tool_result":
                yield from self._returned(event["tool_id"], ok=event["status"] != "error")
            case "error":
                self._complaint = str(event["message"])
            case "result":
                yield from self._usage(table(event, "stats"), succeeded=event["status"] == "success")
                yield self._ending(event)

    def _returned(self, call_id: str, *, ok: bool) -> Iterator[Event]:
        if ok and not self.is_awaited(call_id):
            yield self.fail(Kind.UNSAFE, "It ran a tool without saying which.")
        yield from self.tool_returned(call_id, ok=ok)

    def _usage(self, stats: Json, *, succeeded: bool) -> Iterator[Event]:
        models = table(stats, "models")
        if not models:
            return
        model = self._answering_model(models)
        yield AnsweredBy(model)
        if succeeded and same_model(self._model, model):
            yield Resolved(model)
        yield Spent(count(stats.get("input_tokens")), count(stats.get("output_tokens")))

    def _answering_model(self, models: Json) -> str:
        """A search or a router adds its own small model to the list."""
        written = {}
        for name in models:
            written[name] = count(table(models, name).get("output_tokens")) or 0
        writers = [name for name in models if written[name]]
        candidates = sorted(writers or models, key=lambda name: written[name], reverse=True)
        for name in candidates:
            if same_model(self._model, name):
                return name
        return candidates[0]

    def _ending(self, result: Json) -> Ending:
        if result["status"] == "success":
            if not table(result, "stats", "models") and not self.said:
                return self.fail(Kind.TOO_LARGE, "It sent nothing: the conversation would not fit the model's context.")
            return self.answer()
        error = table(result, "error")
        if "TurnLimited" in str(error.get("type")):
            return self.out_of_turns()
        # Release 0.58 repeats the results of tool calls when it resumes, and the API refuses that.
        if self._resumed and "number of function response parts" in str(error.get("message")):
            return Gone()
        if error:
            return Failed(self._classified(str(error.get("message"))), self.said)
        if re.search("token limit", self._complaint):
            return self.cut_off()
        if re.search("safety|blocked|recitation", self._complaint, re.IGNORECASE):
            return self.fail(Kind.REFUSED, self._complaint)
        return self.fail(Kind.EMPTY, self._complaint or "The model's reply was empty.")

    def _classified(self, message: str) -> Problem:
        if not re.search(r"limit: 0(?![\d.])", message):
            return classify("gemini", message, self._status)
        hint = "Name a model that it has, such as gemini:flash, or turn on billing for the key."
        return Problem(Kind.QUOTA, f"Your Gemini plan lacks the model {self._model}: its quota for it is 0.", hint)

    def on_stderr(self, line: str) -> Iterable[Event]:
        retry = re.match(r"Attempt \d+ failed(?: with status (\d{3}))?[.:] (.*Retrying.*)", line)
        if retry is None:
            return
        self._retries_shown += 1
        self._status = int(retry[1]) if retry[1] else None
        reason = re.sub(r"Retrying (with backoff|after \d+ms)\.\.\.", "", retry[2])
        delay = re.search(r"Retrying after (\d{1,12})ms", line)
        if delay:
            status = self._status or 429
            seconds = int(delay[1]) / 1000
            fault = classify("gemini", reason, status)
            if seconds > _LONGEST_BACK_OFF:
                fault = with_reset(fault, seconds)
            yield Retrying(fault, status=status, delay=seconds)
        else:
            yield Retrying(classify("gemini", reason, self._status), status=self._status)

    def journal(self, line: str) -> list[Event]:
        """Only its telemetry tells of a retry in the middle of a reply."""
        if '"event.name": "gemini_cli.network_retry_attempt"' not in line:
            return []
        self._retries_logged += 1
        if self._retries_logged <= self._retries_shown:
            return []
        self._retries_shown += 1
        return [Retrying(classify("gemini", "The connection broke or stalled in the middle of its reply."))]

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if "Error resuming session" in stderr:
            return Gone()
        if unknown := re.search(r"Unknown arguments?: ([\w-]+)", stderr):
            return self.unknown_option(f"--{unknown[1]}")
        unserved = _UNSERVED.search(stderr)
        if self._can_fall_back and (unserved or code == _EXIT_NO_LOGIN):
            return Rejected(DEAD_LOGIN, lasts=False, notice=_FALLING_BACK)
        if unserved:
            return Failed(Problem(Kind.AUTH, unserved[0][:600], _CONSUMER_LOGIN))
        if code == _EXIT_NO_LOGIN:
            tail = " ".join(stderr.split())[-400:]
            return Failed(problem_of("gemini", Kind.AUTH, tail or "It has no credentials."))
        if code == _EXIT_TURN_LIMIT:
            return self.out_of_turns()
        return None

    def confirm(self, answered: Answered, records: Records) -> Ending:
        """Its stream passes a cut reply as complete, and joins an abandoned reply to the one that replaced it."""
        telemetry = _read_telemetry(records(TELEMETRY))
        if telemetry.retried:
            chat_file = CHATS.format(id=self._session_id[:8])
            recorded = _recorded_replies(records(chat_file))
            if not recorded:
                return Failed(classify("gemini", _BROKEN), self.said)
            *earlier, last = recorded
            final = _as_streamed(last, self.replies[-1])
            self.replies = [[text] for text in (*earlier, final)]
        if telemetry.finish_reason == "length":
            return self.cut_off()
        if telemetry.finish_reason == "content_filter":
            return self.fail(Kind.REFUSED, "A safety or recitation filter cut its reply off.")
        if telemetry.ended_early:
            return Failed(classify("gemini", _BROKEN), self.said)
        return self.answer()


def _read_telemetry(lines: Iterator[str]) -> _Telemetry:
    """The file is indented JSON, read here from its end. Each reply lists one reason for each of its chunks.

    That list says "stop" for a chunk that had no reason. Only `response_text`, the chunks as JSON, tells them apart.
    """
    finish_reason = None
    retried = False
    ended_early = None
    last_in_list = ""
    previous = ""
    for line in map(str.strip, lines):
        if previous.startswith("]"):
            last_in_list = line
        if line == '"finish_reasons": [' and finish_reason is None:
            finish_reason = last_in_list.strip('"')
        if line.startswith('"event.name"') and ("retry" in line or "api_error" in line):
            retried = True
        if line.startswith('"response_text":') and ended_early is None:
            ended_early = '\\"finishReason\\":' not in line
        previous = line
    return _Telemetry(finish_reason, retried, bool(ended_early))


def _recorded_replies(lines: Iterator[str]) -> list[str]:
    """This turn's replies, oldest first. A reply is written again, under the same id, when its calls return."""
    by_id: dict[object, str] = {}
    for entry in map(maybe_json, lines):
        if entry.get("type") == "user" and "functionResponse" not in str(entry.get("content")):
            break
        if entry.get("type") == "gemini":
            by_id.setdefault(string(entry, "id"), string(entry, "content") or "")
    return list(reversed(by_id.values()))


def _as_streamed(recorded: str, pieces: list[str]) -> str:
    """The record drops HTML comments, so the same reply is looked for at the end of what was streamed."""
    for tail in islice(_tails(pieces, shortest=len(recorded)), _MOST_TRIES):
        if _NOT_RECORDED.sub("", tail).strip() == recorded:
            return tail
    return recorded


def _tails(pieces: list[str], shortest: int) -> Iterator[str]:
    """The last piece, then the last two joined, and so on, leaving out those that are too short."""
    length = 0
    for start in reversed(range(len(pieces))):
        length += len(pieces[start])
        if length >= shortest:
            yield "".join(pieces[start:])
