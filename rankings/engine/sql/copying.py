"""Reading every model's table from either database, and filling an empty PostgreSQL with them."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC
from decimal import Decimal
from ipaddress import ip_address
from typing import Any, NamedTuple
from uuid import UUID

from django.apps import apps
from django.db.models import Field, Model

from rankings.engine.sql.database import Database, Row

# A batch is as many rows as fit in this many characters or bytes, going by the table's widest row.
BATCH_WIDTH, MAX_BATCH_ROWS = 4_000_000, 10_000

_UNBOUNDED_FIELD_TYPES = ("BinaryField", "JSONField", "TextField")
# psycopg would return these types as objects. Text from either database goes into COPY unchanged.
_POSTGRES_CASTS = {
    "JSONField": "CAST({} AS text)",
    "GenericIPAddressField": "host({})",
    "UUIDField": "CAST({} AS text)",
}
# The statements that drop and create each index, or its unique constraint, unless a key depends on it.
_SECONDARY_INDEXES = """
    SELECT
        CASE WHEN conname IS NULL THEN format('DROP INDEX %s', indexrelid::regclass)
            ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', indrelid::regclass, conname) END,
        CASE WHEN conname IS NULL THEN pg_get_indexdef(indexrelid)
            ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', indrelid::regclass, conname, pg_get_constraintdef(oid))
        END
    FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid
    WHERE indrelid = ANY($1::text[]::regclass[])
        AND indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE contype <> 'u')
"""


def _canonicalize_json(text: str) -> str:
    """Returns a canonical form of the JSON `text`, because jsonb reorders keys and writes 1e2 as 100."""

    def parse_number(digits: str) -> list[object]:
        return [None, Decimal(digits).as_integer_ratio()]

    return json.dumps(json.loads(text, parse_float=parse_number, parse_int=parse_number), sort_keys=True)


# By field type, the function that makes a value from either database compare equal.
_NORMALIZERS: dict[str, Callable[[Any], object]] = {
    "DateTimeField": lambda time: time.replace(tzinfo=time.tzinfo or UTC),
    "GenericIPAddressField": ip_address,
    "JSONField": _canonicalize_json,
    "UUIDField": UUID,
}


class TableSize(NamedTuple):
    rows: int
    batch: int  # rows in each batch


class Table:
    def __init__(self, model: type[Model]) -> None:
        self.model, self.name = model, model._meta.db_table
        fields: list[Field] = [field for field in model._meta.local_concrete_fields if not field.generated]
        self.field_types = {f'"{field.column}"': field.get_internal_type() for field in fields}

    def measure_size(self, database: Database) -> TableSize:
        unbounded_columns = [
            column for column, field_type in self.field_types.items() if field_type in _UNBOUNDED_FIELD_TYPES
        ]
        lengths = [f"coalesce(length({self._build_column_sql(database, column)}), 0)" for column in unbounded_columns]
        [(rows, max_width)] = database.fetch_rows(
            f'SELECT count(*), max({" + ".join(lengths) or 0}) FROM "{self.name}"'
        )
        return TableSize(rows, max(1, min(MAX_BATCH_ROWS, BATCH_WIDTH // (max_width or 1))))

    def iter_batches(self, database: Database, size: TableSize) -> Iterator[list[Row]]:
        columns = ", ".join(self._build_column_sql(database, column) for column in self.field_types)
        return database.iter_batches(f'SELECT {columns} FROM "{self.name}"', size=size.batch)

    def _build_column_sql(self, database: Database, column: str) -> str:
        return _POSTGRES_CASTS.get(self.field_types[column], "{}").format(column) if database.is_postgres else column

    def compute_checksum(self, rows: list[Row]) -> int:
        """Returns a hash of `rows` that can be summed over batches in any order. It is valid only in this process."""
        columns: list[Iterable[object]] = list(zip(*rows, strict=True))
        for index, field_type in enumerate(self.field_types.values()):
            if convert := _NORMALIZERS.get(field_type):
                columns[index] = [None if value is None else convert(value) for value in columns[index]]
        return sum(map(hash, zip(*columns, strict=True)))

    def write_rows(self, target: Database, rows: list[Row]) -> None:
        # One COPY for each batch, because libpq buffers without limit what the server has not yet read.
        statement = f'COPY "{self.name}" ({", ".join(self.field_types)}) FROM STDIN'
        with target.connection.wrap_database_errors, target.connection.connection.cursor().copy(statement) as copy:
            for row in rows:
                copy.write_row(row)

    def copy_sequence(self, source: Database, target: Database) -> None:
        """Sets the sequence in `target` to the last id that `source` issued, so that no deleted row's id is reused."""
        if not (field := self.model._meta.auto_field):
            return
        sequence = "pg_get_serial_sequence($1, $2)"
        if source.is_postgres:
            last = source.fetch_value(f"SELECT pg_sequence_last_value({sequence})", self.name, field.column)
        else:
            last = source.fetch_value("SELECT seq FROM sqlite_sequence WHERE name = $1", self.name)
        max_id_query = f'SELECT max("{field.column}") FROM "{self.name}"'
        target.fetch_rows(
            f"SELECT setval({sequence}, greatest($3::bigint, ({max_id_query}), 1))", self.name, field.column, last
        )


def list_tables() -> list[Table]:
    models = apps.get_models(include_auto_created=True)
    return [Table(model) for model in models if model._meta.managed and not model._meta.proxy]


def has_rows(database: Database, table_name: str) -> bool:
    return bool(database.fetch_rows(f'SELECT 1 FROM "{table_name}" LIMIT 1'))


def get_encoding(target: Database) -> str:
    return target.fetch_value("SHOW server_encoding")


def lock_tables(target: Database, tables: list[Table]) -> None:
    target.fetch_rows(f"LOCK {_join_table_names(tables)}")


def truncate_tables(target: Database, tables: list[Table]) -> None:
    target.fetch_rows(f"TRUNCATE {_join_table_names(tables)}")


@contextmanager
def defer_indexes(target: Database, tables: list[Table]) -> Iterator[None]:
    """Drops the secondary indexes and recreates them after the block, which is faster than updating them row by row."""
    indexes = target.fetch_rows(_SECONDARY_INDEXES, [table.name for table in tables])
    for drop, _ in indexes:
        target.fetch_rows(drop)
    yield
    # A table whose foreign keys are still to be checked cannot be altered.
    target.fetch_rows("SET CONSTRAINTS ALL IMMEDIATE")
    for _, create in indexes:
        target.fetch_rows(create)


def analyze_tables(target: Database, tables: list[Table]) -> None:
    target.fetch_rows(f"ANALYZE {_join_table_names(tables)}")


def _join_table_names(tables: list[Table]) -> str:
    return ", ".join(f'"{table.name}"' for table in tables)
