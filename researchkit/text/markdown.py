"""Fitting a model's Markdown into a page of ours. It keeps its own structure, and cannot break that of the page."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from researchkit.text.escaping import inert
from researchkit.text.wording import cut, one_line, paragraphs

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# For a pattern that must pass over code in Markdown: put it first among the alternatives.
CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`)"


LINE_BREAK = "  \n"
LONGEST_TEXT = 20_000  # characters of one text in a report; its JSON has all of it
_DEEPEST_HEADING = 6
_SIMPLE_SPAN = re.compile(r"(?<![`\\])(`[^`]+`)(?!`)")
_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|(?<=\])[(:]|`")
_BACKSLASHES_BEFORE_MARKUP = re.compile(r"\\+(?=[<`]|\Z)")
_LIST_MARKER = re.compile(r"(?:[-*+]|\d{1,9}[.)]) +")
_LOADS_OR_RUNS = r"<(?=[A-Za-z/!?])|(?<=!)\["
_LINKS = r"(?<=\])[(:]"
# Text without these has no heading, or no block of code, and need not be parsed to learn that.
_SIGN_OF_A_HEADING = re.compile(r"#|[=-][ \t\r]*$", re.MULTILINE)
_SIGN_OF_CODE = re.compile(r"```|~~~|\t|[ \r]{4}")


def _parser(*, html: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to load, and not needed until a member has answered

    return MarkdownIt("commonmark", {"html": html}).enable("table")


def blocks(markdown: str) -> "list[Token]":
    parser = _parser(html=False).disable("inline")
    return parser.parse(markdown.replace("\r", " "))  # or it would count more lines than we do


def _outermost(markdown: str) -> "list[Token]":
    return [token for token in blocks(markdown) if token.level == 0 and token.map]


def code_lines(markdown: str) -> set[int]:
    lines: set[int] = set()
    if not _SIGN_OF_CODE.search(markdown):
        return lines
    for token in blocks(markdown):
        if token.type in ("fence", "code_block") and token.map:
            lines.update(range(*token.map))
    return lines


def in_prose(markdown: str, edit: Callable[[str], str]) -> str:
    """Each line that is not in a block of code, edited."""
    code = code_lines(markdown)
    lines = [line if number in code else edit(line) for number, line in enumerate(markdown.split("\n"))]
    return "\n".join(lines)


def closed(markdown: str) -> str:
    """With no block of code left open, which would take in the rest of the page."""
    if "```" not in markdown and "~~~" not in markdown:
        return markdown
    last = blocks(f"{markdown}\n\nend")[-1]
    return f"{markdown}\n{last.markup}" if last.type == "fence" else markdown


def fitted(markdown: str, *, below: int = 3) -> str:
    """Closed, and with its headings moved down so that the highest is under one of that level."""
    if not _SIGN_OF_A_HEADING.search(markdown):
        return closed(markdown)
    headings = [token for token in blocks(markdown) if token.type == "heading_open"]
    shift = below + 1 - min((int(token.tag[1]) for token in headings), default=_DEEPEST_HEADING)
    if shift <= 0:
        return closed(markdown)

    def lowered(level: int, words: str) -> str:
        return f"{'#' * min(level + shift, _DEEPEST_HEADING)} {words}"

    return closed(_with_headings(markdown, lowered))


def without_headings(markdown: str) -> str:
    """For a page on which a heading would pass for one of ours. Each becomes a bold line."""
    return _with_headings(markdown, lambda level, words: f"**{words}**\n" if words else "")


def _with_headings(markdown: str, rewrite: Callable[[int, str], str]) -> str:
    """`rewrite` gets a heading's level and its words."""
    lines = markdown.split("\n")
    tokens = blocks(markdown)
    for position, token in enumerate(tokens):
        if token.type != "heading_open" or token.map is None:
            continue
        first, end = token.map
        words = tokens[position + 1].content
        is_underlined = end - first > 1
        start = words.partition("\n")[0].strip() if is_underlined else "#"
        indent = lines[first].partition(start)[0]  # with the marks of a list or a quotation that it is in
        heading = indent + rewrite(int(token.tag[1]), words.replace("\n", " "))
        lines[first:end] = [heading, *[""] * (end - first - 1)]
    return "\n".join(lines)


def joined(first: str, separator: str, second: str) -> str:
    """With `separator` where one paragraph meets another. A list, a table or code has to stand apart."""
    first = closed(first)
    meeting = [*_outermost(first)[-1:], *_outermost(second)[:1]]
    if all(token.type == "paragraph_open" for token in meeting):
        return separator.join(filter(None, (first, closed(second))))
    return paragraphs(first, closed(second))


def as_list(items: Iterable[str]) -> str:
    """Each is one item, whatever blocks it has. One that comes with its own number or bullet keeps that."""
    written = [_item(fitted(item.strip())) for item in items]
    are_simple = all("\n\n" not in item for item in written)
    are_of_one_kind = len({item[0].isdigit() for item in written}) == 1
    return ("\n" if are_simple and are_of_one_kind else "\n\n").join(written)


def _item(markdown: str) -> str:
    marker = _LIST_MARKER.match(markdown)
    if marker is None:
        return "- " + indented(markdown, 2).lstrip()
    _, end_of_list = _outermost(markdown)[0].map or (0, 0)
    lines = markdown.split("\n")
    rest = [indented(line, marker.end()) for line in lines[end_of_list:]]
    return "\n".join([*lines[:end_of_list], *rest])


def indented(markdown: str, width: int) -> str:
    return "\n".join(" " * width + line if line else "" for line in markdown.split("\n"))


def harmless(markdown: str, *, links: bool = True) -> str:
    """For a renderer: no HTML, no image to load, no block of code left open, and no link unless `links`."""
    signs = _LOADS_OR_RUNS if links else f"{_LOADS_OR_RUNS}|{_LINKS}"
    obeyed = re.compile(rf"\\.|{CODE_SPAN}|(?P<sign>{signs})")

    def escaped(found: re.Match[str]) -> str:
        return f"\\{found[0]}" if found["sign"] else found[0]

    text = in_prose(markdown, lambda line: obeyed.sub(escaped, line))
    unwanted = {"html_block", "html_inline", "image"} | (set() if links else {"link_open"})
    if unwanted.isdisjoint(token.type for token in all_tokens(text)):
        return closed(text)
    return fenced(markdown)  # a renderer pairs its backticks in another way


def fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def all_tokens(markdown: str) -> "list[Token]":
    """As a renderer that allows HTML reads it."""
    tokens = _parser(html=True).parse(markdown)
    children = [child for token in tokens for child in token.children or []]
    return [*tokens, *children]


def listed(heading: str, items: Iterable[str]) -> str | None:
    bullets = as_list(items)
    return f"### {heading}\n\n{bullets}" if bullets else None


def labelled(label: str, markdown: str) -> str:
    return joined(label, " ", fitted(markdown))


def quoted(lines: Iterable[str]) -> str:
    return "  \n".join(f"> {line}" for line in lines)


def plain(text: str, width: int = 600) -> str:
    """On one line, with no link, image or HTML. Its code spans are kept."""
    pieces = _SIMPLE_SPAN.split(one_line(text, width))
    for position in range(0, len(pieces), 2):
        literal = _BACKSLASHES_BEFORE_MARKUP.sub(r"\g<0>\g<0>", pieces[position])
        pieces[position] = _MARKUP.sub(r"\\\g<0>", literal)
    return "".join(pieces)


def as_written(markdown: str) -> str:
    """With its paragraphs, lists and code, and with no heading, link, image or HTML."""
    text = inert(cut(markdown, LONGEST_TEXT))
    return harmless(without_headings(text), links=False)
