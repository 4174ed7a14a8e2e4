"""Where a request may go, and by which route. A model chooses the URL, so nothing on a private network is reached."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

from httpx2 import URL, InvalidURL

MAX_URL = 2000  # characters
_NAT64 = ip_network("64:ff9b::/96")
_LOCAL_DOMAINS = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa")


class Refused(Exception):
    """Its text says why, as a clause."""


class Route(NamedTuple):
    proxy: str | None
    addresses: list[str]  # to connect to; none where the proxy does the resolving
    is_private: bool


def checked_url(text: str) -> URL:
    if len(text) > MAX_URL:
        raise Refused(f"its address has more than {MAX_URL:,} characters")
    try:
        url = URL(text)
        host = url.host
    except (InvalidURL, ValueError):
        raise Refused("it is not a valid address") from None
    if url.scheme not in ("http", "https") or not host or "%" in host or (url.port or 0) not in range(65536):
        raise Refused("it is not an http or https address")
    if url.userinfo:
        raise Refused("its address holds credentials")
    return url


def route_to(url: URL) -> Route:
    """It blocks while the name is resolved. Raises OSError when that fails."""
    host = url.raw_host.decode().lower().rstrip(".")
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if proxy and not proxy_bypass(url.netloc.decode()):
        return Route(proxy if "://" in proxy else f"http://{proxy}", [], is_private=looks_private(host))
    found = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    return Route(None, addresses, is_private=not all(is_public(ip_address(each)) for each in addresses))


def looks_private(host: str) -> bool:
    """As far as can be told without resolving it."""
    with suppress(OSError, ValueError):
        return not is_public(IPv4Address(socket.inet_aton(host)))  # which reads 0x7f.1 and 2130706433 too
    with suppress(ValueError):
        return not is_public(IPv6Address(host))
    return "." not in host or host.endswith(_LOCAL_DOMAINS)


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if carried := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(carried)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved
