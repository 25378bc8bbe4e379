"""Django's PostgreSQL backend, with `SESSION_SETTINGS` for each new connection and one exception for every outage.

libpq's `options` would also apply those settings, but PgBouncer rejects a client that sends them.
"""

from functools import cached_property
from typing import Any

from django.db import OperationalError
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg import Connection, errors

from rankings.engine.sql.server import configure_session

# The first has no SQLSTATE, as when libpq detects a lost connection. psycopg classes the others as InternalError.
_OUTAGE_ERROR_TYPES = (errors.DatabaseError, errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout)


class _ErrorWrapper(DatabaseErrorWrapper):
    """Raises OperationalError, which callers convert to a 503, for every error that a later retry may avoid."""

    def __exit__(self, error_type: Any, error: Any, traceback: Any) -> None:
        if error_type in _OUTAGE_ERROR_TYPES:
            self.wrapper.errors_occurred = True  # type: ignore[attr-defined]
            raise OperationalError(*error.args) from error
        super().__exit__(error_type, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _ErrorWrapper(self)

    def get_connection_params(self) -> dict[str, Any]:
        # Once psycopg prepares statements itself, each rollback deallocates all of them, including the pipeline's.
        return super().get_connection_params() | {"prepare_threshold": None}

    def _configure_connection(self, connection: Connection) -> bool:
        """Runs once for each connection, pooled or not. Returns whether there may be something to commit."""
        super()._configure_connection(connection)  # type: ignore[misc]
        configure_session(connection, self.settings_dict["SESSION_SETTINGS"])
        return True
