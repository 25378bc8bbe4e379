"""The address that the web server listens on, and the names under which it is reached."""

import contextlib
import errno
import http.client
import ipaddress
import socket
from dataclasses import dataclass
from typing import Self

from django.conf import settings
from django.core.management import CommandError

from leaderboard_site import environment


@dataclass(frozen=True)
class Listener:
    address: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    @classmethod
    def reserve_port(cls, host: str, port: int, cleanup: contextlib.ExitStack) -> Self:
        """Reserves `port` against any other `serve` until `cleanup` closes. Raises CommandError if it is in use.

        granian sets SO_REUSEPORT, so two servers would silently share a port, and it binds seconds after this check.
        The lock is a UDP socket on the same address, which is never read. Unlike a lock file, it applies across users
        and homes, follows the kernel's rules for overlapping addresses, and does not block granian's TCP bind.
        """
        try:
            address_infos = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            family, *_, address = min(address_infos, key=lambda entry: entry[0] != socket.AF_INET)
            cleanup.enter_context(socket.socket(family, socket.SOCK_DGRAM)).bind(address)
            with socket.create_server(address, family=family):
                return cls(ipaddress.ip_address(address[0]), port)
        except UnicodeError:
            raise CommandError(f"--host {host!r} is not a host name or an address.") from None
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise CommandError(f"Port {port} on {host} is already in use. Choose another with --port.") from None
            raise CommandError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None

    @property
    def local_host(self) -> str:
        """Returns the URL host with which this machine reaches the server."""
        if self.address.is_unspecified:
            return "127.0.0.1" if self.address.version == 4 else "[::1]"
        return str(self.address) if self.address.version == 4 else f"[{self.address}]"

    @property
    def allowed_hosts(self) -> list[str]:
        if environment.get_text("BANZUKE_ALLOWED_HOSTS"):
            return settings.ALLOWED_HOSTS
        # On loopback, the host check prevents DNS rebinding. On other addresses the machine's names are unknown.
        return [*settings.ALLOWED_HOSTS, self.local_host] if self.address.is_loopback else ["*"]

    @property
    def url(self) -> str:
        """Returns the base URL for the startup message."""
        names = [name.lstrip(".") for name in environment.get_list("BANZUKE_ALLOWED_HOSTS") if name != "*"]
        host = names[0] if names else self.local_host
        return f"https://{host}" if settings.SECURE_SSL_REDIRECT else f"http://{host}:{self.port}"

    def is_serving(self) -> bool:
        connection = http.client.HTTPConnection(f"{self.local_host}:{self.port}", timeout=1)
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
        return False
