import contextlib
import fcntl
import logging
import signal
import threading
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.management import BaseCommand, CommandError
from django.db import OperationalError, connection, transaction

from leaderboard_site import first_admin
from leaderboard_site.logs import format_error_line
from leaderboard_site.models import OneTimeStep
from leaderboard_site.schema import migrate_if_needed
from leaderboard_site.stack import programs
from leaderboard_site.stack.listener import Listener
from leaderboard_site.stack.supervisor import Supervisor
from rankings.engine.redis.health import is_redis_reachable
from rankings.features.demo.game import GAME, create_game_boards
from rankings.features.demo.service import create_demo, send_demo_plays
from rankings.models import Board

logger = logging.getLogger("leaderboard_site.serve")

ROLES = ["web", "worker", "beat"]
DATABASE_WAIT_SECONDS = 30
MAX_WORKERS = 256


class Command(BaseCommand):
    help = "Migrates, then runs the web server, the Celery worker, beat and, without REDIS_URL, a private Redis."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="port to listen on (default: %(default)s)")
        parser.add_argument(
            "--workers",
            type=int,
            default=programs.get_default_worker_count(),
            help="web processes (default: %(default)s)",
        )
        parser.add_argument(
            "--role", action="append", choices=ROLES, dest="roles", help="run only this part; may be repeated"
        )
        parser.add_argument("--demo", action="store_true", help="add public demo boards, and a game for guests")

    def handle(self, *, host: str, port: int, workers: int, roles: list[str] | None, demo: bool, **_: Any) -> None:
        roles = roles or ROLES
        if not 1 <= port <= 65535:
            raise CommandError(f"--port must be from 1 to 65535, not {port}.")
        if not 1 <= workers <= MAX_WORKERS:
            raise CommandError(f"--workers must be from 1 to {MAX_WORKERS}, not {workers}.")
        if settings.PRIVATE_REDIS_SOCKET and set(roles) != set(ROLES):
            raise CommandError("--role needs REDIS_URL: parts that run apart must share one Redis.")

        install_signal_handlers()
        with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
            listener = Listener.reserve_port(host, port, cleanup) if "web" in roles else None
            cleanup.enter_context(lock_private_redis())
            metrics_directory = cleanup.enter_context(programs.create_metrics_directory())
            supervisor = cleanup.enter_context(Supervisor())
            if settings.PRIVATE_REDIS_SOCKET:
                supervisor.start_process(programs.build_redis_program(settings.PRIVATE_REDIS_SOCKET))
                while not is_redis_reachable():
                    supervisor.poll_children(0.02)
            wait_for_database()
            migrate_if_needed()
            if demo:
                start_demo()

            if listener:
                supervisor.start_process(
                    programs.build_web_program(
                        str(listener.address), port, workers, listener.allowed_hosts, metrics_directory
                    )
                )
            if "worker" in roles:
                supervisor.start_process(programs.build_worker_program())
            if "beat" in roles:
                supervisor.start_process(programs.build_beat_program())
            setup_path = first_admin.issue_link() if listener else None
            demo_slugs = list_demo_slugs() if demo else []
            log_system_checks()
            connection.close()

            while listener and not listener.is_serving():
                supervisor.poll_children(0.1)
            self.print_startup_message(roles, listener, setup_path, demo_slugs)
            while True:
                supervisor.poll_children(0.2)
        logger.info("Stopped.")

    def print_startup_message(
        self, roles: list[str], listener: Listener | None, setup_path: str | None, demo_slugs: list[str]
    ) -> None:
        if listener:
            lines = [f"Banzuke is running at {listener.url}/"]
            if GAME["slug"] in demo_slugs:
                lines.append(f"  Play a game:   {listener.url}/play/")
            if "demo" in demo_slugs:
                lines.append(f"  Demo ranking:  {listener.url}/boards/demo/")
                lines.append(f"  From the API:  curl '{listener.url}/api/v1/boards/demo/entries?limit=3'")
            if setup_path:
                lines.append(f"  First admin:   {listener.url}{setup_path}  (works once)")
        else:
            lines = [f"Banzuke is running: {' and '.join(roles)}"]
        self.stdout.write("\n".join([*lines, "Ctrl-C stops it."]))
        self.stdout.flush()


def install_signal_handlers() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)


@contextlib.contextmanager
def lock_private_redis() -> Iterator[None]:
    """Locks the data directory against a second `serve`, whose private Redis would replace the socket."""
    if not settings.PRIVATE_REDIS_SOCKET:
        yield
        return
    with open(settings.HOME / "serve.lock", "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError(
                f"Banzuke is already serving {settings.HOME}. Stop it, or choose another BANZUKE_HOME."
            ) from None
        yield


def wait_for_database() -> None:
    """Waits up to DATABASE_WAIT_SECONDS for PostgreSQL, which may be starting at the same time."""
    deadline = None
    while connection.vendor == "postgresql" and connection.connection is None:
        try:
            connection.ensure_connection()
        except OperationalError as error:
            if deadline is None:
                deadline = time.monotonic() + DATABASE_WAIT_SECONDS
                logger.warning(
                    "Waiting up to %s s for the database: %s", DATABASE_WAIT_SECONDS, format_error_line(error)
                )
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def log_system_checks() -> None:
    for message in checks.run_checks():
        if not message.is_silenced():
            # Django's check levels are logging's.
            logger.log(message.level, "%s %s (%s)", message.msg, message.hint or "", message.id)


def list_demo_slugs() -> list[str]:
    """Returns the slugs of the startup message's demo boards that still exist and are public."""
    return [slug for slug in ("demo", str(GAME["slug"])) if Board.objects.filter(slug=slug, public=True).exists()]


def start_demo() -> None:
    """Creates the demo once per install, so that deleted boards stay deleted, and starts the thread that plays it."""
    with transaction.atomic():
        for step, create in [("demo", create_demo), ("demo game", create_game_boards)]:
            _, is_new = OneTimeStep.objects.get_or_create(name=step)
            if is_new:
                create()
    threading.Thread(target=run_demo_loop, name="demo", daemon=True).start()


def run_demo_loop() -> None:
    last_error_type = None
    while True:
        time.sleep(1)
        try:
            send_demo_plays()
            last_error_type = None
        except Exception as error:
            if last_error_type is not type(error):
                logger.warning("Sending the demo's plays failed: %s", format_error_line(error))
            last_error_type = type(error)
            connection.close()
