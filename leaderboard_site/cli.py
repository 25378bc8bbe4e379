"""`banzuke X` and `python manage.py X`: Django's commands, on a migrated database, with failures as one line."""

import atexit
import os
import shutil
import signal
import sys
import tempfile
from importlib.metadata import version
from typing import Any, NoReturn

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, ManagementUtility, get_commands
from django.db import DatabaseError, InterfaceError, OperationalError

from leaderboard_site import data_directory, environment
from leaderboard_site.logs import format_error_line
from leaderboard_site.tuning import configure_gc
from rankings.rules.problems import Problem

# It needs the app registry, which `main` loads.
lazy from leaderboard_site import schema

OUR_APPS = ("leaderboard_site", "players", "rankings")
# Django's other commands need no tables, or are for managing migrations by hand.
DJANGO_COMMANDS_WITH_TABLES = ("dumpdata", "flush", "loaddata", "shell")
# `serve` migrates once the database is available. A backup taken before an upgrade must keep the old schema.
COMMANDS_WITHOUT_MIGRATION = ("backup", "collectstatic", "findstatic", "serve")
# In the wrong working directory, as under cron, these would create an empty install and report on it.
COMMANDS_REQUIRING_INSTALL = ("backup", "copy_to", "export_plays", "export_ranking", "verify")


class Utility(ManagementUtility):
    def fetch_command(self, subcommand: str) -> BaseCommand:
        command = super().fetch_command(subcommand)
        app = get_commands()[subcommand]
        if app in OUR_APPS:
            # The checks import every view, which is slow; `serve` and `check` run them.
            command.requires_system_checks = []
        has_tables = app != "django.core" or subcommand in DJANGO_COMMANDS_WITH_TABLES
        _wrap_execute(command, subcommand, migrate=has_tables and subcommand not in COMMANDS_WITHOUT_MIGRATION)
        return command


def _wrap_execute(command: BaseCommand, name: str, *, migrate: bool) -> None:
    """Checks and migrates the database after argument parsing, so that --help needs no database."""
    execute = command.execute

    def prepare_and_execute(*args: Any, **options: Any) -> Any:
        if name in COMMANDS_REQUIRING_INSTALL and not schema.is_installed():
            raise _build_no_install_error()
        if migrate:
            schema.migrate_if_needed()
        return execute(*args, **options)

    command.execute = prepare_and_execute  # type: ignore[method-assign]


def _skip_data_directory_creation(arguments: list[str]) -> None:
    """Prevents a command that only reads an install from creating a data directory when the settings load."""
    directory = data_directory.resolve_data_directory(environment.get_text("BANZUKE_HOME"))
    database_url, database_file = environment.get_text("DATABASE_URL"), directory / data_directory.DATABASE_FILE
    has_data_directory = (
        directory.exists() if database_url else database_file.is_file() and database_file.stat().st_size > 0
    )
    if has_data_directory:
        return
    if not database_url and not {"-h", "--help"}.intersection(arguments):
        raise _build_no_install_error()
    # Neither a PostgreSQL install nor --help needs the data directory.
    os.environ["BANZUKE_HOME"] = temporary_directory = tempfile.mkdtemp(prefix="banzuke-")
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)


def _build_no_install_error() -> CommandError:
    if environment.get_text("DATABASE_URL"):
        return CommandError("There is no install in the database that DATABASE_URL names.")
    directory = data_directory.resolve_data_directory(environment.get_text("BANZUKE_HOME"))
    return CommandError(f"There is no install in {directory}. Set BANZUKE_HOME to its data directory, or DATABASE_URL.")


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(version("banzuke"))
        return
    os.environ["DJANGO_SETTINGS_MODULE"] = "leaderboard_site.settings"
    if sys.argv[1:2] == ["serve"]:
        os.environ["_BANZUKE_PROCESS"] = "serve"
    try:
        if sys.argv[1:] and sys.argv[1] in COMMANDS_REQUIRING_INSTALL:
            _skip_data_directory_creation(sys.argv[2:])
        # Django would defer a settings error, and then report the command as unknown.
        django.setup()
        configure_gc()
        Utility().execute()
        sys.stdout.flush()
    except KeyboardInterrupt:
        _report_error_and_exit("Interrupted.", 128 + signal.SIGINT)
    except BrokenPipeError:
        _report_error_and_exit("The output was closed before the end.", 128 + signal.SIGPIPE)
    except Exception as error:
        message = _describe_error(error)
        if message is None or "--traceback" in sys.argv:
            raise
        _report_error_and_exit(message, 1)


def _describe_error(error: Exception) -> str | None:
    """Returns the message for an expected `error`, or None for a bug, whose traceback must be printed."""
    if isinstance(error, Problem | CommandError | ImproperlyConfigured | OSError):
        return format_error_line(error)
    if isinstance(error, OperationalError | InterfaceError) or type(error) is DatabaseError:
        return f"The database is unavailable: {format_error_line(error)}"
    return None


def _report_error_and_exit(message: str, status: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would flush stdout again at exit, and print that error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    print(message, file=sys.stderr)
    sys.exit(status)
