"""The recordings, and whether what a model wrote has arrived on a page with its structure."""

import json
import re
from pathlib import Path

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from researchkit.config.paths import bundled_dir
from researchkit.drill import recording

PATHS = [*(bundled_dir() / "demo").glob("*.json"), *(Path(__file__).parents[1] / "fixtures/recordings").glob("*.json")]
RECORDINGS = {path.stem: recording.load(path) for path in sorted(PATHS)}
# Letters are dealt at random, and the page has seats in their place.
BY_LETTER = re.compile(r"\b[Aa]nswers? [A-C](?: and [A-C])?\b")
NOT_PROSE = ("answers", "status")  # keys of a structured reply


def object_in(reply):
    """The JSON object with which a structured reply ends."""
    start = re.search(r"(?m)^\{", reply).start()
    return json.JSONDecoder().raw_decode(reply, start)[0]


def strings_in(value):
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in NOT_PROSE]
    return [text for item in value for text in strings_in(item)] if isinstance(value, list) else []


def as_html(markdown):
    return MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown)


def missing_from(html, written):
    """The blocks of `written` that the page lacks. Code must be code there, and an item an item of a list."""
    page = LexborHTMLParser(html)
    original = LexborHTMLParser(as_html(written))
    missing = []
    for selector, on_the_page in (("pre", "pre"), ("td, th", "td, th"), ("li", "li"), ("p, h1, h2, h3, h4", "body")):
        is_code = selector == "pre"
        there = [node.text() if is_code else words_of(node) for node in page.css(on_the_page)]
        for node in original.css(selector):
            pieces = [node.text()] if is_code else BY_LETTER.split(words_of(node))
            missing += [piece for piece in pieces if not any(piece in text for text in there)]
    return missing


def words_of(node):
    return " ".join(node.text().split())
