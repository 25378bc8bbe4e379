"""Real servers on loopback, for tests and benchmarks.

Each is a context manager with its own temporary directory. `stop` and `kill` retain the files and the port, so
that `start` restarts the same server.
"""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import httpx
import psycopg
import redis

from leaderboard_site.data_directory import DATABASE_FILE


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """Polls `condition` and returns its first true value. Raises TimeoutError after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} was still false after {seconds} s")
        time.sleep(0.05)
    return value


def list_processes():
    """Returns {pid: (parent pid, command line)}, without zombies."""
    table = subprocess.check_output(["ps", "-ww", "-eo", "pid=,ppid=,stat=,args="], text=True, errors="replace")
    rows = (line.split(None, 3) for line in table.splitlines())
    return {int(pid): (int(parent), "".join(args)) for pid, parent, state, *args in rows if not state.startswith("Z")}


def clean_environment():
    """Returns os.environ without the variables that would select another install."""
    excluded_prefixes = ("BANZUKE_", "_BANZUKE_", "CELERY_", "DATABASE_URL", "DJANGO_", "REDIS_")
    return {name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)}


class Server:
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="banzuke-"))
        self.port = find_free_port()
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        self.spawn_process()
        wait_until(self._has_started)
        return self

    def spawn_process(self):
        """Starts the process, and does not wait for it."""
        raise NotImplementedError

    def is_ready(self):
        raise NotImplementedError

    def stop(self):
        """Sends `stop_signal`, and returns the exit status."""
        self.process.send_signal(self.stop_signal)
        return self.process.wait(60)

    def kill(self):
        """Sends SIGKILL to the server and its descendants."""
        process_tree = self.list_process_tree()
        self.send_signal(signal.SIGKILL, process_tree)
        self.process.wait()
        wait_until(lambda: not process_tree.keys() & list_processes().keys())

    def pause(self):
        """Sends SIGSTOP to the server and its descendants, so connections stay open and get no response."""
        self.send_signal(signal.SIGSTOP, self.list_process_tree())

    def resume(self):
        self.send_signal(signal.SIGCONT, self.list_process_tree())

    def close(self):
        if self.running:
            self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def list_process_tree(self):
        """Returns {pid: command line} for the server and its descendants, parents first."""
        table = list_processes()
        pids = [self.process.pid] if self.running and self.process.pid in table else []
        for ancestor in pids:
            pids += [pid for pid, (parent, _) in table.items() if parent == ancestor]
        return {pid: table[pid][1] for pid in pids}

    @staticmethod
    def send_signal(signal_number, pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal_number)

    def _spawn(self, *argv, **options):
        with open(self.directory / "log", "ab") as log:
            self.process = subprocess.Popen(
                list(map(str, argv)), cwd=self.directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )

    def _has_started(self):
        if not self.running:
            raise RuntimeError(f"{type(self).__name__} exited with {self.process.returncode}:\n{self.log[-3000:]}")
        return self.is_ready()


class RedisServer(Server):
    """`options` are redis.conf's, such as maxmemory="10mb". It saves a snapshot only when sent SAVE."""

    def __init__(self, binary=None, **options):
        self.binary = binary or shutil.which("redis-server") or shutil.which("valkey-server")
        if not self.binary:
            raise RuntimeError("There is no redis-server or valkey-server on PATH: run `make setup`.")
        super().__init__()
        self.options = {"bind": "127.0.0.1", "save": "", "lazyfree_lazy_expire": "yes"} | options
        password = f":{options['requirepass']}@" if "requirepass" in options else ""
        self.url = f"redis://{password}127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, protocol=2)

    def spawn_process(self):
        options = (word for name, value in self.options.items() for word in (f"--{name.replace('_', '-')}", value))
        self._spawn(self.binary, "--port", self.port, *options)

    def is_ready(self):
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
            return self.client.ping()
        return False

    def close(self):
        self.client.close()
        super().close()


class PostgresServer(Server):
    """`options` are postgresql.conf's. Durable unless given fsync="off"."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to disconnect.

    def __init__(self, programs=None, **options):
        self.programs = Path(programs) if programs else self._find_programs()
        super().__init__()
        self.options = {"listen_addresses": "127.0.0.1", "unix_socket_directories": ""} | options
        # PostgreSQL does not run as root.
        self.account = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.getuid() == 0 else {}
        if self.account:
            shutil.chown(self.directory, "postgres")

    @staticmethod
    def _find_programs():
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        if initdb := shutil.which("initdb") or (debian and debian[-1]):
            return Path(initdb).resolve().parent
        raise RuntimeError("There is no initdb on PATH or in /usr/lib/postgresql: install PostgreSQL.")

    def spawn_process(self):
        if not (self.directory / "data").exists():
            initdb = [
                self.programs / "initdb",
                "data",
                "-U",
                "postgres",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "-N",
            ]
            subprocess.run(initdb, cwd=self.directory, check=True, stdout=subprocess.DEVNULL, **self.account)
        options = (f"--{name}={value}" for name, value in self.options.items())
        self._spawn(self.programs / "postgres", "-D", "data", "-p", self.port, *options, **self.account)

    def is_ready(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.get_url(), connect_timeout=2):
            return True
        return False

    def get_url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        """Returns the URL of a new, empty database."""
        name = f"banzuke_{secrets.token_hex(4)}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)

    def close(self):
        if self.running:
            # An immediate shutdown frees the shared memory that SIGKILL would leave behind.
            self.resume()
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(60)
        super().close()


class Stack(Server):
    """`banzuke serve` with `arguments`, in a new data directory.

    It uses SQLite and a private Redis, unless `environment` has DATABASE_URL or REDIS_URL. `run` also works while
    it is stopped.
    """

    def __init__(self, *arguments, workers=1, command=None, **environment):
        super().__init__()
        self.command = [command] if command else [sys.executable, Path(__file__).parent.parent / "manage.py"]
        self.arguments = ["--workers", workers, *arguments]
        self._is_checkout = command is None
        self._spawned_pids = []
        overrides = {name: str(value) for name, value in environment.items() if value is not None}
        self.environment = clean_environment() | {"BANZUKE_HOME": str(self.directory / "home")} | overrides
        self.home = Path(self.environment["BANZUKE_HOME"])
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False, verify=False)

    def __enter__(self):
        """Starts from a copy of a migrated SQLite database, which saves several seconds. `start` alone migrates."""
        if self._is_checkout and "DATABASE_URL" not in self.environment and not self.home.exists():
            self.home.mkdir(mode=0o700)
            (self.home / DATABASE_FILE).touch(mode=0o600)
            (self.home / DATABASE_FILE).write_bytes(_build_migrated_database())
        return super().__enter__()

    def spawn_process(self):
        self._spawn(*self.command, "serve", "--port", self.port, *self.arguments, env=self.environment)
        self._spawned_pids.append(self.process.pid)

    def is_ready(self, path="/readyz"):
        with contextlib.suppress(httpx.TransportError):
            return self.http.get(path).status_code == 200
        return False

    def run(self, *arguments, check=True):
        """Runs `banzuke ARGUMENTS` on this install."""
        argv = list(map(str, [*self.command, *arguments]))
        result = subprocess.run(
            argv,
            env=self.environment,
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        if check and result.returncode:
            raise RuntimeError(
                f"{arguments} exited with {result.returncode}:\n{result.stdout[-1000:]}{result.stderr[-3000:]}"
            )
        return result

    def create_key(self, scope="admin"):
        return self.run("create_key", f"key-{secrets.token_hex(4)}", "--scope", scope).stdout.strip()

    def close(self):
        self.http.close()
        super().close()
        # After SIGKILL, `serve` leaves its metrics directory behind.
        for pid in self._spawned_pids:
            for directory in Path("/dev/shm").glob(f"banzuke-metrics-{pid}-*"):
                shutil.rmtree(directory, ignore_errors=True)


@cache
def _build_migrated_database():
    with contextlib.closing(Stack()) as stack:
        stack.run("migrate")
        with contextlib.closing(sqlite3.connect(stack.home / DATABASE_FILE)) as database:
            return database.serialize()
