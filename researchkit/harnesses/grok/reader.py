"""What grok prints, and what its own files add to that."""

import re
from collections.abc import Collection, Iterable

from researchkit.harnesses.events import Answered, Ending, Event, Gone, Json, Retrying
from researchkit.harnesses.failures import classify
from researchkit.harnesses.messages import MessagesReader
from researchkit.harnesses.reader import Records
from researchkit.harnesses.settings import maybe_json, string, table


class GrokReader(MessagesReader):
    has_records = True

    def __init__(self, tools: Collection[str], session_id: str, *, has_door: bool) -> None:
        super().__init__("grok", tools, has_door=has_door)
        self._session_id = session_id

    def confirm(self, answered: Answered, records: Records) -> Ending:
        """After a broken connection its stream joins the abandoned text to the new reply. Its history does not."""
        history = records(f"sessions/*/{self._session_id}/chat_history.jsonl")
        recorded = _recorded_replies(history)
        if not recorded:
            return answered
        final = recorded[-1].strip()
        if not final or not answered.text.rstrip().endswith(final):
            return answered
        self.replies = [[text] for text in recorded]
        return self.answer()

    def journal(self, line: str) -> list[Event]:
        """Only here does it tell of a retry after a lost connection or a silent stream."""
        update = table(maybe_json(line), "params", "update")
        if update.get("sessionUpdate") != "retry_state" or update.get("type") != "retrying":
            return []
        reason = str(update.get("reason"))
        found = re.search(r"status (\d{3})", reason)
        status = int(found[1]) if found else None
        return [Retrying(classify("grok", reason, status), status=status)]

    def ending(self, result: Json) -> Ending:
        reasons = [_unwrapped(error) for error in result.get("errors") or []]
        return super().ending(result | {"errors": reasons})

    def on_stderr(self, line: str) -> Iterable[Event]:
        error = re.search(r"API error status=(\d{3})", line)
        if not error or not re.fullmatch(r"429|5..", error[1]):
            return
        status = int(error[1])
        message = re.search(r"error_message=(.*?)(?: \w+=|$)", line)
        reason = message[1] if message else line
        yield Retrying(classify("grok", reason, status), status=status)

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if unknown := re.search(r"unexpected argument '([\w-]+)", stderr):
            return self.unknown_option(unknown[1])
        if "not found locally" in stderr:
            return Gone()
        return None


def _recorded_replies(lines: Iterable[str]) -> list[str]:
    """This turn's replies, oldest first, from lines that come newest first."""
    replies: list[str] = []
    for line in lines:
        entry = maybe_json(line)
        if entry.get("type") == "user" and not entry.get("synthetic_reason"):
            break
        if entry.get("type") == "assistant":
            replies.insert(0, string(entry, "content") or "")
    return replies


def _unwrapped(error: object) -> object:
    """It wraps the reason as `Internal error: "…"`, or in a JSON object."""
    reason = str(error).removeprefix("Internal error: ").strip('"')
    return maybe_json(reason).get("message", reason)
