"""The text of a page that has been downloaded. All of it is kept, since a quotation may come from any part."""

import re
import threading
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import anyio
from selectolax.lexbor import LexborHTMLParser
from w3lib import encoding

from researchkit.errors import Kind
from researchkit.process import scratch
from researchkit.project import pdf
from researchkit.project.tree import OffLimits
from researchkit.text import decoding
from researchkit.web.download import Download, Unavailable, download

_BLOCKS = "p, div, br, hr, li, dt, dd, tr, pre, blockquote, h1, h2, h3, h4, h5, h6, section, article, header, footer"
_PAYWALL = re.compile(r'isAccessibleForFree"\s*(?::|content=)\s*"?false', re.IGNORECASE)  # schema.org's mark
# What a page says in place of its text. These count only in a short one.
_DOOR = re.compile(
    r"subscri(?:be|ption)|\b(?:sign|log) ?in\b|enable javascript|captcha|are (?:you )?(?:a )?human", re.I
)
_SHORT = 1500  # characters


class Text(NamedTuple):
    text: str
    title: str = ""
    is_gated: bool = False  # there may be more behind a paywall, a login or a script


def text_of(page: Download) -> Text:
    """It blocks. Raises Unavailable."""
    found = _of_a_pdf(page.body) if page.body.startswith(b"%PDF-") else _of_a_document(page)
    if not found.text.strip():
        raise Unavailable("it has no text", Kind.EMPTY)
    return found


def read_now(url: str, *, limit: int, is_the_users: bool) -> Text:
    """On a thread of its own, so that it also works where a loop is already running."""
    fetched: Future[Download] = Future()

    def fetch() -> None:
        try:
            fetched.set_result(anyio.run(partial(download, url, limit=limit, is_the_users=is_the_users)))
        except Exception as error:
            fetched.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    return text_of(fetched.result())


def _of_a_pdf(body: bytes) -> Text:
    with scratch.folder() as folder:
        path = folder / "page.pdf"
        path.write_bytes(body)
        try:
            text = pdf.text_of(path)
        except OffLimits as reason:
            raise Unavailable(f"it is {reason}", Kind.EMPTY) from None
    return Text(text, is_gated=pdf.NO_TEXT in text)


def _of_a_document(page: Download) -> Text:
    """It is decoded as a browser would: by its mark, its header or its meta tag, and only then by a guess."""
    is_declared = encoding.http_content_type_encoding(page.content_type) or encoding.html_body_declared_encoding(
        page.body
    )
    body = encoding.html_to_unicode(page.content_type, page.body)[1].encode() if is_declared else page.body
    decoded = decoding.decode(body)
    if decoded is None:
        raise Unavailable("it is not text", Kind.EMPTY)
    content = decoded.text
    is_html = "html" in page.content_type.lower() or (not page.content_type and content.lstrip().startswith("<"))
    return _of_html(content) if is_html else Text(content)


def _of_html(html: str) -> Text:
    page = LexborHTMLParser(html)
    page.strip_tags(["script", "style", "svg", "template"])
    title = page.css_first("title")
    for block in page.css(_BLOCKS):
        block.insert_before("\n")
        block.insert_after("\n")
    for cell in page.css("td, th"):
        cell.insert_after("\t")
    for raised in page.css("sup"):  # or a footnote's number would join the number before it
        is_footnote = raised.css_first("a") is not None and not raised.text().strip().startswith("[")
        raised.insert_before("[" if is_footnote else " ")
        raised.insert_after("]" if is_footnote else "")
    lines = [line.rstrip() for line in (page.body or page).text().split("\n")]
    text = re.sub(r"\n{2,}", "\n", "\n".join(lines)).strip()
    is_short = len(" ".join(text.split())) < _SHORT
    is_gated = bool(_PAYWALL.search(html) or (is_short and _DOOR.search(text)))
    return Text(text, title.text().strip() if title else "", is_gated)
