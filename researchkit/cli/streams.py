"""Writing to stdout and stderr: never a control character, and never an exception when the reader has gone."""

import errno
import os
import select
from textwrap import fill

from researchkit.text.escaping import as_json, inert, without_commands

STDOUT, STDERR = 1, 2


def write(descriptor: int, text: str) -> None:
    rest = memoryview(text.encode(errors="replace"))
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:  # Node hands its children non-blocking pipes
            select.select([], [descriptor], [])
        except OSError as error:
            if descriptor == STDOUT and error.errno not in (errno.EPIPE, errno.EIO, errno.EBADF):
                err(f"Cannot write the output: {error.strerror}. `researchkit sessions show last` prints it again.")
            return


def out(text: str = "") -> None:
    is_in_ci = any(os.environ.get(name) for name in ("GITHUB_ACTIONS", "TF_BUILD"))
    text = inert(text)
    write(STDOUT, (without_commands(text) if is_in_ci else text) + "\n")


def err(text: str) -> None:
    if is_terminal(STDERR) and (width := os.get_terminal_size(STDERR).columns):
        text = "\n".join(fill(line, width, break_long_words=False, break_on_hyphens=False) for line in text.split("\n"))
    write(STDERR, without_commands(inert(text)) + "\n")


def notify(text: str) -> None:
    """A desktop notification where the terminal has them (OSC 9), and its bell."""
    if is_terminal(STDERR):
        write(STDERR, f"\x1b]9;{inert(text)}\x1b\\\a")


def out_json(value: object) -> None:
    write(STDOUT, as_json(value, indent=2) + "\n")


def out_line(value: object) -> None:
    """JSON on one line."""
    write(STDOUT, as_json(value) + "\n")


def is_terminal(descriptor: int) -> bool:
    return os.isatty(descriptor) and os.environ.get("TERM") != "dumb"


def show(markdown: str) -> None:
    """Rendered in a terminal, and as it is in a pipe."""
    if not is_terminal(STDOUT):
        return out(markdown + "\n")
    from researchkit.cli import terminal

    return terminal.show(markdown)


def terminal_width() -> int | None:
    return os.get_terminal_size(STDOUT).columns if is_terminal(STDOUT) else None
