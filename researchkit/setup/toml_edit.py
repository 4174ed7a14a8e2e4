"""Adding, changing and removing one table of a TOML document, leaving every other byte as it is.

The text must already have parsed. tomlkit moves keys and comments when a table is added beside dotted keys.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from researchkit.config.documents import parse_toml
from researchkit.harnesses.settings import toml_value
from researchkit.setup import blocks

_TOKEN = re.compile(
    r'"""(?:\\.|[^"\\]|"(?!""))*+"{3,5}'  # a multi-line string
    r"|'''.*?'{3,5}"  # a multi-line literal string
    r'|"(?:\\.|[^"\\])*+"'  # a string
    r"|'[^']*+'"  # a literal string
    r"|#[^\r\n]*"  # a comment
    r"""|[^\s"'#\[\]{}]+|[\[\]{}\n]""",  # any other word, a bracket, or a line break
    re.DOTALL,
)


class _Statement(NamedTuple):
    """A table's header, or a key with its value. A comment that follows it is not part of it."""

    start: int
    end: int
    path: tuple[str, ...]  # of the table, or of the key, from the document's root


def comments(text: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(text) if token[0].startswith("#")]


def add_table(text: str, path: Sequence[str], table: Mapping[str, Any]) -> str:
    header = f"[{'.'.join(path)}]"
    assignments = [_assignment(key, value) for key, value in table.items()]
    return blocks.append(text, "\n".join([header, *assignments]))


def set_key(text: str, path: Sequence[str], value: Any) -> str:
    """`path` is a key of a table that has its own header."""
    assignment = _assignment(path[-1], value)
    statements = list(_statements(text))
    for statement in statements:
        if statement.path == tuple(path):
            return text[: statement.start] + assignment + text[statement.end :]
    for statement in statements:
        if statement.path == tuple(path[:-1]):
            return text[: statement.end] + blocks.line_end(text) + assignment + text[statement.end :]
    raise ValueError(f"{'.'.join(path[:-1])} is not a table with a header of its own")


def remove_table(text: str, path: Sequence[str]) -> str:
    """Comments in and beside the table stay."""
    for start, end in reversed(_spans_of_table(text, tuple(path))):
        text = blocks.remove(text, start, end)
    return text


def _spans_of_table(text: str, path: tuple[str, ...]) -> list[tuple[int, int]]:
    """The start and end of each run of its statements that follow each other line by line."""
    spans: list[tuple[int, int]] = []
    for statement in _statements(text):
        is_in_table = statement.path[: len(path)] == path
        if not is_in_table:
            continue
        if spans:
            last_start, last_end = spans[-1]
            if text[last_end : statement.start] in ("\n", "\r\n"):
                spans[-1] = (last_start, statement.end)
                continue
        spans.append((statement.start, statement.end))
    return spans


def _assignment(key: str, value: Any) -> str:
    if isinstance(value, list):
        return f"{key} = [{', '.join(map(toml_value, value))}]"
    return f"{key} = {toml_value(value)}"


def _statements(text: str) -> Iterator[_Statement]:
    table: tuple[str, ...] = ()
    for start, end in _extents(text):
        statement = text[start:end]
        path = _only_path(parse_toml(statement))
        if statement.startswith("["):
            table = path
            yield _Statement(start, end, path=table)
        else:
            yield _Statement(start, end, path=table + path)


def _extents(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each statement. One goes on past a line break while a bracket is open."""
    start = None
    end = 0
    depth = 0
    for token in _TOKEN.finditer(f"{text}\n"):
        symbol = token[0]
        if symbol.startswith("#"):
            continue
        if symbol == "\n":
            if depth == 0 and start is not None:
                yield start, end
                start = None
            continue
        if symbol in ("[", "{"):
            depth += 1
        elif symbol in ("]", "}"):
            depth -= 1
        if start is None:
            start = token.start()
        end = token.end()


def _only_path(parsed: Any) -> tuple[str, ...]:
    """The keys down to where a document of one statement branches or ends."""
    path = []
    while isinstance(parsed, dict) and len(parsed) == 1:
        (key,) = parsed
        path.append(key)
        parsed = parsed[key]
    return tuple(path)
