"""PostgreSQL's settings, and the migration lock."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from django.db import connection
from psycopg import Connection

_MIGRATION_LOCK = int.from_bytes(b"banzuke")


def configure_session(session: Connection, values: Mapping[str, str]) -> None:
    session.execute(
        "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) AS given(name, value)",
        [list(values), list(values.values())],
    )


def read_server_settings() -> dict[str, str]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT name, setting FROM pg_settings")
        return dict(cursor.fetchall())


@contextmanager
def acquire_migration_lock() -> Iterator[None]:
    """Acquires the lock on a separate connection, whose closing releases it even if the migration fails."""
    with closing(connection.copy()) as lock_connection, lock_connection.cursor() as cursor:
        # Another node's migration of a large install takes longer than a write may wait.
        cursor.execute("SET lock_timeout = '1h'")
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        yield
