"""One page over HTTP, within limits of size and time. It uses a bare transport, which has no cookies or credentials."""

import ssl
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import anyio
import httpx2

from researchkit import __version__
from researchkit.errors import Kind
from researchkit.process.threads import in_thread
from researchkit.text.decoding import MIB
from researchkit.text.wording import one_line
from researchkit.web.addresses import Refused, Route, checked_url, route_to

SECONDS = 20.0  # for a page, with its redirects
MOST_REDIRECTS = 5
_SECONDS_TO_CONNECT = 7.0  # to each of a name's addresses
_HEADERS = {
    "User-Agent": f"researchkit/{__version__}",
    "Accept": "text/html, application/pdf, text/*;q=0.8, */*;q=0.1",
    "Accept-Encoding": "gzip",
}


class Download(NamedTuple):
    url: str  # after its redirects
    content_type: str = ""
    body: bytes = b""


class Unavailable(Exception):
    """Its text says why, as a clause."""

    def __init__(self, reason: str, kind: Kind = Kind.NETWORK, status: int | None = None) -> None:
        super().__init__(reason)
        self.kind = kind
        self.status = status  # where the server answered


async def download(
    url: str, *, limit: int, is_the_users: bool = False, is_known: Callable[[str], bool] = lambda url: False
) -> Download:
    """The user's own URL may be private, until a public page redirects. A known page comes back with no body."""
    may_be_private = is_the_users
    try:
        with anyio.fail_after(SECONDS):
            for _ in range(MOST_REDIRECTS + 1):
                target = checked_url(url)
                if is_known(url):
                    return Download(url)
                route = await in_thread(partial(route_to, target))
                if route.is_private and not may_be_private:
                    raise Refused("it leads to a private address")
                may_be_private = route.is_private
                got = await _get(target, route, limit)
                if isinstance(got, Download):
                    return got
                url = got
    except Refused as refusal:
        raise Unavailable(str(refusal), Kind.REFUSED) from None
    except TimeoutError:
        raise Unavailable(f"it did not arrive within {SECONDS:g} s", Kind.TIMEOUT) from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        raise Unavailable(f"the request failed ({one_line(str(error), 200) or type(error).__name__})") from None
    raise Unavailable(f"it redirects more than {MOST_REDIRECTS} times", Kind.REFUSED)


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def _get(url: httpx2.URL, route: Route, limit: int) -> Download | str:
    """The page, or where it redirects to."""
    async with httpx2.AsyncHTTPTransport(verify=_tls(), proxy=route.proxy) as transport:
        response = await _respond(transport, url, route)
        try:
            if response.has_redirect_location:
                return str(url.join(response.headers["location"]))
            if not response.is_success:
                raise Unavailable(f"the server answered {response.status_code}", status=response.status_code)
            return Download(str(url), response.headers.get("content-type", ""), await _body(response, limit))
        finally:
            await response.aclose()


async def _respond(transport: httpx2.AsyncHTTPTransport, url: httpx2.URL, route: Route) -> httpx2.Response:
    """It connects to an address that was checked, since the name could resolve to another the next time."""
    headers = {"Host": url.netloc.decode(), **_HEADERS}
    extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _SECONDS_TO_CONNECT}}
    *others, last = [url.copy_with(host=address) for address in route.addresses] or [url]
    request = partial(httpx2.Request, "GET", headers=headers, extensions=extensions)
    for target in others:
        try:
            return await transport.handle_async_request(request(target))
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    return await transport.handle_async_request(request(last))


async def _body(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > limit:
            raise Unavailable(f"it is over {limit // MIB} MiB", Kind.TOO_LARGE)
    return bytes(body)
