"""Nakama 3.40 with the same players, and its cheapest call for each job."""

import base64
import contextlib
import hmac
import ipaddress
import json
import os
import random
import socket
import subprocess
import time
from urllib.parse import urlsplit

import psycopg

from benchmarks.load_generator import Call, Request, measure_time, send_request
from benchmarks.population import get_player_name, get_player_uuid, get_score
from tests.servers import Server, find_free_port, wait_until

BOARD = "/v2/leaderboard/plain"
INCREMENT = 2


class Nakama:
    """Calls to a server on loopback."""

    def __init__(self, port, players, database_url, encryption_key):
        self.port, self.players, self.database_url, self.secret = port, players, database_url, encryption_key.encode()
        self.reader = self.create_token(0)

    def create_token(self, number):
        """Returns the session token that authentication would issue to player `number`."""
        claims = {
            "tid": "t",
            "uid": get_player_uuid(number),
            "usn": get_player_name(number),
            "exp": int(time.time()) + 86_400,
        }
        signed = b".".join(
            _encode_base64(json.dumps(part).encode()) for part in ({"alg": "HS256", "typ": "JWT"}, claims)
        )
        return (signed + b"." + _encode_base64(hmac.digest(self.secret, signed, "sha256"))).decode()

    def build_request(self, call, number, score=None):
        if call == "play":
            return Request(BOARD, self.create_token(number), {"score": score or random.randint(1, 100)})
        if call.startswith("top"):
            return Request(f"{BOARD}?limit={call.removeprefix('top')}", self.reader)
        # With owners and no limit, it reads only those owners' records.
        path = "?owner_ids={}" if call == "rank" else "/owner/{}?limit=11"
        return Request(BOARD + path.format(get_player_uuid(number)), self.reader)

    def build_call(self, name):
        return Call(self.port, lambda: self.build_request(name, random.randrange(self.players)))

    def fetch_rows(self, call, number, score=None):
        """Returns [(rank, name, score)] for `call`."""
        reply = send_request(self.port, self.build_request(call, number, score))
        records = [reply] if call == "play" else reply["owner_records" if call == "rank" else "records"]
        return [(int(record.get("rank", 0)), record["username"], int(record.get("score", 0))) for record in records]

    def find_last_player(self):
        with psycopg.connect(self.database_url) as connection:
            query = "SELECT username FROM leaderboard_record WHERE leaderboard_id = 'plain' ORDER BY {} LIMIT 1"
            name = connection.execute(query.format("expiry_time, score, subscore, owner_id")).fetchone()[0]
        return int(name.split()[-1])

    def wait_for_ranks(self, last_player):
        """Waits until `last_player` has the last rank. Nakama returns wrong ranks while it fills its cache."""

        def has_ranks():
            with contextlib.suppress(OSError):
                return self.fetch_rows("rank", last_player)[0][0] == self.players
            return False

        wait_until(has_ranks, 600)


class NakamaServer(Server):
    def __init__(self, binary, database_url, encryption_key):
        super().__init__()
        # It also listens one below its API port, and three below its console's.
        self.port = _find_port_pair(-1)
        self.command = [os.path.abspath(binary)]
        self.environment = os.environ | {"NAKAMA_TELEMETRY": "0"}
        self.database = ["--database.address", database_url.removeprefix("postgresql://"), "--logger.level", "warn"]
        self.options = {
            "data_dir": self.directory,
            "socket.address": "127.0.0.1",
            "socket.port": self.port,
            "console.address": "127.0.0.1",
            "console.port": _find_port_pair(-3),
            "metrics.prometheus_port": 0,
            "session.encryption_key": encryption_key,
        }

    def migrate_database(self):
        argv = [*self.command, "migrate", "up", *self.database]
        subprocess.run(argv, env=self.environment, cwd=self.directory, check=True)

    def spawn_process(self):
        options = (f"--{name}={value}" for name, value in self.options.items())
        self._spawn(*self.command, *self.database, *options, env=self.environment)

    def is_ready(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def prepare_nakama(testbed, options):
    """Seeds its tables. Returns the client and, given a binary, the server, which is not yet started."""
    if options.nakama_database:
        url, server = options.nakama_database, None
        address = urlsplit(f"//{options.nakama}")
        if address.hostname != "127.0.0.1" or not address.port or not _is_loopback(urlsplit(url).hostname):
            raise SystemExit("With --nakama-database, --nakama is 127.0.0.1:PORT, and the database is on loopback too.")
        port = address.port
    else:
        url = testbed.postgres.ensure_database(f"nakama_{options.players}")
        server = NakamaServer(options.nakama, url, options.nakama_key)
        testbed.callback(server.close)
        server.migrate_database()
        port = server.port
    if _seed_records(url, options.players) and not server:
        raise SystemExit("Nakama's tables are seeded. Restart it, so that it ranks them, and run this again.")
    return Nakama(port, options.players, url, options.nakama_key), server


def measure_restart(nakama, server):
    last_player = nakama.find_last_player()
    if server.running:
        server.stop()
    with measure_time() as seconds:
        server.start()
        nakama.wait_for_ranks(last_player)
    return seconds()


def _seed_records(url, players):
    """Inserts `players` records. Returns False if they already exist."""
    with psycopg.connect(url, autocommit=True) as connection:
        if found := connection.execute("SELECT COUNT(*) FROM leaderboard_record").fetchone()[0]:
            if found != players:
                raise SystemExit(f"Nakama's database has {found:,} records, not {players:,}. Give it an empty one.")
            return False
        with connection.transaction(), connection.cursor() as cursor:
            cursor.execute("INSERT INTO leaderboard (id, operator) VALUES ('plain', %s)", [INCREMENT])
            with cursor.copy("COPY leaderboard_record (leaderboard_id, owner_id, username, score) FROM STDIN") as copy:
                for number in range(players):
                    copy.write_row(("plain", get_player_uuid(number), get_player_name(number), get_score(number)))
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
    return True


def _is_loopback(host):
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _find_port_pair(offset):
    while True:
        port = find_free_port()
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port + offset)):
            return port


def _encode_base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")
