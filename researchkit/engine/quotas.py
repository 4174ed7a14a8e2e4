"""Remembering that a harness's quota was exhausted, in its vendor's own words, for `doctor` to show."""

import contextlib
from pathlib import Path

from pydantic import BaseModel

from researchkit.config import private
from researchkit.config.paths import cache_dir
from researchkit.errors import Kind
from researchkit.sessions.model import Answer, now


class QuotaError(BaseModel):
    at: str
    message: str


def _file_of(harness: str) -> Path:
    return cache_dir() / "quotas" / f"{harness}.json"


def note(answer: Answer) -> None:
    """An answer shows that the quota is back."""
    if answer.harness is None:
        return
    path = _file_of(answer.harness)
    with contextlib.suppress(OSError):
        if answer.status == "answered":
            path.unlink()
        elif answer.error and answer.error.kind == Kind.QUOTA:
            private.make_dir(path.parent)
            private.write(path, QuotaError(at=now(), message=answer.error.message).model_dump_json(), durable=False)


def last_error(harness: str) -> QuotaError | None:
    try:
        return QuotaError.model_validate_json(_file_of(harness).read_bytes())
    except (OSError, ValueError):
        return None
