"""Reading the sessions of Paldom/researchkit, which shares our command and folder. Its files are never changed."""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from researchkit.config.paths import sessions_dir
from researchkit.errors import ResearchKitError
from researchkit.sessions import ages

SUFFIX = ".json"
COPY_MARK = "imported"  # in our copy: the `updated_at` of the file that it was made from


class ForeignTurn(NamedTuple):
    at: str
    question: str
    answered: list[str]
    failed: dict[str, str]


class ForeignSession(NamedTuple):
    cwd: str
    created_at: str
    updated_at: str
    members: dict[str, str]  # each spec's vendor session, or ""
    turns: list[ForeignTurn]


def file_of(session_id: str) -> Path:
    return sessions_dir() / f"{session_id}{SUFFIX}"


def is_the_original(session_id: str) -> bool:
    """Whether that file stands for the session. It does until our copy of it has been changed."""
    if not os.path.isfile(file_of(session_id)):
        return False
    copy = sessions_dir() / session_id
    try:
        updated_at = json.loads((copy / "session.json").read_bytes())["updated_at"]
        return bool(updated_at == (copy / COPY_MARK).read_text())
    except (OSError, ValueError, LookupError, TypeError):
        return not copy.exists()


def read(session_id: str) -> ForeignSession:
    path = file_of(session_id)
    try:
        stored = json.loads(path.read_bytes())
        return ForeignSession(
            cwd=os.fspath(stored["cwd"]),
            created_at=_stamp(stored["created_at"]),
            updated_at=_stamp(stored["updated_at"]),
            members={spec: str(vendor_id or "") for spec, vendor_id in stored["members"].items()},
            turns=[_turn(turn) for turn in stored["turns"]],
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError):
        message = f"{path} cannot be read as a session of Paldom/researchkit."
        raise ResearchKitError(message, "It was left as it is. Mend it, or delete it.", kind="damaged") from None


def _turn(stored: dict[str, Any]) -> ForeignTurn:
    return ForeignTurn(
        at=_stamp(stored["at"]),
        question=str(stored["question"]),
        answered=[str(spec) for spec in stored.get("answered") or []],
        failed={spec: str(message) for spec, message in (stored.get("failed") or {}).items()},
    )


def _stamp(value: str | float) -> str:
    moment = datetime.fromisoformat(value) if isinstance(value, str) else datetime.fromtimestamp(value)
    return ages.stamp(moment)
