"""Plain aligned columns, for a terminal, a pipe or an agent."""

import os
from collections.abc import Sequence
from datetime import datetime

from researchkit.sessions.search import Summary
from researchkit.text.wording import one_line

_QUESTION_ROOM = 40  # columns


def table(rows: Sequence[Sequence[str]], width: int | None = None) -> str:
    """With `width`, the last column is cut to fit."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]) - 1)]
    room = max(width - sum(widths) - 2 * len(widths), 16) if width else 10_000
    lines = ("  ".join([*map(str.ljust, row, widths), one_line(row[-1], room)]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def local_time(stamp: str) -> str:
    try:
        return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")
    except ValueError:
        return stamp


def sessions(rows: Sequence[Summary], *, with_kind: bool, width: int | None = None) -> str:
    """A narrow terminal loses columns, least useful first, before the question is squeezed out."""
    columns = {
        "ID": [row.session_id for row in rows],
        "KIND": [row.kind for row in rows],
        "UPDATED": [local_time(row.updated_at) for row in rows],
        "TURNS": [str(row.turn_count) for row in rows],
        "STATUS": [row.status for row in rows],
        "OPEN": ["" if row.open_findings is None else str(row.open_findings) for row in rows],
        "FOLDER": [one_line(os.path.basename(row.cwd), 20) if width else row.cwd for row in rows],
        "QUESTION": [row.title for row in rows],
    }
    if not with_kind:
        del columns["KIND"]
    if not any(columns["OPEN"]):
        del columns["OPEN"]
    if width:
        _narrow(columns, rows, width)
    heading, *lines = table([list(columns), *zip(*columns.values(), strict=True)], width).split("\n")
    for position, row in enumerate(rows):
        if row.snippet:
            lines[position] += "\n    " + one_line(row.snippet, (width or 1000) - 4)
    return "\n".join([heading, *lines])


def _narrow(columns: dict[str, list[str]], rows: Sequence[Summary], width: int) -> None:
    def is_tight() -> bool:
        taken = sum(max(map(len, [name, *cells])) + 2 for name, cells in columns.items() if name != "QUESTION")
        return width - taken < _QUESTION_ROOM

    for spare in ("FOLDER", "TURNS"):
        if is_tight():
            del columns[spare]
    if is_tight():
        del columns["STATUS"]
        columns["QUESTION"] = [_with_status(row) for row in rows]
    if is_tight():
        today = datetime.now().strftime("%Y-%m-%d ")
        columns["UPDATED"] = [time.removeprefix(today).split(" ")[0] for time in columns["UPDATED"]]


def _with_status(row: Summary) -> str:
    return row.title if row.status == "done" else f"[{row.status}] {row.title}"
