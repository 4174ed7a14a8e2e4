"""Removing sessions, and with them the vendor state in their folders."""

import shutil
import time
from collections.abc import Sequence

from researchkit.config.paths import sessions_dir
from researchkit.errors import ResearchKitError
from researchkit.sessions import ages, locks, search, upgrade
from researchkit.sessions.search import Summary

_ABANDONED = 3600  # seconds


def require_removable(ids: Sequence[str]) -> None:
    for session_id in ids:
        if upgrade.is_foreign(session_id):
            message = f"{session_id} belongs to Paldom/researchkit, whose files are never changed."
            raise ResearchKitError(message, f"Delete {upgrade.foreign_file(session_id)} yourself.")
        if locks.live_turns(sessions_dir() / session_id):
            raise ResearchKitError(f"{session_id} is running.", f"End it: researchkit sessions cancel {session_id}")


def drop_copies_of_originals(ids: Sequence[str]) -> None:
    """Ours of a session of Paldom/researchkit that was never followed up, which holds nothing more than that."""
    for session_id in filter(upgrade.is_foreign, ids):
        shutil.rmtree(sessions_dir() / session_id, ignore_errors=True)


def remove(session_id: str) -> None:
    """It reads no header, so a damaged session can be removed."""
    folder = sessions_dir() / session_id
    doomed = sessions_dir() / f".removed-{session_id}"
    with locks.holding(folder / "lock"):
        require_removable([session_id])
        folder.rename(doomed)
    shutil.rmtree(doomed)


def older_than(age: str, folder: str | None = None) -> list[Summary]:
    limit = ages.ago(age)
    found, _ = search.listing(search.Query(folder=folder))
    old = [each for each in found if each.updated_at < limit]
    return [each for each in old if not upgrade.is_foreign(each.session_id) and not each.session.live_turns()]


def sweep() -> None:
    """What a crash left half made or half removed."""
    for folder in (*sessions_dir().glob(".new-rks_*"), *sessions_dir().glob(".removed-rks_*")):
        if folder.stat().st_mtime < time.time() - _ABANDONED:
            shutil.rmtree(folder, ignore_errors=True)
