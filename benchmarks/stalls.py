"""Rank latency on one board while another is overloaded or blocked, and 10,000 open streams."""

import contextlib
import re
import resource
import secrets
import selectors
import socket
import sqlite3
import statistics
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

from benchmarks.large_boards import RANK_PATH, STEADY_LOAD
from benchmarks.load_generator import INDEX_PLACEHOLDER, Call, Request, Stats, Wrk, print_table, run_wrk

HEAVY_PLAYS = 60_000
STREAMS, STREAMS_PER_ADDRESS = 10_000, 400


@contextlib.contextmanager
def _create_temporary_board(instance, plays=0, players=1, **rules):
    """Yields the slug of a new board with `plays` plays, spread over `players` players."""
    slug = f"troubled-{secrets.token_hex(4)}"
    instance.call_api("POST", "/boards", {"slug": slug, "periods": ["all"]} | rules)
    for start in range(0, plays, 1000):
        numbers = range(start, start + 1000)
        body = [{"id": number, "player": f"{slug}-{number % players}", "score": number % 97} for number in numbers]
        instance.call_api("POST", f"/boards/{slug}/plays", body)
    try:
        instance.wait_for_jobs()
        yield slug
    finally:
        instance.call_api("DELETE", f"/boards/{slug}")
        instance.wait_for_jobs()


def _build_single_player_call(instance, slug, **fields):
    def build_request():
        play = {"id": f"{secrets.token_hex(4)}-{INDEX_PLACEHOLDER}", "player": f"{slug}-0", "score": 1}
        return Request(f"/api/v1/boards/{slug}/plays", instance.key, play | fields)

    return Call(instance.port, build_request, '"duplicate":false')


@contextlib.contextmanager
def send_hidden_plays(instance):
    """Sends 4 plays a second for a hidden player who has HEAVY_PLAYS plays."""
    with _create_temporary_board(instance, HEAVY_PLAYS) as slug:
        instance.call_api("PATCH", f"/players/{slug}-0", {"hidden": True})
        with Wrk(_build_single_player_call(instance, slug), rate=4, connections=1) as plays:
            yield
    print(f"The hidden bot's plays: {plays.stats}")


@contextlib.contextmanager
def send_late_plays(instance):
    """Sends 4 out-of-order plays a second to a `last` board, for a player who has HEAVY_PLAYS plays."""
    with _create_temporary_board(instance, HEAVY_PLAYS, operator="last") as slug:
        late = datetime.now(UTC)
        ahead = (late + timedelta(seconds=1)).isoformat()
        instance.call_api(
            "POST", f"/boards/{slug}/plays", {"id": "a", "player": f"{slug}-0", "score": 5, "played_at": ahead}
        )
        with Wrk(_build_single_player_call(instance, slug, played_at=late.isoformat()), rate=4, connections=1) as plays:
            yield
    print(f"The late plays: {plays.stats}")


@contextlib.contextmanager
def lock_board(instance):
    """Acquires a board's lock, as a suspended import would, while 60 plays wait for it."""
    with _create_temporary_board(instance) as slug, contextlib.ExitStack() as connections:
        if url := instance.environment.get("DATABASE_URL"):
            board = "SELECT id FROM rankings_board WHERE slug = %s"
            connections.enter_context(psycopg.connect(url)).execute(
                f"SELECT FROM rankings_head WHERE board_id = ({board}) FOR UPDATE", [slug]
            )
        else:
            file = sqlite3.connect(instance.home / "banzuke.sqlite3", isolation_level=None)
            connections.enter_context(contextlib.closing(file)).execute("BEGIN IMMEDIATE")
        with Wrk(instance.build_write_call(slug), connections=60, rate=60):
            yield


@contextlib.contextmanager
def send_partial_bodies(instance):
    """Opens 200 requests that never finish their bodies."""
    partial_request = b"POST /api/v1/boards/plain/plays HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 99\r\n\r\n{"
    with contextlib.ExitStack() as sockets:
        for _ in range(200):
            sockets.enter_context(socket.create_connection(("127.0.0.1", instance.port))).sendall(partial_request)
        yield


@contextlib.contextmanager
def add_period(instance):
    """Adds daily rankings to a board that has 100,000 plays."""
    with _create_temporary_board(instance, 100_000, players=100_000) as slug:
        instance.call_api("PATCH", f"/boards/{slug}", {"periods": ["all", "day"]})
        yield


STALLS = {
    "hidden_bot": send_hidden_plays,
    "late_plays": send_late_plays,
    "held_lock": lock_board,
    "half_bodies": send_partial_bodies,
    "new_period": add_period,
}
PARTS = [*STALLS, "streams"]


def load_data(testbed, options):
    return testbed.create_instance("plain", options.players)


def run_benchmark(testbed, options):
    with load_data(testbed, options) as instance:
        instance.wait_for_ranks("plain")
        rank, rows = instance.build_read_call("plain", RANK_PATH), []
        run_wrk(rank, options.seconds, **STEADY_LOAD)  # its slowest replies only show the server starting up
        for name in (name for name in STALLS if name in options.only):
            rounds = []
            for _ in range(options.rounds):
                baseline = run_wrk(rank, options.seconds, **STEADY_LOAD)
                with STALLS[name](instance):
                    rounds.append((baseline, run_wrk(rank, options.seconds, **STEADY_LOAD)))
            baseline, stalled = map(Stats.from_rounds, zip(*rounds, strict=True))
            ratio = f"{stalled.p99 / baseline.p99:.1f}×"
            rows.append((name, f"{baseline.p99:.2f}", f"{stalled.p99:.2f}", ratio, stalled.error_count))
        if rows:
            print_table(["Beside", "Usual p99 ms", "p99 ms", "Ratio", "Wrong"], rows)
        if "streams" in options.only:
            measure_streams(instance, min(STREAMS, options.players), options.rounds)


def measure_streams(instance, count, rounds):
    """Opens `count` streams of one page, and measures how long a play takes to appear in all of them."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (count + 1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    request = Request("/api/v1/boards/plain/stream?limit=10", instance.key).to_http().encode()
    with contextlib.ExitStack() as sockets, selectors.DefaultSelector() as selector:
        before = _measure_web_megabytes(instance)
        for first in range(0, count, STREAMS_PER_ADDRESS):
            source = (f"127.0.1.{1 + first // STREAMS_PER_ADDRESS}", 0)
            batch = [
                sockets.enter_context(socket.create_connection(("127.0.0.1", instance.port), source_address=source))
                for _ in range(min(STREAMS_PER_ADDRESS, count - first))
            ]
            for connection in batch:
                connection.sendall(request)
                selector.register(connection, selectors.EVENT_READ)
            _wait_for_all(selector, b'"entries":', len(batch))
        times = []
        for _ in range(5 * rounds):
            time.sleep(1)
            leader = instance.call_api("GET", "/boards/plain/entries?limit=1")["entries"][0]
            started = time.perf_counter()
            play = {"id": secrets.token_hex(8), "player": leader["player"], "score": 1}
            instance.call_api("POST", "/boards/plain/plays", play)
            _wait_for_all(selector, f'"score":{leader["score"] + 1},'.encode(), count)
            times.append(1000 * (time.perf_counter() - started))
        print(f"{count:,} streams: all received a play in {statistics.median(times):.0f} ms, at worst {max(times):.0f}")
        print(f"Web processes: {before:.0f} MB before, {_measure_web_megabytes(instance):.0f} MB with the streams open")


def _wait_for_all(selector, expected_bytes, count):
    notified = set()
    while len(notified) < count:
        if not (ready := selector.select(timeout=60)):
            raise RuntimeError(f"Only {len(notified):,} of {count:,} streams received {expected_bytes!r} within 60 s.")
        notified.update(key.fd for key, _ in ready if expected_bytes in key.fileobj.recv(65_536))


def _measure_web_megabytes(instance):
    """Returns the total proportional set size (PSS) of the web processes. Linux only."""
    pids = [
        pid
        for pid, command in instance.list_process_tree().items()
        if "granian" in command or "multiprocessing" in command
    ]
    sizes = (re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1] for pid in pids)
    return sum(map(int, sizes)) * 1024 / 1e6
