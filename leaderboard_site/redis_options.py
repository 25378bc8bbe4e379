"""Builds the Sentinel options of django-redis and kombu from one configuration."""

from typing import Any
from urllib.parse import quote, urlsplit

from redis.connection import parse_url
from redis.sentinel import SentinelManagedSSLConnection

SENTINEL_TIMEOUT_SECONDS = 0.5


def parse_address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or 6379


class Sentinels:
    """`url` is the primary's URL, with its service name as the host. The Sentinels use TLS if `url` does."""

    def __init__(self, addresses: list[tuple[str, int]], password: str, url: str) -> None:
        self.addresses, self.password, self.url = addresses, password, url

    @property
    def name(self) -> str:
        """Returns the primary's service name, which is case-sensitive, unlike a host name."""
        return urlsplit(self.url).netloc.rpartition("@")[2].partition(":")[0]

    @property
    def tls_options(self) -> dict[str, Any]:
        url_options = {name: value for name, value in parse_url(self.url).items() if name.startswith("ssl_")}
        return {"ssl_cert_reqs": "required", **url_options} if self.url.startswith("rediss:") else {}

    def build_cache_options(self, pool: dict[str, Any]) -> dict[str, Any]:
        # For `rediss:`, redis-py would select its plain TLS connection class, which never queries Sentinel.
        tls = {"connection_class": SentinelManagedSSLConnection} if self.tls_options else {}
        return {
            "CONNECTION_FACTORY": "django_redis.pool.SentinelConnectionFactory",
            "CONNECTION_POOL_KWARGS": {**pool, **tls, "service_name": self.name},
            "SENTINELS": self.addresses,
            "SENTINEL_KWARGS": self._build_sentinel_options(),
        }

    def build_broker_url(self) -> str:
        url_options = parse_url(self.url)
        username, password = (quote(url_options.get(name, ""), safe="") for name in ("username", "password"))
        hosts = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.addresses)
        return ";".join(f"sentinel://{username}:{password}@{host}/{url_options.get('db', 0)}" for host in hosts)

    def build_broker_options(self) -> dict[str, Any]:
        return {"master_name": self.name, "sentinel_kwargs": self._build_sentinel_options()}

    def _build_sentinel_options(self) -> dict[str, Any]:
        timeouts = {"socket_timeout": SENTINEL_TIMEOUT_SECONDS, "socket_connect_timeout": SENTINEL_TIMEOUT_SECONDS}
        return {
            "password": self.password or None,
            "protocol": 2,
            "ssl": bool(self.tls_options),
            **self.tls_options,
            **timeouts,
        }
