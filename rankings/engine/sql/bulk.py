"""Lookups, inserts, updates and deletes that take many rows in one statement."""

import re
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import accumulate, batched, chain, islice

import msgspec

from rankings.engine.sql.database import Database, Row
from rankings.engine.sql.pipeline import COMMIT, Statement


def prefetch_for_boards(lookups_by_database: Mapping[Database, Lookups]) -> None:
    """Runs every board's lookups in one round trip to PostgreSQL.

    Each board has its own Database on the shared connection, because not every result row has a board id.
    """
    queries = [
        (database, lookup, keys)
        for database, lookups in lookups_by_database.items()
        for lookup, keys in lookups.items()
    ]
    if queries and (first := queries[0][0]).is_postgres:
        results = first.run_pipeline([lookup.build_statement(keys) for _, lookup, keys in queries])
        for (database, lookup, keys), rows in zip(queries, results, strict=True):
            database.prefetched[lookup] = (keys, rows)


SMALL_BATCH_SIZE = 200
ROWS_PER_INSERT = 50

_to_json = msgspec.json.Encoder().encode
_find_control_escape = re.compile(r"\\[bfnrtu]").search


class _BulkStatement:
    """A statement that takes a list of rows."""

    def __init__(self, columns: str) -> None:
        self.names, self.types = zip(*(column.split() for column in columns.split(",")), strict=True)

    def build_unnest_sql(self, first: int) -> str:
        """Returns SQL for a PostgreSQL table of the rows, from array parameters numbered from `first`."""
        arrays = (f"${n}::{'text' if kind == 'bytea' else kind}[]" for n, kind in enumerate(self.types, first))
        return f"unnest({', '.join(arrays)}) AS input_rows({', '.join(f'c{n}' for n in range(len(self.names)))})"

    def list_value_expressions(self, is_postgres: bool) -> list[str]:
        if not is_postgres:
            return [f"?{n}" for n in range(1, len(self.names) + 1)]
        return [f"decode(c{n}, 'base64')" if kind == "bytea" else f"c{n}" for n, kind in enumerate(self.types)]


def _encode_arrays(rows: Collection[Row]) -> list[object]:
    # Between its brackets a JSON array is a PostgreSQL array, unless a text holds a control character. Encoding it so
    # is many times as fast as psycopg's list adapter.
    arrays: list[object] = []
    for column in zip(*rows, strict=True):
        items = _to_json(column)[1:-1].decode()
        arrays.append(list(column) if _find_control_escape(items) else "{" + items + "}")
    return arrays


class Lookup(_BulkStatement):
    """Finds rows by indexed columns, with one probe of the index for each key."""

    def __init__(self, table: str, by: str, select: str, suffix: str = "") -> None:
        super().__init__(by)
        where = f"{' AND '.join(f'{name} = c{n}' for n, name in enumerate(self.names))} {suffix}"
        keys = ", ".join(f"json_extract(value, '$[{n}]') AS c{n}" for n in range(len(self.names)))
        self.sqlite_text = f"SELECT {select} FROM (SELECT {keys} FROM json_each($1)) CROSS JOIN {table} WHERE {where}"
        # OFFSET 0 keeps the planner from turning the probes into a join over the whole table.
        probe = f"SELECT {select} FROM {table} WHERE {where} OFFSET 0"
        self.postgres_text = f"SELECT found.* FROM {self.build_unnest_sql(1)}, LATERAL ({probe}) AS found"

    def build_statement(self, keys: Collection[Row]) -> Statement:
        return Statement(self.postgres_text, _encode_arrays(keys))

    def __call__(self, database: Database, keys: Collection[Row]) -> list[Row]:
        """Returns the rows with `keys`. After a prefetch, the result may include the rows of other keys."""
        if not keys:
            return []
        if (prefetched := database.prefetched.pop(self, None)) and prefetched[0].issuperset(keys):
            return prefetched[1]
        if database.is_postgres:
            return database.run_pipeline([self.build_statement(keys)])[0]
        return database.fetch_rows(self.sqlite_text, _to_json(list(keys)).decode())


Lookups = Mapping[Lookup, set[Row]]


def run_with_prefetch(database: Database, statements: Sequence[Statement], lookups: Lookups) -> list[Row]:
    """Returns the last statement's rows. The lookups run after it, so their next calls will need no round trip."""
    results = database.run_pipeline([*statements, *(lookup.build_statement(keys) for lookup, keys in lookups.items())])
    rows, *lookup_results = results[len(statements) - 1 :]
    database.prefetched |= zip(lookups, zip(lookups.values(), lookup_results, strict=True), strict=True)
    return rows


class Write(_BulkStatement):
    def build_sql(self, is_postgres: bool, first: int = 1) -> str:
        raise NotImplementedError

    def run_on_sqlite(self, connection: sqlite3.Connection, rows: Collection[Row]) -> None:
        connection.executemany(self.build_sql(is_postgres=False), rows)

    def __call__(self, database: Database, rows: Collection[Row]) -> None:
        execute_writes(database, [(self, rows)])


class Insert(Write):
    def __init__(self, table: str, columns: str, on_conflict: str = "") -> None:
        super().__init__(columns)
        self.table, self.on_conflict = table, on_conflict and f"ON CONFLICT {on_conflict}"

    def build_sql(self, is_postgres: bool, first: int = 1) -> str:
        values = ", ".join(self.list_value_expressions(is_postgres))
        source = f"SELECT {values} FROM {self.build_unnest_sql(first)}" if is_postgres else f"VALUES ({values})"
        return f"INSERT INTO {self.table} ({', '.join(self.names)}) {source} {self.on_conflict}"

    def run_on_sqlite(self, connection: sqlite3.Connection, rows: Collection[Row]) -> None:
        """Inserts many rows with multi-row statements, and with literals for the constant columns."""
        if len(rows) <= SMALL_BATCH_SIZE or not connection.in_transaction:
            super().run_on_sqlite(connection, rows)
            return
        values, variables = [], []
        for column in zip(*rows, strict=True):
            first = column[0]
            if (first is None or isinstance(first, int)) and column.count(first) == len(column):
                values.append("NULL" if first is None else str(int(first)))
            else:
                values.append("?")
                variables.append(column)
        if not variables:
            super().run_on_sqlite(connection, rows)
            return
        parameters = chain.from_iterable(zip(*variables, strict=True))
        # OR FAIL needs no statement journal. After an error, the caller's rollback removes the rows before it.
        start = f"INSERT OR FAIL INTO {self.table} ({', '.join(self.names)}) VALUES"
        statement_count, remainder = divmod(len(rows), ROWS_PER_INSERT)
        for repeat, row_count in ((statement_count, ROWS_PER_INSERT), (remainder, 1)):
            text = f"{start} {', '.join([f'({", ".join(values)})'] * row_count)} {self.on_conflict}"
            connection.executemany(text, islice(batched(parameters, row_count * len(variables), strict=True), repeat))

    def insert_and_count(self, database: Database, rows: Collection[Row]) -> int:
        """Inserts `rows`, and returns how many were inserted."""
        if database.is_postgres:
            statement = f"WITH added AS ({self.build_sql(True)} RETURNING 1) SELECT count(*) FROM added"
            return database.run_pipeline([Statement(statement, _encode_arrays(rows))])[0][0][0]
        before = database.connection.connection.total_changes
        self(database, rows)
        return database.connection.connection.total_changes - before


class Update(Write):
    """The first column is the key."""

    def __init__(self, table: str, columns: str) -> None:
        super().__init__(columns)
        self.table = table

    def build_sql(self, is_postgres: bool, first: int = 1) -> str:
        key, *others = (
            f"{name} = {value}"
            for name, value in zip(self.names, self.list_value_expressions(is_postgres), strict=True)
        )
        source = f"FROM {self.build_unnest_sql(first)}" if is_postgres else ""
        return f"UPDATE {self.table} SET {', '.join(others)} {source} WHERE {key}"


class Delete(Write):
    def __init__(self, table: str, by: str) -> None:
        super().__init__(by)
        self.table = table

    def build_sql(self, is_postgres: bool, first: int = 1) -> str:
        match = " AND ".join(
            f"{name} = {v}" for name, v in zip(self.names, self.list_value_expressions(is_postgres), strict=True)
        )
        return (
            f"DELETE FROM {self.table} {f'USING {self.build_unnest_sql(first)}' if is_postgres else ''} WHERE {match}"
        )


def execute_writes(
    database: Database, writes: Sequence[tuple[Write, Collection[Row]]], *, then_commit: bool = False
) -> None:
    """Runs `writes`, which must not touch any row twice, in one round trip on PostgreSQL.

    Pass `then_commit` only as the last statement of an outermost `atomic` block, whose own commit may then be a
    no-op.
    """
    writes = [(statement, rows) for statement, rows in writes if rows]
    if not writes:
        return
    if not database.is_postgres:
        database.connection.ensure_connection()
        with database.connection.wrap_database_errors:
            for statement, rows in writes:
                statement.run_on_sqlite(database.connection.connection, rows)
        return
    text = _combine_writes(*(statement for statement, _ in writes))
    params = [array for _, rows in writes for array in _encode_arrays(rows)]
    if all(len(rows) <= SMALL_BATCH_SIZE for _, rows in writes):
        database.run_pipeline([Statement(text, params), *[COMMIT] * then_commit])
    else:
        # A large batch is replanned for the tables' current sizes.
        database.fetch_rows(text, *params)


@cache
def _combine_writes(*writes: Write) -> str:
    first_parameters = accumulate((len(write.names) for write in writes), initial=1)
    parts = [
        f"w{first} AS ({write.build_sql(True, first)})" for write, first in zip(writes, first_parameters, strict=False)
    ]
    return f"WITH {', '.join(parts)} SELECT"
