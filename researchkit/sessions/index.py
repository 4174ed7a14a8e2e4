"""Finding and listing sessions from their headers alone. This stays free of pydantic, so that listing is quick."""

import json
import os
import re
from pathlib import Path
from typing import Any

from researchkit.config.paths import sessions_dir
from researchkit.errors import ResearchKitError
from researchkit.sessions import locks

FORMAT = 1
HEADER = "session.json"
Row = dict[str, Any]
_ID = re.compile(r"rks_[0-9a-f]{12}")
_FIELDS = {
    "kind": str,
    "cwd": str,
    "title": str,
    "created_at": str,
    "updated_at": str,
    "turn_count": int,
    "status": str,
}
_LIST_HINT = "`researchkit sessions list` shows the stored ones."


def turn_file(folder: Path, number: int) -> Path:
    return folder / "turns" / f"{number:04}.json"


def live_file(folder: Path, number: int, ending: str) -> Path:
    return folder / "live" / f"{number}.{ending}"


def live_turns(folder: Path) -> list[int]:
    """The turns, running or queued, whose owner is alive."""
    held = (path for path in (folder / "live").glob("*.lock") if path.stem.isdigit() and locks.is_held(path))
    return sorted(int(path.stem) for path in held)


def damaged(path: Path | str, reason: object) -> ResearchKitError:
    hint = "It was left as it is. Restore it from a backup, or remove the session with `researchkit sessions rm`."
    return ResearchKitError(f"{path} is damaged: {reason}.", hint, kind="damaged")


def read_header(folder: Path | str) -> Row:
    path = f"{folder}/{HEADER}"
    try:
        with open(path, "rb") as file:
            header = json.load(file)
    except (OSError, ValueError) as error:
        raise damaged(path, error.strerror if isinstance(error, OSError) else "it is not JSON") from None
    if not isinstance(header, dict) or not isinstance(header.get("format"), int):
        raise damaged(path, "it has no format version")
    if header["format"] > FORMAT:
        message = f"{os.path.basename(folder)} is in format {header['format']}, newer than this researchkit reads."
        raise ResearchKitError(message, "Upgrade researchkit to open it.", kind="newer_format")
    if wrong := [name for name, kind in _FIELDS.items() if not isinstance(header.get(name), kind)]:
        raise damaged(path, f"it has no valid {wrong[0]}")
    return header


def ids() -> list[str]:
    try:
        return [name for name in os.listdir(sessions_dir()) if _ID.fullmatch(name)]
    except FileNotFoundError:
        return []
    except OSError as error:
        hint = "Check its permissions, or set RESEARCHKIT_SESSIONS_DIR."
        raise ResearchKitError(f"Cannot read {sessions_dir()}: {error.strerror}.", hint, kind="storage") from None


def listing(kind: str | None = None, folder: Path | None = None, search: str = "") -> tuple[list[Row], list[str]]:
    """The matching sessions, newest first, and a notice for each that could not be read."""
    root = sessions_dir()
    rows = []
    notices = []
    for session_id in ids():
        try:
            header = read_header(f"{root}/{session_id}")
        except ResearchKitError as error:
            notices.append(error.message)
            continue
        if kind is not None and header["kind"] != kind:
            continue
        if folder and not Path(header["cwd"]).is_relative_to(folder):
            continue
        if search and not _mentions(root / session_id, header["turn_count"], search.casefold()):
            continue
        rows.append(_row(root, session_id, header))
    rows.sort(key=lambda row: row["updated_at"], reverse=True)
    return rows, notices


def _row(root: Path, session_id: str, header: Row) -> Row:
    row = {"session_id": session_id, **{name: header[name] for name in _FIELDS}}
    row["topic"] = header.get("topic")
    row["seats"] = _active_seats(header)
    if row["status"] == "running" and not live_turns(root / session_id):
        stored = _turn(root / session_id, header["turn_count"]).get("status", "running")
        row["status"] = "worker_lost" if stored == "running" else stored
    return row


def _active_seats(header: Row) -> list[str | None]:
    seats = header.get("seats")
    if not isinstance(seats, list):
        return []
    return [seat.get("seat") for seat in seats if isinstance(seat, dict) and not seat.get("retired")]


def _turn(folder: Path, number: int) -> Row:
    try:
        return dict(json.loads(turn_file(folder, number).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _mentions(folder: Path, turns: int, wanted: str) -> bool:
    for turn in (_turn(folder, number) for number in range(1, turns + 1)):
        answers = [answer.get("text") for answer in turn.get("answers") or [] if isinstance(answer, dict)]
        if any(wanted in str(text).casefold() for text in (turn.get("question", ""), *answers)):
            return True
    return False


def resolve(reference: str, kind: str | None, here: Path) -> str:
    """The full id for an id, a unique prefix, or `last`: the newest of this kind for the folder `here`."""
    wanted = reference.strip().lower()
    if wanted == "last":
        newest = next((row for row in listing(kind)[0] if row["cwd"] == str(here)), None)
        if newest is None:
            what = "session" if kind is None else "session of this command"
            raise ResearchKitError(f"There is no {what} for {here} yet.", _LIST_HINT)
        return str(newest["session_id"])
    digits = wanted.removeprefix("rks_")
    if not re.fullmatch(r"[0-9a-f]{1,12}", digits):
        raise ResearchKitError(f"{reference!r} is not a session id.", "Give rks_ and hex digits, or last.")
    if _ID.fullmatch(wanted) and os.path.isdir(sessions_dir() / wanted):
        return wanted
    matches = sorted(name for name in ids() if name.startswith(f"rks_{digits}"))
    if not matches:
        raise ResearchKitError(f"There is no session {reference}.", _LIST_HINT)
    if len(matches) > 1:
        raise ResearchKitError(f"{reference} is ambiguous: {', '.join(matches[:5])}.", "Give more of the id.")
    return matches[0]
