"""Chooses the proxy that the environment sets for an address."""

import ipaddress
import re
import urllib.request

import httpx

from clearradius_shared.api import is_loopback


def environment_proxy(address: httpx.URL) -> str | None:
    """Return the proxy for an https address, or None if it is to be reached directly."""
    proxies = urllib.request.getproxies()
    exemptions = re.findall(r"[^\s,;]+", proxies.get("no", "").lower())
    if (
        is_loopback(address.host)
        or any(_is_exempt(address.host, address.port or 443, entry) for entry in exemptions)
        # This adds the exemptions in the system's settings, on Windows and macOS.
        or urllib.request.proxy_bypass(address.netloc.decode())
    ):
        return None
    return proxies.get("https") or proxies.get("all")


def _is_exempt(host: str, port: int, entry: str) -> bool:
    """Say whether one entry of NO_PROXY covers a host.

    An entry is `*`, a domain (also as `.domain` or `*.domain`), an address or a CIDR range, and
    may end in a port. urllib and httpx each understand only some of these.
    """
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", entry):
        return int(with_port[2]) == port and _is_exempt(host, port, with_port[1])
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")
