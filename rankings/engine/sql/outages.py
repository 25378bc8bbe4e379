"""Health checks of the database, and detection of outages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection, transaction

# A statement that has not returned after this long counts as failed.
OVERDUE_SECONDS = 1.0
# For this long into an outage, loaded rankings are served without being checked against SQL.
UNCHECKED_SECONDS = 300

_unavailable_since: float | None = None


@contextmanager
def monitor_sql() -> Iterator[None]:
    """Marks SQL unavailable from when a statement in the block fails or is overdue, until a later one succeeds.

    The block itself has no time limit, because a busy process may load many boards in it.
    """

    def execute_monitored(execute: Callable[..., Any], *statement: Any) -> Any:
        with _track_sql_call():
            return execute(*statement)

    # The first statement also has to connect.
    with _track_sql_call(), connection.execute_wrapper(execute_monitored):
        yield


@contextmanager
def _track_sql_call() -> Iterator[None]:
    global _unavailable_since
    _unavailable_since = _unavailable_since or time.monotonic() + OVERDUE_SECONDS
    try:
        yield
    except BaseException:
        _unavailable_since = min(_unavailable_since or inf, time.monotonic())
        raise
    _unavailable_since = None


def is_sql_unavailable(for_seconds: float = 0) -> bool:
    since = _unavailable_since
    return since is not None and time.monotonic() >= since + for_seconds


def should_serve_unchecked() -> bool:
    """Returns whether reads now use cached boards and Redis without checking them against SQL."""
    since = _unavailable_since
    return since is not None and 0 <= time.monotonic() - since < UNCHECKED_SECONDS


def drop_stale_connections() -> None:
    """Drains the pool after a connection has failed: the others are probably closed too, and would each fail a
    request.
    """
    pool = getattr(connection, "pool", None)
    if pool and connection.connection is not None and connection.connection.closed:
        pool.drain()


def is_database_reachable() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        drop_stale_connections()
        return False
    return True


def is_database_writable() -> bool:
    """Commits a write that changes no row, with the same lock timeout as a play."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("UPDATE rankings_head SET number = number WHERE false")
            if connection.vendor == "sqlite":
                # This statement writes to the disk, which may be full.
                cursor.execute("PRAGMA user_version = 0")
    except DatabaseError:
        drop_stale_connections()
        return False
    return True
