"""Per-thread timeouts for database locks."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import OperationalError
from psycopg.errors import LockNotAvailable

_thread = threading.local()


class LockTimeout(OperationalError):
    """A lock was not acquired in time. The transaction is rolled back, so nothing of it is stored."""

    def __init__(self) -> None:
        super().__init__("Another writer has held its lock for too long.")


def is_lock_timeout(error: BaseException) -> bool:
    """Returns whether `error` is a LockTimeout, or was caused by SQLITE_BUSY or PostgreSQL's LockNotAvailable."""
    cause = error.__cause__
    if isinstance(cause, sqlite3.OperationalError):
        return cause.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return isinstance(error, LockTimeout) or isinstance(cause, LockNotAvailable)


@contextmanager
def set_lock_timeout(seconds: float) -> Iterator[None]:
    """Sets the timeout to `seconds` for the locks that this thread acquires in the block."""
    _thread.seconds = seconds
    try:
        yield
    finally:
        del _thread.seconds


def get_lock_timeout_ms() -> int:
    # In PostgreSQL, 0 disables the timeout. Even an uncontended lock takes some time to acquire.
    return max(50, int(1000 * getattr(_thread, "seconds", settings.LOCK_SECONDS)))
