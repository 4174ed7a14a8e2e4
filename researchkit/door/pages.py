"""Every reply is bounded, and says how to go on."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

MAX_REPLY = 36_000  # bytes; codex and gemini cut the middle out of a tool result over about 40,000


class Page(NamedTuple):
    rows: list[str]
    next_offset: int | None

    def of_a_range(self, length: int) -> "Page":
        """Whoever asked for just these lines, and got them all, is not told to ask for more."""
        return self if len(self.rows) < length else Page(self.rows, next_offset=None)

    def text(self, when_empty: str) -> str:
        lines = list(self.rows)
        if self.next_offset is not None:
            lines.append(f"[There is more: call again with offset={self.next_offset}.]")
        return "\n".join(lines) or when_empty


def page(rows: Iterable[str], offset: int, limit: int) -> Page:
    """`rows` begin at `offset`."""
    kept: list[str] = []
    size = 0
    for row in rows:
        size += len(row.encode(errors="replace")) + 1
        if kept and (len(kept) >= limit or size > MAX_REPLY):
            return Page(kept, next_offset=offset + len(kept))
        kept.append(row)
    return Page(kept, next_offset=None)


def page_from(rows: Iterable[str], offset: int, limit: int) -> Page:
    """`rows` begin at 0."""
    return page(islice(rows, offset, None), offset, limit)


def clipped(line: str, start: int, width: int) -> str:
    end = start + width
    before = "…" if start else ""
    after = f"… [the line goes on; read it with column={end + 1}]" if len(line) > end else ""
    return before + line[start:end] + after
