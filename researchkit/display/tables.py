"""Plain aligned columns. They need no rich, which would double the time that `--list` takes."""

import os
from collections.abc import Sequence
from datetime import datetime

from researchkit.config.text import one_line
from researchkit.display import streams
from researchkit.sessions.index import Row


def table(rows: Sequence[Sequence[str]], width: int | None = None) -> str:
    """With `width`, the last column is cut to fit."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]) - 1)]
    room = max(width - sum(widths) - 2 * len(widths), 16) if width else 10_000
    lines = ("  ".join([*map(str.ljust, row, widths), one_line(row[-1], room)]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)


def terminal_width() -> int | None:
    return os.get_terminal_size(streams.STDOUT).columns if streams.is_terminal(streams.STDOUT) else None


def local_time(stamp: str) -> str:
    try:
        return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")
    except ValueError:
        return stamp


def sessions(rows: Sequence[Row], *, with_kind: bool, width: int | None = None) -> str:
    """A narrow terminal loses columns, least useful first, before the question is squeezed out."""
    columns = {
        "ID": [row["session_id"] for row in rows],
        "KIND": [row["kind"] for row in rows],
        "UPDATED": [local_time(row["updated_at"]) for row in rows],
        "TURNS": [str(row["turn_count"]) for row in rows],
        "STATUS": [row["status"] for row in rows],
        "FOLDER": [one_line(os.path.basename(row["cwd"]), 20) if width else row["cwd"] for row in rows],
        "QUESTION": [row["title"] for row in rows],
    }
    if not with_kind:
        del columns["KIND"]
    for spare in ("FOLDER", "TURNS"):
        if width and sum(max(map(len, [name, *cells])) + 2 for name, cells in list(columns.items())[:-1]) > width - 24:
            del columns[spare]
    return table([list(columns), *zip(*columns.values(), strict=True)], width)
