import os
import shutil
import sqlite3
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import connection
from django.template.defaultfilters import pluralize

from leaderboard_site import data_directory
from rankings.engine.sql.backups import BackupSummary, copy_sqlite
from rankings.rules.periods import to_datetime


class Command(BaseCommand):
    help = "Copies the SQLite data directory, safely while serving. The copy can be used as BANZUKE_HOME."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("output_directory", type=Path, help="where the copy goes; it must not exist yet")

    def handle(self, *, output_directory: Path, **_: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError(
                'This copies SQLite installs. For PostgreSQL: pg_dump -Fc -f banzuke.dump "$DATABASE_URL"'
            )
        if os.path.lexists(output_directory):
            raise CommandError(f"{output_directory} already exists. Name a new directory.")
        output_directory.parent.mkdir(parents=True, exist_ok=True)
        # The directory is renamed last, so a backup under its final name is always complete.
        temporary_directory = Path(tempfile.mkdtemp(prefix=f".{output_directory.name}-", dir=output_directory.parent))
        try:
            summary = copy_sqlite(data_directory.create_database_file(temporary_directory))
            data_directory.copy_secret_key(settings.HOME, temporary_directory)
            temporary_directory.rename(output_directory)
        except sqlite3.Error as error:
            raise CommandError(f"The backup failed: {error}.") from None
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)
        descriptor = os.open(output_directory.parent, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
        self.stdout.write(f"Backed up {settings.HOME} to {output_directory}.")
        self.stdout.write(describe_backup(summary))


def describe_backup(summary: BackupSummary) -> str:
    counts = {"board": summary.boards, "player": summary.players, "play": summary.plays}
    count_text = ", ".join(f"{count:,} {noun}{pluralize(count)}" for noun, count in counts.items())
    if not summary.written_at:
        return f"It holds {count_text}."
    return f"It holds {count_text}. A board last changed at {to_datetime(summary.written_at):%Y-%m-%d %H:%M:%S} UTC."
