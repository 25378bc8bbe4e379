"""The command line of each process in the stack."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.management import CommandError

from leaderboard_site.tuning import count_cores

# Each web worker has a connection pool. Four of them and the Celery worker fit PostgreSQL's default limit of 100.
MAX_DEFAULT_WORKERS = 4
DRAIN_SECONDS = 15
SHARED_MEMORY_DIRECTORY = "/dev/shm"


@dataclass(frozen=True)
class Program:
    name: str
    argv: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    log: Path | None = None


def get_default_worker_count() -> int:
    return min(count_cores(), MAX_DEFAULT_WORKERS)


def create_metrics_directory() -> TemporaryDirectory[str]:
    """Creates the directory for prometheus-client's memory-mapped files, in tmpfs where the system has one.

    On a full disk, a write to a new page of such a file would kill the web process with SIGBUS.
    """
    parent = SHARED_MEMORY_DIRECTORY if os.access(SHARED_MEMORY_DIRECTORY, os.W_OK) else None
    return TemporaryDirectory(prefix=f"banzuke-metrics-{os.getpid()}-", dir=parent, ignore_cleanup_errors=True)


def build_web_program(
    address: str, port: int, worker_count: int, allowed_hosts: list[str], metrics_directory: str
) -> Program:
    return _build_python_program(
        "web",
        "leaderboard_site.stack.granian_server",
        *map(str, (address, port, worker_count, DRAIN_SECONDS)),
        BANZUKE_ALLOWED_HOSTS=",".join(allowed_hosts),
        PROMETHEUS_MULTIPROC_DIR=metrics_directory,
        _BANZUKE_WEB_WORKERS=str(worker_count),
    )


def build_worker_program() -> Program:
    return _build_celery_program("worker", "--without-gossip", "--without-mingle", "--without-heartbeat")


def build_beat_program() -> Program:
    return _build_celery_program("beat")


def build_redis_program(socket: Path) -> Program:
    binary = shutil.which("redis-server") or shutil.which("valkey-server")
    if not binary:
        raise CommandError(
            "There is no redis-server or valkey-server on PATH. Install Redis 7.0+ or Valkey "
            "(`sudo apt-get install redis-server` or `brew install redis`), or set REDIS_URL."
        )
    log = settings.HOME / "redis.log"
    options = {
        "port": "0",
        "unixsocket": str(socket),
        "unixsocketperm": "600",
        "dir": str(settings.HOME),
        "logfile": str(log),
        "loglevel": "warning",
        # No persistence: rankings are reloaded from SQL.
        "save": "",
        "appendonly": "no",
        "maxmemory-policy": "noeviction",
        "lazyfree-lazy-expire": "yes",
        "lazyfree-lazy-server-del": "yes",
        "lazyfree-lazy-user-del": "yes",
    }
    argv = [binary, *(word for name, value in options.items() for word in (f"--{name}", value))]
    # Redis does not start in a locale that is not installed, and Lua compares strings by locale.
    return Program("redis", argv, {"LC_ALL": "C"}, log)


def _build_celery_program(role: str, *arguments: str) -> Program:
    return _build_python_program(
        role, "celery", "--quiet", "--app=leaderboard_site.celery", role, *arguments, CELERY_SKIP_CHECKS="1"
    )


def _build_python_program(role: str, module: str, *arguments: str, **environment: str) -> Program:
    common_environment = {"BANZUKE_HOME": str(settings.HOME), "_BANZUKE_PROCESS": role, "PYTHONUNBUFFERED": "1"}
    return Program(role, [sys.executable, "-m", module, *arguments], common_environment | environment)
