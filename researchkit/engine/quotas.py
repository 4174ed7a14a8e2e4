"""Remembering until when a harness's quota is exhausted, where its error said so, for `doctor` to show."""

import contextlib
from datetime import UTC, datetime
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import cache_dir
from researchkit.sessions.model import Answer


def _record(harness: str) -> Path:
    return cache_dir() / "quotas" / harness


def note(answer: Answer) -> None:
    """An answer shows that the quota is back."""
    if answer.harness is None:
        return
    with contextlib.suppress(OSError):
        if answer.status == "answered":
            _record(answer.harness).unlink()
        elif answer.error and answer.error.kind == "quota":
            from researchkit.engine.reset_times import reset_time

            until = reset_time(answer.error.message, datetime.now().astimezone())
            if until:
                private.make_dir(_record(answer.harness).parent)
                private.write(_record(answer.harness), until.isoformat(timespec="seconds"), durable=False)


def exhausted_until(harness: str) -> str | None:
    """In ISO 8601, if that is still to come."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        until = _record(harness).read_text()
        if datetime.fromisoformat(until) > datetime.now(UTC):
            return until
    return None
