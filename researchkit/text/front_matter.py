"""A Markdown file's YAML front matter, read within limits, since the file may come with a cloned repository."""

import re
from typing import Any, NamedTuple

import yaml

MAX_SIZE = 32 * 1024  # characters
MAX_DEPTH = 20
MAX_VALUES = 5000  # with every alias written out
_OPENING = re.compile(r"\s*+---[ \t]*\n")
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE)
# Claude Code accepts a colon in an unquoted description, and writes its own subagent files so.
_PLAIN_DESCRIPTION = re.compile(r"^description:[ \t]++(?=.*:\s)([^\s|>'\"&*].*)$", re.MULTILINE)
# Every scalar stays a string, so that `no` and `1.10` mean what they say.
_Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


class Malformed(Exception):
    def __init__(self, line: int, message: str, fix: str) -> None:
        super().__init__(message)
        self.line = line
        self.message = message
        self.fix = fix


class WithFrontMatter(NamedTuple):
    values: dict[str, Any]
    lines: dict[str, int]  # where each key is
    body: str
    body_line: int


class _Header(NamedTuple):
    values: dict[str, Any]
    lines: dict[str, int]


class _OpenCollection(NamedTuple):
    anchor: str | None
    total_before: int


def parse(content: str) -> WithFrontMatter:
    opening = _OPENING.match(content)
    if opening is None:
        return WithFrontMatter(values={}, lines={}, body=content.strip(), body_line=1)
    fence_line = opening[0].count("\n")
    closing = _CLOSING.search(content, opening.end())
    if closing is None:
        raise Malformed(fence_line, "the front matter never ends.", "Close it with a line of ---.")
    header = content[opening.end() : closing.start()]
    if len(header) > MAX_SIZE:
        raise Malformed(fence_line, f"the front matter is over {MAX_SIZE:,} characters.", "Move text to the body.")
    try:
        values, lines = _read(header, first_line=fence_line + 1)
    except Malformed:
        with_quoted_description = _PLAIN_DESCRIPTION.sub(_quoted, header)
        values, lines = _read(with_quoted_description, first_line=fence_line + 1)
    body = content[closing.end() :].strip()
    closing_line = fence_line + header.count("\n") + 1
    return WithFrontMatter(values, lines, body, body_line=closing_line + 1)


def _quoted(found: re.Match[str]) -> str:
    text = found[1].rstrip().replace("'", "''")
    return f"description: '{text}'"


def _read(header: str, first_line: int) -> _Header:
    try:
        _check_size(header, first_line)
        root = yaml.compose(header, _Loader)
        values = yaml.load(header, _Loader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        problem = str(getattr(error, "problem", error)).partition("\n")[0]
        mark = getattr(error, "problem_mark", None)
        message = f"the front matter is not valid YAML: {problem}."
        fix = "Indent with spaces, and quote a value that holds a colon or start it with |."
        line = first_line + mark.line if mark else first_line
        raise Malformed(line, message, fix) from None
    if root is None:
        return _Header(values={}, lines={})
    if not isinstance(values, dict):
        raise Malformed(first_line, "the front matter is not a list of keys.", "Write one `key: value` a line.")
    lines: dict[str, int] = {}
    for key, _ in root.value:
        line = first_line + key.start_mark.line
        if key.value in lines:
            raise Malformed(line, f"{key.value} is set twice.", "Keep one.")
        lines[key.value] = line
    not_blank = {key: value for key, value in values.items() if value not in ("", "~", "null")}
    return _Header(values=not_blank, lines=lines)


def _check_size(header: str, first_line: int) -> None:
    """Ten lines of aliases can stand for a billion values. They are counted here without being built."""
    total = 0
    sizes: dict[str | None, int] = {}  # by anchor
    unclosed: list[_OpenCollection] = []
    for event in yaml.parse(header, _Loader):
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            total += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append(_OpenCollection(event.anchor, total_before=total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = unclosed.pop()
            sizes[collection.anchor] = total - collection.total_before
        if total > MAX_VALUES or len(unclosed) > MAX_DEPTH:
            message = f"the front matter is not valid YAML for us: over {MAX_VALUES:,} values or {MAX_DEPTH} levels."
            line = first_line + event.start_mark.line if event.start_mark else first_line
            raise Malformed(line, message, "Write plain keys and lists, without aliases.")
