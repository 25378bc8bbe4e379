"""A deadline for a whole HTTP request. The timeouts of `requests` restart with each received byte."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import requests
from urllib3.poolmanager import pool_classes_by_scheme


@contextmanager
def enforce_deadline(seconds: float, session: requests.Session) -> Iterator[None]:
    """Shuts down each connection of `session` `seconds` after it opens, and then raises requests.Timeout."""
    timed_out = threading.Event()

    def shut_down_socket(connection: socket.socket) -> None:
        timed_out.set()
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def create_pool_class(pool_class: Any) -> type:
        class Connection(pool_class.ConnectionCls):
            def _new_conn(self) -> socket.socket:
                new_socket = super()._new_conn()
                # Duplicate the socket, because starting TLS detaches the original.
                timer = threading.Timer(seconds, shut_down_socket, [timers.enter_context(new_socket.dup())])
                timers.callback(timer.cancel)
                timer.start()
                return new_socket

        return type(pool_class.__name__, (pool_class,), {"ConnectionCls": Connection})

    with ExitStack() as timers:
        pools = {scheme: create_pool_class(pool_class) for scheme, pool_class in pool_classes_by_scheme.items()}
        for adapter in session.adapters.values():
            adapter.poolmanager.pool_classes_by_scheme = pools  # type: ignore[attr-defined]
        try:
            yield
        finally:
            # A response that is truncated within its headers parses as a complete one.
            if timed_out.is_set():
                raise requests.Timeout
