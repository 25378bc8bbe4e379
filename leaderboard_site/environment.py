"""Reads settings from environment variables, and names the variable when its value is wrong. Empty means unset."""

import contextlib
import ipaddress
import os
import re
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured


def get_text(name: str, default: str = "") -> str:
    return os.environ.get(name) or default


def get_list(name: str, default: str = "") -> list[str]:
    return get_text(name, default).replace(",", " ").split()


def get_choice(name: str, choices: list[str], default: str) -> str:
    value = get_text(name, default).lower()
    if value not in choices:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def get_flag(name: str) -> bool:
    return get_choice(name, ["0", "1", "false", "true"], "0") in ("1", "true")


def get_integer(name: str, default: int, minimum: int = 0) -> int:
    value = get_text(name, str(default))
    if not value.isdecimal() or int(value) < minimum:
        raise ImproperlyConfigured(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def get_networks(name: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [ipaddress.ip_network(word) for word in get_list(name)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must list addresses or networks, such as 10.0.0.0/8: {error}.") from None


# A URL may contain a password, so the errors below never include it.


def get_database(name: str) -> dict[str, Any] | None:
    return parse_postgres_url(name, get_text(name), " Leave it unset for SQLite.") if get_text(name) else None


def parse_postgres_url(name: str, url: str, advice: str = "") -> dict[str, Any]:
    """Converts `url` to an entry of DATABASES. `name` identifies the URL's source in the error message."""
    parsed: dict[str, Any] = {}
    if url.startswith(("postgres://", "postgresql://")):
        with contextlib.suppress(ValueError):
            parsed = dict(dj_database_url.parse(url, engine="leaderboard_site.postgres"))
    if not parsed.get("NAME"):
        raise ImproperlyConfigured(
            f"{name} must look like postgresql://USER:PASSWORD@HOST:5432/NAME, with special characters "
            f"percent-encoded.{advice}"
        )
    parsed["OPTIONS"] = {
        "application_name": "banzuke",
        "connect_timeout": 3,
        # Without these, a query to an unreachable host blocks for many minutes.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        **parsed.get("OPTIONS", {}),
    }
    return parsed


def get_addresses(name: str) -> list[tuple[str, int]]:
    matches = [re.fullmatch(r"(?:\[([\da-fA-F:.]+)]|([\w.-]+)):(\d{1,5})", word) for word in get_list(name)]
    if not all(matches):
        raise ImproperlyConfigured(f"{name} must list HOST:PORT pairs, such as sentinel-1:26379,sentinel-2:26379.")
    return [(match[1] or match[2], int(match[3])) for match in matches if match]


def get_redis_url(name: str) -> str:
    return get_text(name) and _validate_redis_url(name, get_text(name))


def get_redis_urls(name: str) -> list[str]:
    return [_validate_redis_url(name, url) for url in get_list(name)]


def _validate_redis_url(name: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        is_tcp = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
        if (is_tcp or (parts.scheme == "unix" and parts.path)) and not parts.fragment:
            return url
    except ValueError:
        pass
    raise ImproperlyConfigured(
        f"{name} must look like redis://:PASSWORD@HOST:6379/0, rediss://... or unix:///PATH, "
        "with special characters percent-encoded."
    )


def to_broker_url(redis_url: str) -> str:
    """Converts a redis-py URL to kombu's format."""
    scheme, address, path, query, _ = urlsplit(redis_url)
    parameters = dict(parse_qsl(query))
    options = {name: value for name, value in parameters.items() if name.startswith("ssl_")}
    if scheme == "rediss":
        # Unlike redis-py, kombu does not verify certificates by default.
        options.setdefault("ssl_cert_reqs", "required")
    if "password" in parameters:
        address = f"{quote(parameters.get('username', ''), safe='')}:{quote(parameters['password'], safe='')}@{address}"
    if scheme == "unix":
        scheme, options["virtual_host"] = "redis+socket", parameters.get("db", "0")
    elif "db" in parameters:
        path = f"/{parameters['db']}"
    return f"{scheme}://{address}{path}?{urlencode(options)}"
