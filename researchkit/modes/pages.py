"""Fetching the page that an interview is about. We fetch it, so that the member needs no web access."""

import re
import threading
from concurrent.futures import Future
from html.parser import HTMLParser
from http.client import HTTPException
from urllib.parse import quote

from researchkit import __version__
from researchkit.config import text
from researchkit.errors import ResearchKitError

MAX_PAGE = 2 * text.MIB
MAX_TEXT = 300_000
SECONDS = 20.0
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
        raise ResearchKitError(f"{url} did not arrive within {SECONDS:g} s.", _HINT, kind="timeout") from None
    except (OSError, ValueError, HTTPException) as error:
        raise ResearchKitError(f"Cannot fetch {url}: {error}.", _HINT, kind="network") from None
    if not page.strip():
        raise ResearchKitError(f"{url} has no text.", _HINT)
    return page[:MAX_TEXT], [f"Only the first {MAX_TEXT:,} characters of {url} are used."] * (len(page) > MAX_TEXT)


def _download(url: str) -> str:
    from urllib.request import Request, urlopen

    request = Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": f"researchkit/{__version__}"})
    with urlopen(request, timeout=SECONDS) as response:
        body = response.read(MAX_PAGE + 1)
        if len(body) > MAX_PAGE:
            raise ResearchKitError(f"{url} is over {MAX_PAGE // text.MIB} MiB.", _HINT, kind="too_large")
        if (found := text.decode(body)) is None:
            raise ResearchKitError(f"{url} is not text.", _HINT)
        if "html" not in response.headers.get_content_type():
            return found.text
    prose = _Prose()
    prose.feed(found.text)
    prose.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(prose.parts)).strip()


class _Prose(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._inside: str | None = None

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("script", "style", "svg", "template"):
            self._inside = self._inside or tag
        elif re.fullmatch(r"p|div|br|li|tr|td|pre|h\d", tag):
            self.parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._inside = None if tag == self._inside else self._inside

    def handle_data(self, data: str) -> None:
        if self._inside is None:
            self.parts.append(data)
