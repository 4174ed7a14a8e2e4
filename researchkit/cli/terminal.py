"""What only a terminal gets: rendered Markdown, and a live row for each member."""

import contextlib
from collections.abc import Mapping

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown, TableElement
from rich.rule import Rule
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from researchkit.cli import streams
from researchkit.display import literals
from researchkit.sessions.events import Busy
from researchkit.text.escaping import inert

_MAX_RENDERED = 200_000  # characters; rendering more takes longer than reading it plain
_MAX_WIDTH = 120
_NEWEST_LINES = 3


class _WrappingTable(TableElement):
    """Rich would end a word that is too long for its cell in an ellipsis."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements = Markdown.elements | {"table_open": _WrappingTable}


def _print(*parts: RenderableType) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _MAX_WIDTH)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    streams.write(streams.STDOUT, literals.restored(captured.get()))


def show(markdown: str) -> None:
    if len(markdown) <= _MAX_RENDERED:
        with contextlib.suppress(Exception):  # what a model wrote is shown even if it cannot be rendered
            rendered = _Markdown(literals.protected(inert(markdown)), code_theme="ansi_dark", hyperlinks=False)
            return _print(rendered, "")
    return streams.out(markdown + "\n")


def answer(title: str, body: str, footnotes: list[str], *, good: bool) -> None:
    colour = "green" if good else "red"
    _print(Rule(Text(inert(title), style=f"bold {colour}"), align="left", style=f"dim {colour}"))
    show(body)
    if footnotes:
        _print(*(Text(inert(line), style="yellow" if index else "dim") for index, line in enumerate(footnotes)), "")


class Rows:
    def __init__(self) -> None:
        self._spinner = Spinner("dots", style="cyan")
        self._console = Console(stderr=True)
        self._live: Live | None = None

    def draw(self, rows: Mapping[str, tuple[float, Busy]], hint: str = "") -> None:
        """Each seat's elapsed seconds, what it is doing, and under that its newest lines."""
        width = max(self._console.width - 28, 10)
        lines_each = min(_NEWEST_LINES, (self._console.height - 3) // len(rows) - 1)
        grid = Table.grid(padding=(0, 2))
        for _ in range(3):
            grid.add_column(no_wrap=True)
        for seat, (seconds, busy) in rows.items():
            clock = Text(f"{int(seconds // 60)}:{int(seconds % 60):02}", style="dim")
            style = "yellow" if busy.doing.startswith(("retrying", "silent")) else ""
            status = Text(inert(busy.doing), style=style)
            status.truncate(width, overflow="ellipsis")
            grid.add_row(self._spinner, Text(seat, style="bold"), clock, status)
            for line in self._newest_lines(busy.text, width, lines_each):
                grid.add_row("", "", "", line)
        with contextlib.suppress(OSError):  # the terminal may have hung up
            if self._live is None:
                self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
                self._live.start()
            self._live.update(Group(grid, Text(hint, style="dim")) if hint else grid, refresh=True)

    def _newest_lines(self, text: str, width: int, count: int) -> list[Text]:
        wrapped = Text(inert(text), style="dim").wrap(self._console, width)
        lines = [line for line in wrapped if line.plain.strip()]
        return lines[-count:] if count > 0 else []

    def clear(self) -> None:
        if self._live:
            with contextlib.suppress(OSError):
                self._live.stop()
            self._live = None
