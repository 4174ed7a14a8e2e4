"""Markdown for a comment on a forge, where mere words can call a person, mark an issue or command a bot."""

import re

from researchkit.text import markdown
from researchkit.text.escaping import inert

_REFERENCE = (
    r"(?:https?://|www\.)[^\s`<>]*[^\s`<>.,;:!?)\\*]"
    r"|[\w.+-]{0,99}@\w(?:[\w./-]*\w)?"
    r"|[\w./-]{0,99}#\d+|(?<!\w)(?:GH-|!)\d+"
)
_COMMAND = r"(?<!\S)/\w(?:[\w./-]*\w)?"
_ACTS = re.compile(rf"{markdown.CODE_SPAN}|\\?(?P<words>{_REFERENCE}|{_COMMAND})|\\.", re.IGNORECASE)
_STILL_ACTS = re.compile(_REFERENCE, re.IGNORECASE)
_ONLY_COLOURED = re.compile(r"(?!suggestion|mermaid|plantuml|geojson|topojson|stl|math)[a-z0-9+#]*", re.IGNORECASE)
_OURS = re.compile(r"<!--(?=\s*researchkit)|^[ \t>]*/(?=dismiss\b|reopen\b)", re.IGNORECASE | re.MULTILINE)


def quiet(text: str) -> str:
    """Mentions, references, addresses and commands become code, in which they do nothing and can still be copied.

    It has no HTML, image, link or suggestion either. Give it the finished text: joining two can undo this.
    """
    text = _OURS.sub("\\g<0>\u200b", inert(text))  # a program that reads the raw text does not know code from prose
    plain = _with_plain_fences(markdown.harmless(text, links=False))
    wrapped = markdown.in_prose(plain, lambda line: _ACTS.sub(_as_code, line))
    for token in markdown.all_tokens(wrapped):
        acts = token.type == "text" and _STILL_ACTS.search(token.content)
        if acts or token.type in ("html_block", "html_inline", "image", "link_open"):
            return markdown.fenced(text)
    return wrapped


def _as_code(found: re.Match[str]) -> str:
    return f"`{found['words']}`" if found["words"] else found[0]


def _with_plain_fences(text: str) -> str:
    """Some languages are drawn, and `suggestion` puts a button on the block that commits it."""
    lines = text.split("\n")
    for token in markdown.blocks(text):
        if token.type == "fence" and token.map and not _ONLY_COLOURED.fullmatch(token.info):
            first = token.map[0]
            lines[first] = lines[first].partition(token.markup)[0] + token.markup
    return "\n".join(lines)
