"""Removing sessions, and with them the vendor state in their folders."""

import shutil
import time
from collections.abc import Sequence

from researchkit.config.paths import sessions_dir
from researchkit.errors import ResearchKitError
from researchkit.sessions import ages, foreign, index, locks

_ABANDONED = 3600  # seconds


def remove(ids: Sequence[str]) -> None:
    """It reads no header, so a damaged session can be removed."""
    if original := next(filter(foreign.is_the_original, ids), None):
        shutil.rmtree(sessions_dir() / original, ignore_errors=True)  # our copy, which holds nothing more
        message = f"{original} belongs to Paldom/researchkit, whose files are never changed."
        raise ResearchKitError(message, f"Delete {foreign.file_of(original)} yourself.")
    for session_id in ids:
        folder, doomed = sessions_dir() / session_id, sessions_dir() / f".removed-{session_id}"
        with locks.holding(folder / "lock"):
            if index.live_turns(folder):
                raise ResearchKitError(f"{session_id} is running.", f"End it: researchkit sessions cancel {session_id}")
            folder.rename(doomed)
        shutil.rmtree(doomed)


def older_than(age: str, folder: str | None = None) -> list[index.Row]:
    limit = ages.ago(age)
    old = [row for row in index.listing(index.Query(folder=folder))[0] if row["updated_at"] < limit]
    ours = [row for row in old if not foreign.is_the_original(row["session_id"])]
    return [row for row in ours if not index.live_turns(sessions_dir() / row["session_id"])]


def sweep() -> None:
    """What a crash left half made or half removed."""
    for folder in (*sessions_dir().glob(".new-rks_*"), *sessions_dir().glob(".removed-rks_*")):
        if folder.stat().st_mtime < time.time() - _ABANDONED:
            shutil.rmtree(folder, ignore_errors=True)
