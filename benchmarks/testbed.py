"""The servers under test and their data, in a directory that may be kept between runs."""

import contextlib
import json
import os
import random
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
import redis

from benchmarks.latency_proxy import LatencyProxy
from benchmarks.load_generator import INDEX_PLACEHOLDER, Call, Request, measure_time
from benchmarks.population import get_player_id
from leaderboard_site.data_directory import get_redis_socket
from rankings.engine.redis.keys import build_ranking_keys
from tests.servers import PostgresServer, Stack, wait_until

ROOT = Path(__file__).parent.parent
TIMEOUT_SECONDS = 1800


class PersistentPostgres(PostgresServer):
    """PostgreSQL with its data in `directory`, default durability, and connections for every server under test."""

    def __init__(self, directory):
        super().__init__(max_connections=300)
        if not directory.exists():
            directory.mkdir(mode=0o700)
            shutil.chown(directory, self.directory.owner())
        self._scratch, self.directory = self.directory, directory

    def close(self):
        if self.running:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
        self._scratch.rmdir()

    def ensure_database(self, name):
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
                connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


class Testbed(contextlib.ExitStack):
    def __init__(self, keep, database, sql_delay=0):
        super().__init__()
        self.keep, self.database, self.sql_delay, self._postgres = keep, database, sql_delay, None

    def __enter__(self):
        self.directory = Path(self.keep or self.enter_context(tempfile.TemporaryDirectory(prefix="banzuke-"))).resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        # Under root, PostgreSQL runs as another user.
        self.directory.chmod(self.directory.stat().st_mode | 0o001)
        return super().__enter__()

    @property
    def postgres(self):
        self._postgres = self._postgres or self.enter_context(PersistentPostgres(self.directory / "postgres"))
        return self._postgres

    def get_database_url(self, name):
        """Returns the URL of the database `name`, or None for SQLite."""
        return self.postgres.ensure_database(name) if self.database == "postgres" else None

    def create_instance(self, data_set, players, *extra_sizes):
        """Returns a separate instance for `data_set`, and seeds it unless `--keep` has preserved its data."""
        name = "_".join(map(str, [data_set, players, *extra_sizes]))
        data_directory = self.directory / f"{self.database}_{name}"
        instance = Instance(players, BANZUKE_HOME=data_directory, DATABASE_URL=self.get_database_url(name))
        self.callback(instance.close)
        manifest = data_directory / "manifest.json"
        if not manifest.exists():
            manifest.write_text(instance.run_module("seeding", data_set, players, *extra_sizes))
        if self.sql_delay and self.database == "postgres":
            proxy = self.enter_context(LatencyProxy(self.postgres.port, self.sql_delay))
            instance.environment["DATABASE_URL"] = self.postgres.get_url(name).replace(
                f":{self.postgres.port}/", f":{proxy.port}/"
            )
        instance.manifest = json.loads(manifest.read_text())
        instance.key = instance.manifest["key"]
        instance.http.headers["Authorization"] = f"Bearer {instance.key}"
        return instance


class Instance(Stack):
    """`banzuke serve` with its own defaults. Its private Redis starts empty."""

    def __init__(self, players, **environment):
        super().__init__(**environment)
        self.arguments, self.players = [], players
        self.http.timeout = TIMEOUT_SECONDS
        self.redis = redis.Redis(unix_socket_path=str(get_redis_socket(self.home)), socket_timeout=60, protocol=2)

    def __exit__(self, *_):
        self.stop()

    def close(self):
        if self.running:
            self.stop()
        self.redis.close()
        super().close()

    def run_module(self, module, *arguments):
        """Runs `main(*arguments)` of `benchmarks.<module>` with this instance's settings, and returns its stdout."""
        settings = {"DJANGO_SETTINGS_MODULE": "leaderboard_site.settings", "BANZUKE_LOG_LEVEL": "error"}
        environment = self.environment | settings
        code = f"import django, sys; django.setup(); from benchmarks.{module} import main; main(*sys.argv[1:])"
        argv = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.run(argv, env=environment, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout

    def call_api(self, method, path, body=None):
        reply = self.http.request(method, f"/api/v1{path}", json=body)
        if not reply.is_success:
            raise RuntimeError(f"{method} {path} got {reply.status_code}: {reply.text[:300]}")
        return reply.json() if reply.content else None

    def find_ranking_keys(self, board, period="all", scope=""):
        """The Redis keys of a ranking, or None while it is not loaded."""
        uid = self.manifest["boards"][board]
        prefix = build_ranking_keys(uid, "").marker
        markers = self.redis.keys(f"{prefix}{period}|*|{scope}")
        return build_ranking_keys(uid, markers[0].decode().removeprefix(prefix)) if markers else None

    def wait_for_ranks(self, board, period="all", scope=""):
        """Requests a ranking every 2 s until Redis has loaded it, and returns its `total`."""
        scope_query = scope and ("&of=teams" if scope == "teams" else f"&segment={scope}")
        path = f"/boards/{board}/entries?limit=1&period={period}{scope_query}"
        next_read = 0

        def is_loaded():
            nonlocal next_read
            if time.monotonic() > next_read:
                self.http.get(f"/api/v1{path}")
                next_read = time.monotonic() + 2
            return self.find_ranking_keys(board, period, scope)

        wait_until(is_loaded, TIMEOUT_SECONDS)
        return self.call_api("GET", path)["total"]

    def wait_for_jobs(self):
        """Waits for the next scheduler tick, and then until no job has a lease."""
        time.sleep(2.2)
        wait_until(lambda: not [key for key in self.redis.keys("*:job:*") if b":swept:" not in key], TIMEOUT_SECONDS)

    def measure_reload(self, board):
        self.redis.flushall()
        with measure_time() as seconds:
            self.wait_for_ranks(board)
        return seconds()

    def choose_player(self):
        return get_player_id(random.randrange(self.players))

    def build_read_call(self, board, path):
        """Returns a call that reads `path`, in which `{player}` is replaced by a random player."""
        start = f"/api/v1/boards/{board}/"
        return Call(self.port, lambda: Request(start + path.format(player=self.choose_player()), self.key))

    def build_write_call(self, board, length=None, make_play=None):
        """Returns a call that sends new plays by random players, singly or in lists of `length`."""
        make_play = make_play or (lambda: {"player": self.choose_player(), "score": random.randint(1, 100)})

        def build_request():
            batch = secrets.token_hex(6)
            plays = [{"id": f"{batch}-{index}-{INDEX_PLACEHOLDER}"} | make_play() for index in range(length or 1)]
            return Request(f"/api/v1/boards/{board}/plays", self.key, plays if length else plays[0])

        if length:
            return Call(self.port, build_request, f'"accepted":{length}', '"pending"', max_rate=50)
        return Call(self.port, build_request, '"duplicate":false', '"pending"')


def count_cores():
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
