"""The SQL baseline for a rank: COUNT(*) over an index on score, on bare WSGI without authentication."""

import contextlib
import os
import random
import sqlite3
import sys
import threading
from pathlib import Path

import psycopg

from benchmarks.load_generator import Call, Request, send_request
from benchmarks.population import get_player_id, get_score
from tests.servers import Server

RANK_QUERY = "SELECT 1 + (SELECT COUNT(*) FROM scores WHERE score > me.score), score FROM scores me WHERE player = ?"

_local = threading.local()


def connect_database(database):
    if database.startswith("postgresql:"):
        return psycopg.connect(database, autocommit=True, options="-c jit=off")
    return sqlite3.connect(database, isolation_level=None)


def handle_request(environ, start_response):
    if not hasattr(_local, "connection"):
        _local.connection = connect_database(os.environ["SCORES_DATABASE"])
    query = RANK_QUERY.replace("?", "%s") if isinstance(_local.connection, psycopg.Connection) else RANK_QUERY
    rank, score = _local.connection.execute(query, [environ["PATH_INFO"][1:]]).fetchone()
    start_response("200 OK", [("Content-Type", "application/json")])
    return [b'{"rank":%d,"score":%d}' % (rank, score)]


class CountServer(Server):
    def __init__(self, testbed, players):
        name = f"counting_{players}"
        self.players, self.database = (
            players,
            testbed.get_database_url(name) or str(testbed.directory / f"{name}.sqlite3"),
        )
        if not (loaded := testbed.directory / f"{testbed.database}_{name}.loaded").exists():
            self._seed_scores()
            loaded.touch()
        super().__init__()
        testbed.callback(self.close)
        self.rank = Call(self.port, lambda: self._build_request(random.randrange(players)), max_rate=5000)

    def _seed_scores(self):
        rows = ((get_player_id(number), get_score(number)) for number in range(self.players))
        with contextlib.closing(connect_database(self.database)) as connection:
            is_postgres = isinstance(connection, psycopg.Connection)
            connection.execute("DROP TABLE IF EXISTS scores")
            connection.execute("BEGIN")
            connection.execute("CREATE TABLE scores (player text NOT NULL, score bigint NOT NULL)")
            if is_postgres:
                with connection.cursor().copy("COPY scores FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            else:
                connection.executemany("INSERT INTO scores VALUES (?, ?)", rows)
            connection.execute("CREATE UNIQUE INDEX by_player ON scores (player)")
            connection.execute("CREATE INDEX by_score ON scores (score)")
            connection.execute("COMMIT")
            # VACUUM enables index-only scans.
            connection.execute("VACUUM ANALYZE" if is_postgres else "ANALYZE")

    def spawn_process(self):
        options = ["--interface=wsgi", "--host=127.0.0.1", f"--port={self.port}", "--log-level=error", "--no-ws"]
        environment = os.environ | {"SCORES_DATABASE": self.database, "PYTHONPATH": str(Path(__file__).parent.parent)}
        options += ["--workers=2", "--blocking-threads=2", "--http=1"]
        self._spawn(sys.executable, "-m", "granian", *options, f"{__name__}:handle_request", env=environment)

    def _build_request(self, number):
        return Request(f"/{get_player_id(number)}", "none")

    def is_ready(self):
        with contextlib.suppress(OSError):
            return send_request(self.port, self._build_request(0))["score"] == get_score(0)
        return False
