"""Online backups of a SQLite database."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from django.db import connection


class BackupSummary(NamedTuple):
    boards: int
    players: int
    plays: int
    written_at: int | None  # when any board last changed


def copy_sqlite(target: Path) -> BackupSummary:
    """Copies the database into the empty file `target`, and checks the copy. Its schema may be an earlier release's."""
    connection.ensure_connection()
    with closing(sqlite3.connect(target)) as copy:
        copy.execute("PRAGMA fullfsync=ON")
        # A single step reads one snapshot, which blocks no writer in WAL mode.
        connection.connection.backup(copy)
        if (check_result := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(check_result)
        counts = copy.execute(
            "SELECT (SELECT count(slug) FROM rankings_board), (SELECT count(*) FROM players_player), "
            "(SELECT count(*) FROM rankings_play), (SELECT max(written_at) FROM rankings_head)"
        )
        return BackupSummary(*counts.fetchone())
