"""Fetching the page that an interview is about. We fetch it, so that the member needs no web access."""

import re
import threading
from concurrent.futures import Future
from http.client import HTTPException
from urllib.parse import quote
from urllib.request import Request, urlopen

from selectolax.lexbor import LexborHTMLParser
from w3lib import encoding

from researchkit import __version__
from researchkit.errors import Kind, ResearchKitError
from researchkit.text import decoding

MAX_PAGE = 2 * decoding.MIB
MAX_TEXT = 300_000
SECONDS = 20.0
_BLOCKS = "p, div, br, hr, li, dt, dd, tr, pre, blockquote, h1, h2, h3, h4, h5, h6, section, article, header, footer"
_HINT = "Save the page as text and attach it with --context-file."


def fetch(url: str) -> tuple[str, list[str]]:
    """The page's text, and notices."""
    fetched: Future[str] = Future()

    def download() -> None:
        try:
            fetched.set_result(_download(url))
        except Exception as error:
            fetched.set_exception(error)

    # A socket's timeout is per read, so only a thread can bound a server that drips.
    threading.Thread(target=download, daemon=True).start()
    try:
        page = fetched.result(SECONDS)
    except TimeoutError:
        raise ResearchKitError(f"{url} did not arrive within {SECONDS:g} s.", _HINT, kind=Kind.TIMEOUT) from None
    except (OSError, ValueError, HTTPException) as error:
        raise ResearchKitError(f"Cannot fetch {url}: {error}.", _HINT, kind=Kind.NETWORK) from None
    if not page.strip():
        raise ResearchKitError(f"{url} has no text.", _HINT)
    if len(page) > MAX_TEXT:
        return page[:MAX_TEXT], [f"Only the first {MAX_TEXT:,} characters of {url} are used."]
    return page, []


def _download(url: str) -> str:

    request = Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": f"researchkit/{__version__}"})
    with urlopen(request, timeout=SECONDS) as response:
        body = response.read(MAX_PAGE + 1)
        if len(body) > MAX_PAGE:
            raise ResearchKitError(f"{url} is over {MAX_PAGE // decoding.MIB} MiB.", _HINT, kind=Kind.TOO_LARGE)
        if response.length:
            raise HTTPException("the connection closed before the end of the page")
        content_type = response.headers.get("content-type", "")
    content = _decoded(body, content_type)
    if content is None:
        raise ResearchKitError(f"{url} is not text.", _HINT)
    is_html = "html" in content_type.lower() or (not content_type and content.lstrip().startswith("<"))
    return _text_of(content) if is_html else content


def _decoded(body: bytes, content_type: str) -> str | None:
    """As a browser would: by its mark, its header or its meta tag, and only then by a guess."""

    _, page = encoding.html_to_unicode(content_type, body, auto_detect_fun=decoding.encoding_of)
    found = decoding.decode(page.encode())
    return found.text if found else None


def _text_of(html: str) -> str:

    page = LexborHTMLParser(html)
    page.strip_tags(["script", "style", "svg", "template"])
    for block in page.css(_BLOCKS):
        block.insert_before("\n")
    for cell in page.css("td, th"):
        cell.insert_after("\t")
    lines = [line.rstrip() for line in page.text().split("\n")]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
