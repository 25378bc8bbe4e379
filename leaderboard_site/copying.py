"""Copying a whole install into an empty PostgreSQL database, in one transaction that is checked before it commits."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing

from django.conf import settings
from django.contrib.auth.models import Group, Permission
from django.contrib.contenttypes.models import ContentType
from django.core.management import CommandError
from django.db import DatabaseError, DataError, IntegrityError
from django.db.migrations.recorder import MigrationRecorder
from django.db.utils import ConnectionHandler

from leaderboard_site import environment
from leaderboard_site.logs import format_error_line
from leaderboard_site.stack.supervisor import CODE_DIRECTORY
from rankings.engine.sql import copying
from rankings.engine.sql.copying import Table, TableSize
from rankings.engine.sql.database import Database, Row
from rankings.models import BoardState, JournalEntry

# Called with the step's name, the count of processed rows, and the total row count.
Progress = Callable[[str, int, int], None]

# Migrations insert rows in these tables, so they do not count as data. The source's rows replace them.
TABLES_FILLED_BY_MIGRATIONS = {
    model._meta.db_table
    for model in (MigrationRecorder.Migration, ContentType, Permission, Group, Group.permissions.through)
}
# The target's own timeouts suit requests. A copy limits only the wait for a lock.
TARGET_SESSION_SETTINGS = {"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "lock_timeout": "10s"}


def copy_install(url: str, progress: Progress) -> dict[Table, TableSize]:
    """Copies every table to the database at `url`, and returns their sizes. On failure no row is committed."""
    database = environment.parse_postgres_url("The target", url) | {"SESSION_SETTINGS": TARGET_SESSION_SETTINGS}
    tables = copying.list_tables()
    with closing(ConnectionHandler({"default": database})["default"]) as connection:
        try:
            connection.ensure_connection()
        except DatabaseError as error:
            raise CommandError(f"The target is unavailable: {format_error_line(error)}") from None
        target = Database(connection)
        _check_target(target, tables)
        _migrate_target(url)

        connection.set_autocommit(False)
        copying.lock_tables(target, tables)
        _check_target(target, tables)  # a running install may have written to it since
        copying.truncate_tables(target, tables)
        sizes = _copy_and_verify(Database(), target, tables, progress)
        connection.commit()
    return sizes


def _check_target(target: Database, tables: list[Table]) -> None:
    if (encoding := copying.get_encoding(target)) != "UTF8":
        raise CommandError(f"The target's encoding is {encoding}. Create it with `--encoding UTF8`.")
    expected_names = {table.name for table in tables}
    for name in sorted(set(target.connection.introspection.table_names()) - TABLES_FILLED_BY_MIGRATIONS):
        if name not in expected_names or copying.has_rows(target, name):
            raise CommandError(f"The target is not empty: its table {name} is in use. Name a new database.")


def _migrate_target(url: str) -> None:
    # Runs in a subprocess, because data migrations use the default database.
    result = subprocess.run(
        [sys.executable, "-c", "from leaderboard_site.cli import main; main()", "migrate", "--skip-checks"],
        env=os.environ | {"DATABASE_URL": url, "BANZUKE_HOME": str(settings.HOME)},
        cwd=CODE_DIRECTORY,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise CommandError(f"The target's tables could not be created: {cause}")


def _copy_and_verify(
    source: Database, target: Database, tables: list[Table], progress: Progress
) -> dict[Table, TableSize]:
    source_checksums = dict.fromkeys(tables, 0)
    with copying.defer_indexes(target, tables), source.read_snapshot():
        sizes = {table: table.measure_size(source) for table in tables}
        for table, rows in _iter_batches(source, sizes, "copying", progress):
            try:
                table.write_rows(target, rows)
            except (DataError, IntegrityError) as error:
                raise CommandError(f"PostgreSQL rejected a row of {table.name}: {format_error_line(error)}") from None
            source_checksums[table] += table.compute_checksum(rows)
        for table in tables:
            table.copy_sequence(source, target)

    if differing := _find_differing_tables(source_checksums, _iter_batches(target, sizes, "verifying", progress)):
        raise CommandError(f"The copy of {differing[0].name} differs from its source, so nothing was kept.")
    copying.analyze_tables(target, tables)
    # The worker prunes the journal even on an idle install, and that loses no data.
    compared_sizes = {table: size for table, size in sizes.items() if table.model is not JournalEntry}
    _check_unchanged(source, compared_sizes, source_checksums, progress)
    # A play may have been stored during that check. Each play updates BoardState, so that is checked again.
    board_state_sizes = {table: size for table, size in sizes.items() if table.model is BoardState}
    _check_unchanged(source, board_state_sizes, source_checksums, lambda *_: None)
    return sizes


def _check_unchanged(
    source: Database, sizes: dict[Table, TableSize], source_checksums: dict[Table, int], progress: Progress
) -> None:
    with source.read_snapshot():
        changed = _find_differing_tables(
            {table: source_checksums[table] for table in sizes}, _iter_batches(source, sizes, "rereading", progress)
        )
    if changed:
        names = ", ".join(table.name for table in changed)
        raise CommandError(f"The source changed meanwhile ({names}), so nothing was kept. Stop `serve` and try again.")


def _iter_batches(
    database: Database, sizes: dict[Table, TableSize], step: str, progress: Progress
) -> Iterator[tuple[Table, list[Row]]]:
    done_count, total_count = 0, sum(size.rows for size in sizes.values())
    for table, size in sizes.items():
        for rows in table.iter_batches(database, size):
            yield table, rows
            done_count += len(rows)
            progress(step, done_count, total_count)


def _find_differing_tables(checksums: dict[Table, int], batches: Iterator[tuple[Table, list[Row]]]) -> list[Table]:
    """Returns the tables for which the checksum of `batches` differs from the one in `checksums`."""
    actual_checksums = dict.fromkeys(checksums, 0)
    for table, rows in batches:
        actual_checksums[table] += table.compute_checksum(rows)
    return [table for table in checksums if actual_checksums[table] != checksums[table]]
