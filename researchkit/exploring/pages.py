"""The pages that members cite. Each is fetched once for a session, which keeps its text."""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import anyio

from researchkit.config import log, private
from researchkit.errors import Kind
from researchkit.exploring import quotations
from researchkit.exploring.claims import PageStatus
from researchkit.process.threads import in_thread
from researchkit.sessions.model import Stored, now
from researchkit.text.decoding import MIB
from researchkit.text.escaping import well_formed
from researchkit.text.wording import one_line
from researchkit.web.download import Unavailable, download
from researchkit.web.reading import text_of

MOST_PAGES = 60  # that one turn fetches
LARGEST = 10 * MIB
LONGEST_TEXT = 1_000_000  # characters
_AT_ONCE = 16
_SECONDS_IN_ALL = 60  # for one page, with the reading of its text
_GONE = (404, 410)
_TRACKING = re.compile(r"utm_.*|fbclid|gclid|ref_src")
_SHINGLE = 5  # words
_SHARED_PROSE = 0.8  # by a copy, of the shorter page's
_SHARED = 0.5  # likewise, of all its text
_FEWEST_SHINGLES = 25  # one shared sentence makes no copy
_SHORTEST_PROSE = 50  # characters of a line. Shorter ones are menus and cells.


class Page(Stored):
    url: str  # after its redirects
    status: PageStatus
    fetched_at: str = ""
    title: str = ""
    text: str = ""
    problem: str | None = None  # why it was not read, or why its text may not be whole

    @cached_property
    def shingles(self) -> set[int]:
        return _shingles(self.text)

    @cached_property
    def prose(self) -> set[int]:
        return _shingles("\n".join(line for line in self.text.split("\n") if len(line.strip()) >= _SHORTEST_PROSE))

    def is_a_copy_of(self, other: "Page") -> bool:
        """The pages of a site share their menus, and a page of tables may have no prose but the footer."""
        if self.problem or other.problem:  # two paywalls say the same, of different articles
            return self.status == other.status == "read" and self.url == other.url
        if self.shingles == other.shingles:
            return True
        return _overlap(self.prose, other.prose) >= _SHARED_PROSE and _overlap(self.shingles, other.shingles) >= _SHARED


def _shingles(text: str) -> set[int]:
    words = [token for token, _ in quotations.tokens(text)]
    return {hash(tuple(words[at : at + _SHINGLE])) for at in range(max(len(words) - _SHINGLE, 0) + 1)}


def _overlap(one: set[int], other: set[int]) -> float:
    return len(one & other) / max(min(len(one), len(other)), _FEWEST_SHINGLES)


def tidied(url: str) -> str:
    """Without its fragment and its tracking. The rest of its query stays as it is written."""
    address, _, query = url.strip().strip("<>").partition("#")[0].partition("?")
    kept = "&".join(pair for pair in query.split("&") if not _TRACKING.fullmatch(pair.partition("=")[0]))
    return f"{address}?{kept}" if kept else address


def identity(url: str) -> str:
    """The same for each way of spelling one page's address."""
    try:
        parts = urlsplit(tidied(url))
    except ValueError:
        return url
    query = urlencode(sorted(parse_qsl(parts.query, keep_blank_values=True)))
    scheme = parts.scheme.replace("https", "http")
    return f"{scheme}://{parts.netloc.lower().removeprefix('www.')}{parts.path.rstrip('/')}?{query}"


class Shelf:
    """`folder` is the session's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pages: dict[str, Page] = {}
        self._room = MOST_PAGES

    def _file(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"

    def get(self, url: str) -> Page | None:
        """A page that was read serves for every spelling of its address, and a failure only for its own."""
        for key in (identity(url), f"failed {url}"):
            if key not in self._pages:
                with contextlib.suppress(OSError, ValueError):
                    self._pages[key] = Page.model_validate_json(self._file(key).read_bytes())
            if key in self._pages:
                return self._pages[key]
        return None

    def missing(self, urls: Iterable[str]) -> list[str]:
        """As many of them as this turn may still fetch."""
        return [url for url in urls if self.get(url) is None][: self._room]

    async def fetch(self, urls: list[str]) -> None:
        self._room -= len(urls)
        limiter = anyio.Semaphore(_AT_ONCE)

        async def one(url: str) -> None:
            async with limiter:
                page, lasts = await self._opened(url)
            for name in (url, page.url):
                key = identity(name) if page.status == "read" else f"failed {name}"
                self._pages[key] = page
                if lasts:
                    await in_thread(partial(self._keep, key, page))

        async with anyio.create_task_group() as tasks:
            for url in urls:
                tasks.start_soon(one, url)

    def _keep(self, key: str, page: Page) -> None:
        private.make_dir(self._folder)
        private.write(self._file(key), page.model_dump_json(), durable=False)

    async def _opened(self, url: str) -> tuple[Page, bool]:
        """With whether that is final. A later turn tries again where no server answered."""
        try:
            with anyio.fail_after(_SECONDS_IN_ALL):
                return await self._read(url), True
        except Unavailable as why:
            status: PageStatus = "dead" if why.status in _GONE else "unreadable"
            lasts = why.status is not None or why.kind not in (Kind.NETWORK, Kind.TIMEOUT)
            return Page(url=url, status=status, fetched_at=now(), problem=well_formed(str(why))), lasts
        except Exception as error:  # whatever one page provokes, the others are read
            log.debug("%s could not be read: %r", url, error)
            return Page(url=url, status="unreadable", problem=f"reading it failed ({type(error).__name__})"), False

    async def _read(self, url: str) -> Page:
        got = await download(url, limit=LARGEST, is_known=lambda each: self.get(each) is not None)
        if known := self.get(got.url):
            return known
        found = await in_thread(partial(text_of, got))
        problem = "it shows only a part of its text" if found.is_gated else None
        if len(found.text) > LONGEST_TEXT:
            problem = f"only its first {LONGEST_TEXT:,} characters were read"
        text = well_formed(found.text[:LONGEST_TEXT])
        title = one_line(found.title, 150)
        return Page(url=got.url, status="read", fetched_at=now(), title=title, text=text, problem=problem)
