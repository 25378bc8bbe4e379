"""Django's SQLite backend, with fair queueing of writers.

SQLite's busy handler lets a continuous writer starve another for seconds. Here every transaction first acquires a
file lock, which the kernel releases if the process dies.
"""

import fcntl
import time
from typing import IO

from django.db.backends.sqlite3 import base

from rankings.engine.sql.lock_timeouts import LockTimeout, get_lock_timeout_ms, is_lock_timeout

MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.0001, 0.005


class DatabaseWrapper(base.DatabaseWrapper):
    _writer_lock: IO[bytes] | None = None

    def _start_transaction_under_autocommit(self) -> None:
        deadline = time.monotonic() + get_lock_timeout_ms() / 1000
        # The next writer holds the `door` lock while it waits for the `turn` lock, so the last writer cannot overtake
        # it.
        with self._acquire_file_lock("door", deadline):
            self._writer_lock = self._acquire_file_lock("turn", deadline)
        try:
            # A write in autocommit mode, or by another program, acquires SQLite's lock without ours.
            self.connection.execute(f"PRAGMA busy_timeout = {max(1, int(1000 * (deadline - time.monotonic())))}")
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException as error:
            self._release_writer_lock()
            if is_lock_timeout(error):
                raise LockTimeout from error
            raise
        finally:
            self.connection.execute(f"PRAGMA busy_timeout = {1000 * self.settings_dict['OPTIONS']['timeout']}")

    def _acquire_file_lock(self, name: str, deadline: float) -> IO[bytes]:
        """Acquires the file lock `name`. It polls, because a blocking flock cannot time out at `deadline`."""
        file = open(f"{self.settings_dict['NAME']}-{name}", "ab", buffering=0)  # noqa: SIM115
        started_at = time.monotonic()
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return file
            except BlockingIOError:
                if (now := time.monotonic()) > deadline:
                    file.close()
                    raise LockTimeout from None
                time.sleep(min(MIN_POLL_SECONDS + (now - started_at) / 20, MAX_POLL_SECONDS))

    def _release_writer_lock(self) -> None:
        if self._writer_lock:
            self._writer_lock.close()
            self._writer_lock = None

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]
        self._release_writer_lock()

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._release_writer_lock()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._release_writer_lock()
