"""Plain SQL with `$1` parameters on either database, and read-only snapshots."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import Any

from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import RawCursor, RawServerCursor

from rankings.engine.sql.pipeline import Row as Row
from rankings.engine.sql.pipeline import Statement, run_pipeline

# A statement that cannot avoid a sort then looks so costly that PostgreSQL would compile it, unless `jit` is off too.
_DISABLED_PLANNER_SETTINGS = ("enable_seqscan", "enable_bitmapscan", "enable_sort", "jit")


@contextmanager
def read_with_index_order(database: Database) -> Iterator[Database]:
    """Opens a snapshot in which an ORDER BY with a LIMIT uses an index scan.

    Until a newly filled table is analyzed, PostgreSQL estimates few rows in any range, and sorts them all.
    """
    with database.read_snapshot():
        if database.is_postgres:
            database.fetch_rows(
                "SELECT " + ", ".join(f"set_config('{name}', 'off', true)" for name in _DISABLED_PLANNER_SETTINGS)
            )
        yield database


_cursor_numbers = count()


class Database:
    def __init__(self, connection: BaseDatabaseWrapper | None = None) -> None:
        self.connection = connection or connections[DEFAULT_DB_ALIAS]
        self.is_postgres = self.connection.vendor == "postgresql"
        self.prefetched: dict[object, tuple[set[Row], list[Row]]] = {}

    def fetch_rows(self, statement: str, *params: object) -> list[Row]:
        if self.connection.connection is None:
            self.connection.ensure_connection()
        with self.connection.wrap_database_errors:
            if not self.is_postgres:
                return self._execute_on_sqlite(statement, params).fetchall()
            cursor = RawCursor(self.connection.connection)
            cursor.execute(statement, params, binary=True)
            return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def run_pipeline(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """Runs `statements` in one round trip, and returns the rows of each. PostgreSQL only."""
        if self.connection.connection is None:
            self.connection.ensure_connection()
        with self.connection.wrap_database_errors:
            return run_pipeline(self.connection.connection, statements)

    def fetch_value(self, statement: str, *params: object) -> Any:
        rows = self.fetch_rows(statement, *params)
        return rows[0][0] if rows else None

    def iter_batches(self, statement: str, *params: object, size: int = 10_000) -> Iterator[list[Row]]:
        """Streams a large result. On PostgreSQL, only inside a transaction or a snapshot."""
        self.connection.ensure_connection()
        with self.connection.wrap_database_errors:
            if self.is_postgres:
                cursor = RawServerCursor(self.connection.connection, f"stream_{next(_cursor_numbers)}")
                cursor.execute(statement, params, binary=True)
            else:
                cursor = self._execute_on_sqlite(statement, params)
            try:
                while batch := cursor.fetchmany(size):
                    yield batch
            finally:
                # A reader that stopped early may get here after its connection has closed.
                with suppress(self.connection.Database.Error):  # type: ignore[attr-defined]
                    cursor.close()

    def _execute_on_sqlite(self, statement: str, params: Sequence[object]) -> Any:
        return self.connection.connection.execute(statement, {str(n): param for n, param in enumerate(params, 1)})

    @contextmanager
    def read_snapshot(self, seconds: float | None = None) -> Iterator[Database]:
        """Runs the block in a read-only snapshot, which blocks no writer. After `seconds`, reads raise
        OperationalError.
        """
        if self.connection.in_atomic_block:
            yield self
            return
        self.fetch_rows("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if self.is_postgres else "BEGIN DEFERRED")
        raw_connection = self.connection.connection
        try:
            if seconds and self.is_postgres:
                # No parallel workers, so that these fallback reads leave CPU for loading the ranking into Redis.
                disable_parallelism = "set_config('max_parallel_workers_per_gather', '0', true)"
                self.fetch_rows(
                    f"SELECT set_config('statement_timeout', $1, true), {disable_parallelism}", str(int(seconds * 1000))
                )
            elif seconds:
                deadline = time.monotonic() + seconds
                raw_connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            yield self
        finally:
            if not self.is_postgres:
                raw_connection.set_progress_handler(None, 0)
            with suppress(Error), self.connection.wrap_database_errors:
                raw_connection.rollback()


@contextmanager
def open_snapshot() -> Iterator[Database]:
    """Opens a snapshot on a separate connection, so that this thread can write meanwhile."""
    with (
        closing(connections.create_connection(DEFAULT_DB_ALIAS)) as connection,
        Database(connection).read_snapshot() as snapshot,
    ):
        yield snapshot
