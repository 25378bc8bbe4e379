from collections.abc import Sequence
from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.sql.compiler import SQLCompiler


class ExactTextField(models.CharField):
    """Text that compares byte by byte on every database, whatever its locale."""

    def __init__(self, *args: Any, max_length: int = 128, **kwargs: Any) -> None:
        super().__init__(*args, max_length=max_length, **kwargs)

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return 'text COLLATE "C"' if connection.vendor == "postgresql" else "text"

    def cast_db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "text"

    def get_placeholder_sql(self, value: Any, compiler: SQLCompiler, _: object) -> tuple[str, Sequence[Any]]:
        """Prevents `bulk_create` from casting to an array of `db_type`, which PostgreSQL rejects with a collation."""
        return compiler.compile(value) if hasattr(value, "as_sql") else ("%s", [value])
