"""Edits to a model's Markdown that fit it into a page of ours. Code is left as it is."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from researchkit.config.text import CODE_SPAN
from researchkit.project.citation_forms import Mention, mentions
from researchkit.sessions.model import Citation

_DEEPEST_HEADING = 6
# A link to lines of a file, such as [the cap](file:///app/retry.py#L3-L5) or [retry.py](retry.py:3:10).
_LABEL = r"(?<!!)\[(?P<label>[^\[\]\n]{0,300})\]"
_LOCAL_PATH = r"(?:file://)?(?![a-z]+://|mailto:)(?P<path>[^()<>#`\n]{1,500}?)"
_COLUMN = r"[:C]\d+"
_LINES = rf"(?:#L|:)(?P<first>\d+)(?:{_COLUMN})?(?:-L?(?P<last>\d+))?"
_LOCAL_LINK = re.compile(rf"{CODE_SPAN}|{_LABEL}\(<?{_LOCAL_PATH}{_LINES}>?\)")  # code matches, to be passed over
# What may follow a cited place and still belong to it: a closing backtick, a link's target, and closing brackets.
_REST_OF_A_LINK_OR_SPAN = re.compile(r"`?(?:\]\([^()\n]*\))?>?\)?")


def _blocks(markdown: str) -> list[Token]:
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
    return parser.parse(markdown.replace("\r", " "))  # or it would count more lines than we do


def code_lines(markdown: str) -> set[int]:
    lines: set[int] = set()
    for token in _blocks(markdown):
        if token.type in ("fence", "code_block") and token.map:
            lines.update(range(*token.map))
    return lines


def _in_prose(markdown: str, edit: Callable[[str], str]) -> str:
    code = code_lines(markdown)
    lines = [line if number in code else edit(line) for number, line in enumerate(markdown.split("\n"))]
    return "\n".join(lines)


def below_heading(markdown: str, level: int) -> str:
    """Its headings moved down, so that the highest is under one of this level."""
    headings = [token for token in _blocks(markdown) if token.type == "heading_open"]
    shift = level + 1 - min((int(token.tag[1]) for token in headings), default=_DEEPEST_HEADING)
    if shift <= 0:
        return markdown
    lines = markdown.split("\n")
    for token in headings:
        first, end = token.map or (0, 0)
        hashes = "#" * min(int(token.tag[1]) + shift, _DEEPEST_HEADING)
        if end - first == 1:
            lines[first] = re.sub("#+", hashes, lines[first], count=1)
        elif token.level == 0:  # it is underlined, and not inside a list or a quotation
            words = " ".join(lines[first : end - 1])
            lines[first:end] = [f"{hashes} {words}", *[""] * (end - first - 1)]
    return "\n".join(lines)


def with_plain_places(markdown: str, citations: Sequence[Citation]) -> str:
    """A link to a line of a file as `path:line`, from the project's root where that is known."""

    def place(link: re.Match[str]) -> str:
        if link["ticks"]:
            return link[0]
        path = unquote(link["path"])
        known = [citation.path for citation in citations if f"/{path}".endswith(f"/{citation.path}")]
        path = max(known, key=len, default=path)
        lines = f"{link['first']}-{link['last']}" if link["last"] else link["first"]
        label = link["label"]
        only_names_the_file = re.fullmatch(rf"`?\S*{re.escape(path.rpartition('/')[2])}\S*", label)
        return f"`{path}:{lines}`" if only_names_the_file else f"{label} (`{path}:{lines}`)"

    return _in_prose(markdown, lambda line: _LOCAL_LINK.sub(place, line))


def with_failures_marked(markdown: str, citations: Sequence[Citation], *, inline: bool) -> str:
    """Without `inline` a mark ends its line, which leaves the member's own sentences whole for a program."""

    def mark(line: str) -> str:
        is_inline = inline or line.lstrip().startswith("|")
        marks: dict[tuple[str, int], tuple[int, str]] = {}
        for mention in mentions(line):
            citation = _citation_meant(mention, citations)
            if citation and not citation.verified:
                at = _end_of(mention, line) if is_inline else len(line.rstrip())
                which = "citation" if is_inline else f"{citation.path}:{citation.line}"
                marks[citation.path, citation.line] = (at, f" **[{which} failed: {citation.problem}]**")
        for at, text in sorted(marks.values(), reverse=True):
            line = line[:at] + text + line[at:]
        return line

    return _in_prose(markdown, mark)


def _citation_meant(mention: Mention, citations: Sequence[Citation]) -> Citation | None:
    """The one whose path is spelt so, or else the longest that fits."""
    written = re.split(r"[\s`*\"'(\[<]", mention.before)[-1]
    spelt = "/" + unquote(written).removeprefix("./")
    fitting = []
    for citation in citations:
        cited = f"/{citation.path}"
        has_its_lines = (mention.line, mention.end_line) == (citation.line, citation.end_line)
        if has_its_lines and (spelt.endswith(cited) or cited.endswith((spelt, f" {spelt[1:]}"))):
            fitting.append(citation)
    return max(fitting, key=lambda citation: (f"/{citation.path}" == spelt, len(citation.path)), default=None)


def _end_of(mention: Mention, line: str) -> int:
    """After the link or the span of code that it is in."""
    end = mention.end
    if line.count("`", 0, end) % 2 and (closing := line.find("`", end)) >= 0:
        end = closing
    rest = _REST_OF_A_LINK_OR_SPAN.match(line, end)
    return rest.end() if rest else end


def harmless(markdown: str) -> str:
    """For a file that a renderer will open: no HTML, no image to load, and no block of code left open."""
    obeyed = re.compile(rf"\\.|{CODE_SPAN}|(?P<sign><|(?<=!)\[)")

    def escaped(found: re.Match[str]) -> str:
        return f"\\{found[0]}" if found["sign"] else found[0]

    text = _in_prose(markdown, lambda line: obeyed.sub(escaped, line))
    if _has_html_or_an_image(text):  # a renderer pairs its backticks in another way
        fence = "`" * (3 + max(map(len, re.findall("`+", markdown)), default=0))
        return f"{fence}\n{markdown}\n{fence}"
    last = _blocks(f"{text}\n\nend")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text


def _has_html_or_an_image(markdown: str) -> bool:
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
    tokens = [*blocks, *(child for block in blocks for child in block.children or [])]
    return any(token.type in ("html_block", "html_inline", "image") for token in tokens)
