"""Applies pending migrations exactly once, even if several processes start concurrently."""

import contextlib
import fcntl
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from rankings.engine.sql.server import acquire_migration_lock


def is_installed() -> bool:
    """Returns whether any migration of `rankings` has been applied to this database."""
    return any(app == "rankings" for app, _ in MigrationRecorder(connection).applied_migrations())


def migrate_if_needed() -> None:
    # Concurrent switches of a new SQLite file to WAL fail instead of waiting, so SQLite locks before any query.
    if connection.vendor == "postgresql" and _is_current():
        return
    with _lock_migrations():
        if not _is_current():
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


def _is_current() -> bool:
    """Returns whether all migrations are applied. It compares file names, since imports would slow each command."""
    expected_migrations = {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }
    return expected_migrations <= MigrationRecorder(connection).applied_migrations().keys()


@contextlib.contextmanager
def _lock_migrations() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with acquire_migration_lock():
            yield
    else:
        with open(settings.HOME / "migrate.lock", "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
