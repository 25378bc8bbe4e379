"""System checks that name a dangerous setting of Redis, the database or the proxy, and its fix."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import checks
from django.db import Error as DatabaseError
from django.db import connection
from redis import RedisError, ResponseError

from leaderboard_site.logs import format_error_line
from rankings.engine.redis.health import list_redis_clients
from rankings.engine.sql.server import read_server_settings

# name: (predicate for a dangerous value, the risk, the safe value)
POSTGRES_SETTINGS = {
    "fsync": (lambda value: value == "off", "a power cut can corrupt the log of plays", "on"),
    "full_page_writes": (lambda value: value == "off", "a power cut can corrupt the log of plays", "on"),
    "synchronous_commit": (lambda value: value == "off", "a crash can lose acknowledged plays", "on"),
    "default_transaction_isolation": (
        lambda value: value in ("repeatable read", "serializable"),
        "concurrent plays would fail instead of waiting for the lock",
        "'read committed'",
    ),
}


def _build_warning(number: int, message: str, fix: str) -> checks.Warning:
    return checks.Warning(message, hint=fix, id=f"banzuke.W{number:03}")


@checks.register("redis")
def check_redis(**_: Any) -> list[checks.Warning]:
    if settings.PRIVATE_REDIS_SOCKET and not settings.PRIVATE_REDIS_SOCKET.exists():
        return []
    try:
        return list(
            {
                warning.msg: warning for client in list_redis_clients() for warning in _iter_redis_warnings(client)
            }.values()
        )
    except RedisError as error:
        message = f"Redis does not answer, so ranks come slowly from SQL: {format_error_line(error)}"
        return [_build_warning(1, message, "Start it, or correct REDIS_URL.")]


def _iter_redis_warnings(client: Any) -> Iterator[checks.Warning]:
    client.ping()
    # Hosted services often disable CONFIG, and an ACL may deny INFO. The checks that need them are then skipped.
    info = {}
    with contextlib.suppress(ResponseError):
        info = client.info()
    if info and int(str(info["redis_version"]).split(".")[0]) < 7:
        yield _build_warning(2, f"Redis {info['redis_version']} is too old.", "Use Redis 7.0 or later, or Valkey.")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        message = f"Redis's maxmemory-policy is {policy}: it may evict rankings, which must then load again."
        yield _build_warning(3, message, "Set `maxmemory-policy noeviction` in redis.conf.")
    if info.get("role") == "slave":
        yield _build_warning(4, "Redis is a replica, and rejects writes.", "Point REDIS_URL at the primary.")
    with contextlib.suppress(ResponseError):
        if "no" in client.config_get("lazyfree-lazy-expire").values():
            message = "Redis's lazyfree-lazy-expire is off: a large ranking that expires would block it."
            yield _build_warning(5, message, "Set `lazyfree-lazy-expire yes` in redis.conf.")


# Django skips checks tagged `database` unless the caller names a database alias.
@checks.register("postgresql")
def check_database(**_: Any) -> list[checks.Warning]:
    if connection.vendor != "postgresql":
        return []  # settings.py configures SQLite.
    try:
        values = read_server_settings()
    except DatabaseError as error:
        return [
            _build_warning(
                10, f"The database does not answer: {format_error_line(error)}", "Start it, or correct DATABASE_URL."
            )
        ]
    warnings = [
        _build_warning(
            number,
            f"PostgreSQL's {name} is {values[name]}: {risk}.",
            f"Set `{name} = {safe_value}` in postgresql.conf.",
        )
        for number, (name, (is_dangerous, risk, safe_value)) in enumerate(POSTGRES_SETTINGS.items(), start=11)
        if is_dangerous(values[name])
    ]
    if values["server_encoding"] != "UTF8":
        message = f"The database's encoding is {values['server_encoding']}, which cannot store every player's name."
        warnings.append(_build_warning(15, message, "Create it with `createdb --encoding UTF8 --template template0`."))
    return warnings


@checks.register(checks.Tags.security)
def check_proxies(**_: Any) -> list[checks.Warning]:
    fix = "Set BANZUKE_TRUSTED_PROXIES to your proxy's address or network."
    if settings.SECURE_SSL_REDIRECT and not settings.TRUSTED_PROXIES:
        return [
            _build_warning(20, "BANZUKE_HTTPS is on but no proxy is trusted, so pages would redirect for ever.", fix)
        ]
    if any(network.prefixlen == 0 for network in settings.TRUSTED_PROXIES):
        return [_build_warning(21, "Every address is trusted as a proxy, so anyone can bypass the rate limits.", fix)]
    return []
