"""Finding and listing sessions from their headers alone. This stays free of pydantic, so that listing is quick."""

import json
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from researchkit.config.paths import levels_in_repository, real_path, repository_root, sessions_dir
from researchkit.config.text import one_line
from researchkit.errors import ResearchKitError
from researchkit.sessions import ages, foreign, locks, search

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


def _stored_names() -> set[str]:
    try:
        return set(os.listdir(sessions_dir()))
    except FileNotFoundError:
        return set()
    except OSError as error:
        hint = "Check its permissions, or set RESEARCHKIT_SESSIONS_DIR."
        raise ResearchKitError(f"Cannot read {sessions_dir()}: {error.strerror}.", hint, kind="storage") from None


def _ids_among(names: set[str]) -> list[str]:
    return sorted(filter(_ID.fullmatch, {name.removesuffix(foreign.SUFFIX) for name in names}))


class Query(NamedTuple):
    kind: str | None = None
    folder: Path | str | None = None  # or one inside it
    search: str = ""  # words, in any order
    since: str | None = None  # an age or a date
    limit: int | None = None


EVERYTHING = Query()


def listing(query: Query = EVERYTHING) -> tuple[list[Row], list[str]]:
    """The matching sessions, newest first, and a notice for each that could not be read."""
    if query.limit is not None and query.limit < 1:
        raise ResearchKitError(f"--limit cannot be {query.limit}.", "Give 1 or more.")
    start = "" if query.since is None else ages.start_of(query.since)
    rows, notices = _all_rows()
    rows = [row for row in rows if query.kind in (None, row["kind"]) and row["updated_at"] >= start]
    if query.folder:
        folder = real_path(os.path.expanduser(query.folder))
        rows = [row for row in rows if Path(row["cwd"]).is_relative_to(folder)]
    rows.sort(key=lambda row: row["updated_at"], reverse=True)
    if words := query.search.split():
        return list(islice(_mentioning(rows, words), query.limit)), notices
    return rows[: query.limit], notices


def _all_rows() -> tuple[list[Row], list[str]]:
    root = sessions_dir()
    names = _stored_names()
    rows = []
    notices = []
    for session_id in _ids_among(names):
        try:
            is_foreign = session_id + foreign.SUFFIX in names and foreign.is_the_original(session_id)
            header = _foreign_header(session_id) if is_foreign else read_header(f"{root}/{session_id}")
            rows.append(_row(root, session_id, header))
        except ResearchKitError as error:
            notices.append(error.message)
    return rows, notices


def _foreign_header(session_id: str) -> Row:
    from researchkit.sessions import adoption  # it needs pydantic

    return adoption.converted(session_id, foreign.read(session_id)).header.model_dump()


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


def _mentioning(rows: list[Row], words: list[str]) -> Iterator[Row]:
    for row in rows:
        snippet = search.snippet(_turns(row), words)
        if snippet is not None:
            yield row | {"snippet": snippet}


def _turns(row: Row) -> Iterator[Row]:
    if foreign.is_the_original(row["session_id"]):
        return (turn._asdict() for turn in foreign.read(row["session_id"]).turns)
    folder = sessions_dir() / row["session_id"]
    return (_turn(folder, number) for number in range(1, row["turn_count"] + 1))


class Found(NamedTuple):
    session_id: str
    notices: tuple[str, ...] = ()  # which session `last` is


def resolve(reference: str, kind: str | None, here: Path) -> Found:
    """The session for an id, a unique prefix, or `last`: the newest of this kind for the folder `here`."""
    wanted = reference.strip().lower()
    if wanted == "last":
        return _last(kind, here)
    digits = wanted.removeprefix("rks_")
    if not re.fullmatch(r"[0-9a-f]{1,12}", digits):
        raise ResearchKitError(f"{reference!r} is not a session id.", "Give rks_ and hex digits, or last.")
    if _ID.fullmatch(wanted) and os.path.isdir(sessions_dir() / wanted):
        return Found(wanted)
    matches = [name for name in _ids_among(_stored_names()) if name.startswith(f"rks_{digits}")]
    if not matches:
        raise ResearchKitError(f"There is no session {reference}.", _LIST_HINT)
    if len(matches) > 1:
        raise ResearchKitError(f"{reference} is ambiguous: {', '.join(matches[:5])}.", "Give more of the id.")
    return Found(matches[0])


def _last(kind: str | None, here: Path) -> Found:
    rows, _ = listing()
    for folder in map(str, _here_and_above(here)):
        for row in rows:
            if row["cwd"] == folder and kind in (None, row["kind"]):
                newest = next(other for other in rows if other["cwd"] in (folder, str(here)))
                return Found(row["session_id"], _about_last(row, newest))
    what = "session" if kind is None else "session of this command"
    raise ResearchKitError(f"There is no {what} for {here} yet.", _LIST_HINT)


def _here_and_above(here: Path) -> list[Path]:
    """Nearest first. A session for the home folder is not that of every project in it."""
    home = real_path(Path.home())
    above = levels_in_repository(here)[1:] if repository_root(here) else here.parents
    return [here, *(folder for folder in above if not home.is_relative_to(folder))]


def _about_last(chosen: Row, newest: Row) -> tuple[str, ...]:
    which = f'Going on with {chosen["session_id"]}: "{one_line(chosen["title"], 40)}"'
    if newest is chosen:
        return (which,)
    command = "ask" if newest["kind"] == "session" else newest["kind"]
    return (which, f"A newer session of `{command}` exists here: {newest['session_id']}.")
