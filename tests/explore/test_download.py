"""The address rules are tried with a stub for the resolver and for the transport, so no connection is made."""

import gzip
import os
import socket
import ssl
import threading
from types import SimpleNamespace

import httpx2
import pytest

from researchkit.text.decoding import MIB
from researchkit.web import addresses
from researchkit.web import download as downloads
from researchkit.web.download import Unavailable, download
from tests.explore.site import Served, Site, redirect
from tests.harnesses.tunnel import private_authority

PUBLIC = "93.184.215.14"
PRIVATE = [
    *("127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
    *("::1", "::", "fe80::1", "fc00::1", "fec0::1", "ff02::1"),
    *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::1"),
]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def stubs(monkeypatch):
    made = SimpleNamespace(names={"a.example": [PUBLIC]}, resolved=[], sent=[], location=None)

    def resolve(host, *args, **options):
        made.resolved.append(host)
        return [(0, 0, 0, "", (address, 0)) for address in made.names.get(host, [host])]

    async def send(transport, request):
        made.sent.append(request)
        return httpx2.Response(302, headers={"location": made.location}) if made.location else httpx2.Response(200)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", send)
    return made


@pytest.mark.parametrize("address", PRIVATE)
async def test_a_name_with_any_private_address_is_refused_at_once_and_after_a_redirect(stubs, address):
    stubs.names["b.example"] = [PUBLIC, address]
    stubs.location = "http://b.example/"
    for url, is_the_users in (("http://b.example/", False), ("http://a.example/", False), ("http://a.example/", True)):
        with pytest.raises(Unavailable, match="private address"):
            await download(url, limit=MIB, is_the_users=is_the_users)
    assert [request.headers["host"] for request in stubs.sent] == ["a.example", "a.example"]


async def test_it_connects_to_the_address_that_was_checked(stubs):
    await download("https://a.example:8443/x", limit=MIB)
    (request,) = stubs.sent
    assert (str(request.url), request.headers["host"]) == (f"https://{PUBLIC}:8443/x", "a.example:8443")
    assert stubs.resolved == ["a.example"]


@pytest.mark.parametrize(
    "url",
    [
        *(
            "file:///etc/hostname",
            "ftp://a.example/",
            "javascript:1",
            "a.example",
            "",
            "http://",
            "http://[",
            "http://\0",
        ),
        *("http://me:word@a.example/", "http://a.example:99999/", "http://a.example/" + "x" * 2000),
    ],
    ids=lambda url: repr(url[:30]),
)
async def test_only_a_plain_http_address_is_fetched(stubs, url):
    with pytest.raises(Unavailable):
        await download(url, limit=MIB)
    assert stubs.resolved == stubs.sent == []


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.", "a.localhost", "wiki", "db.internal", "127.1", "0x7f.1", "2130706433", "[::1]"]
)
async def test_a_proxy_does_the_resolving_and_is_not_sent_what_is_plainly_private(stubs, monkeypatch, host):
    monkeypatch.setenv("http_proxy", "http://proxy.example:3128")
    with pytest.raises(Unavailable, match="private address"):
        await download(f"http://{host}/", limit=MIB)
    await download("http://a.example/", limit=MIB)
    assert ([str(request.url) for request in stubs.sent], stubs.resolved) == (["http://a.example/"], [])


async def test_a_name_that_bypasses_the_proxy_is_checked_here(stubs, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://proxy.example:3128")
    monkeypatch.setenv("no_proxy", "b.example")
    stubs.names["b.example"] = ["10.0.0.1"]
    with pytest.raises(Unavailable, match="private address"):
        await download("http://b.example/", limit=MIB)


async def test_the_certificate_must_be_for_the_name(tmp_path, monkeypatch):
    with Site(private_authority(tmp_path, "DNS:a.example")) as site:
        site.pages["/"] = "Hello"
        monkeypatch.setattr(downloads, "route_to", lambda url: addresses.Route(None, ["127.0.0.1"], is_private=False))
        trusting = ssl.create_default_context(cafile=tmp_path / "ca.pem")
        trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT
        monkeypatch.setattr(downloads, "_tls", lambda: trusting)
        assert (await download(f"https://a.example:{site.server_port}/", limit=MIB)).body == b"Hello"
        with pytest.raises(Unavailable, match="certificate"):
            await download(f"https://b.example:{site.server_port}/", limit=MIB)


@pytest.fixture
def site(monkeypatch):
    with Site() as made:
        monkeypatch.setenv("http_proxy", made.url)
        yield made


async def test_no_cookie_or_login_is_sent(site, home):
    (home / ".netrc").write_text("machine a.example login me password word\n")
    site.pages = {"http://a.example/1": redirect("/2"), "http://a.example/2": "Here"}
    assert (await download("http://a.example/1", limit=MIB)).url == "http://a.example/2"
    assert {"cookie", "authorization", "referer"}.isdisjoint(name for sent in site.headers for name in sent)


@pytest.mark.parametrize(
    ("page", "why"),
    [
        (redirect("/"), "redirects more than"),
        (redirect("file:///etc/hostname"), "not an http"),
        (Served(gzip.compress(b"x" * 50 * MIB), headers=(("content-encoding", "gzip"),)), "over 1 MiB"),
        (Served("Half", headers=(("content-length", 100),)), "failed"),
    ],
    ids=["loop", "file", "bomb", "cut off"],
)
async def test_a_page_past_a_limit_is_given_up(site, page, why):
    site.pages["http://a.example/"] = page
    with pytest.raises(Unavailable, match=why):
        await download("http://a.example/", limit=MIB)


async def test_a_page_that_never_comes_is_given_up(site, monkeypatch):
    over = threading.Event()
    site.pages["http://a.example/"] = lambda: over.wait(90) and "Late"
    monkeypatch.setattr(downloads, "SECONDS", 0.05)
    with pytest.raises(Unavailable, match="did not arrive"):
        await download("http://a.example/", limit=MIB)
    over.set()
