"""Determining the client's IP address behind trusted proxies."""

import re
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings

Address = IPv4Address | IPv6Address

# Some proxies forward "192.0.2.1:50000" or "[2001:db8::1]:50000".
_ADDRESS_WITH_PORT = re.compile(r"\[(.+)](?::\d+)?|([\d.]+):\d+")


def get_client_address(environ: Mapping[str, Any]) -> str:
    """Returns the nearest hop that is not a trusted proxy. Entries before it in X-Forwarded-For may be forged."""
    client = environ.get("REMOTE_ADDR", "")
    hops = environ["HTTP_X_FORWARDED_FOR"].split(",") if "HTTP_X_FORWARDED_FOR" in environ else []
    while hops and _is_trusted(_parse_address(client)):
        if not _parse_address(hop := hops.pop().strip()[:64]):
            break
        client = hop
    return _normalize_address(client)


@lru_cache(maxsize=4096)
def _normalize_address(address: str) -> str:
    client = _parse_address(address)
    if isinstance(client, IPv6Address):
        # A subscriber is assigned a whole /64, so it counts as one address.
        return str(ip_network((client, 64), strict=False).network_address)
    return str(client or "0.0.0.0")


def is_from_trusted_proxy(environ: Mapping[str, Any]) -> bool:
    """Returns whether REMOTE_ADDR is in BANZUKE_TRUSTED_PROXIES."""
    return _is_trusted(_parse_address(environ.get("REMOTE_ADDR", "")))


def _is_trusted(address: Address | None) -> bool:
    return address is not None and any(address in network for network in settings.TRUSTED_PROXIES)


@lru_cache(maxsize=4096)
def _parse_address(text: str) -> Address | None:
    if match := _ADDRESS_WITH_PORT.fullmatch(text):
        text = match[1] or match[2]
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
