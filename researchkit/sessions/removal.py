"""Removing sessions, and with them the vendor state in their folders."""

import re
import shutil
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from researchkit.config.paths import sessions_dir
from researchkit.errors import ResearchKitError
from researchkit.sessions import index, locks

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def remove(ids: Sequence[str]) -> None:
    """It reads no header, so a damaged session can be removed."""
    for session_id in ids:
        folder, doomed = sessions_dir() / session_id, sessions_dir() / f".removed-{session_id}"
        with locks.holding(folder / "lock"):
            if index.live_turns(folder):
                raise ResearchKitError(f"{session_id} is running.", f"End it: researchkit sessions cancel {session_id}")
            folder.rename(doomed)
        shutil.rmtree(doomed)


def older_than(age: str) -> list[index.Row]:
    """A bare `m` is refused: somebody who meant months would lose nearly everything."""
    parsed = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([shdw]|minutes?|min|days?|hours?|weeks?)?", age.strip().lower())
    if parsed is None:
        raise ResearchKitError(f"{age!r} is not an age.", "Give hours, days or weeks, such as 12h, 30d or 8w.")
    limit = datetime.now(UTC) - timedelta(seconds=float(parsed[1]) * _UNITS[(parsed[2] or "d")[0]])
    old = [row for row in index.listing()[0] if row["updated_at"] < limit.strftime("%Y-%m-%dT%H:%M:%S.%fZ")]
    return [row for row in old if not index.live_turns(sessions_dir() / row["session_id"])]


def sweep() -> None:
    """What a crash left half made or half removed."""
    for folder in (*sessions_dir().glob(".new-rks_*"), *sessions_dir().glob(".removed-rks_*")):
        if folder.stat().st_mtime < time.time() - _UNITS["h"]:
            shutil.rmtree(folder, ignore_errors=True)
