"""Load generation, with wrk or sequential requests. Only valid responses count towards the rate."""

import contextlib
import http.client
import json
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# wrk.lua replaces this with the request's index.
INDEX_PLACEHOLDER = "#" * 10
MAX_RUN_SECONDS = 4 * 3600


class Request(NamedTuple):
    path: str
    token: str
    body: object = None

    def to_parts(self):
        headers = {"Host": "127.0.0.1", "Authorization": f"Bearer {self.token}"}
        if self.body is None:
            return "GET", self.path, "", headers
        body = json.dumps(self.body, separators=(",", ":"))
        return "POST", self.path, body, headers | {"Content-Type": "application/json", "Content-Length": len(body)}

    def to_http(self):
        method, path, body, headers = self.to_parts()
        return "\r\n".join([f"{method} {path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", body])


class Call(NamedTuple):
    """One kind of request to a server on loopback."""

    port: int
    build_request: Callable[[], Request]  # returns a new random request
    expected_text: str = '"rank":'
    forbidden_text: str = ""
    max_rate: int = 40_000  # requests generated per second of a run; wrk repeats them when they run out


class Stats(NamedTuple):
    rate: float
    p50: float  # milliseconds
    p99: float
    error_count: int

    @classmethod
    def from_rounds(cls, rounds):
        *measures, error_count = zip(*rounds, strict=True)
        return cls(*map(statistics.median, measures), sum(error_count))

    def __str__(self):
        errors = f", {self.error_count:,} WRONG" if self.error_count else ""
        return f"{self.rate:,.0f} a second, p50 {self.p50:.2f} ms, p99 {self.p99:.2f} ms{errors}"


class Wrk:
    """Runs wrk for the duration of the `with` block, then sets `stats`."""

    def __init__(self, call, seconds=MAX_RUN_SECONDS, connections=32, rate=0):
        self.call, self.seconds, self.connections, self.rate = call, seconds, connections, rate

    def __enter__(self):
        call = self.call
        self._requests = tempfile.NamedTemporaryFile("w", newline="")
        count = min(10, self.seconds) * (self.rate or call.max_rate)
        self._requests.writelines(f"{call.build_request().to_http()}\0" for _ in range(count))
        self._requests.flush()
        options = ["-t1", f"-c{self.connections}", f"-d{self.seconds}s", "--timeout=60s"]
        script = ["-s", Path(__file__).with_name("wrk.lua"), f"http://127.0.0.1:{call.port}", "--"]
        arguments = [self._requests.name, call.expected_text, call.forbidden_text, str(self.rate)]
        self.process = subprocess.Popen(["wrk", *options, *script, *arguments], stdout=subprocess.PIPE, text=True)
        time.sleep(0.5)  # wrk must load the requests and install its SIGINT handler first
        return self

    def __exit__(self, failure, *_):
        self.process.send_signal(signal.SIGINT)
        with self._requests:
            output, _ = self.process.communicate()
        if failure:
            return
        if self.process.returncode:
            raise RuntimeError(f"wrk exited with {self.process.returncode}: {output}")
        success_count, error_count, micros, p50, p99 = map(float, output.splitlines()[-1].split())
        self.stats = Stats(success_count / micros * 1e6, p50 / 1000, p99 / 1000, int(error_count))


def run_wrk(call, seconds, **options):
    with Wrk(call, seconds, **options) as wrk:
        wrk.process.wait()
    # The server is still processing wrk's last requests. These queue behind them, and so wait for them.
    for _ in range(4):
        # In Nakama, a cancelled request can make another query fail.
        with contextlib.suppress(RuntimeError):
            send_request(call.port, call.build_request())
    return wrk.stats


def measure_interleaved(calls, seconds, rounds, measure=run_wrk):
    """Returns {name: median over `rounds`}. Alternating between `calls` spreads machine noise evenly."""
    results = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            results[name].append(measure(call, seconds))
    return {name: Stats.from_rounds(stats) for name, stats in results.items()}


def _open_connection(port):
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600))


def _fetch_response(connection, parts):
    connection.request(*parts)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def send_request(port, request):
    with _open_connection(port) as connection:
        status, body = _fetch_response(connection, request.to_parts())
    if status // 100 != 2:
        raise RuntimeError(f"{request.path} got {status}: {body[:300]}")
    return json.loads(body)


def measure_sequential(call, seconds, count=1000):
    """Sends up to `count` requests sequentially on one connection. Latencies include Python's client."""
    times, error_count, deadline = [], 0, time.monotonic() + seconds
    with _open_connection(call.port) as connection:
        while len(times) < count and time.monotonic() < deadline:
            parts = call.build_request().to_parts()
            started = time.perf_counter()
            status, body = _fetch_response(connection, parts)
            times.append((time.perf_counter() - started) * 1000)
            error_count += status != 200 or call.expected_text not in body
    times.sort()
    return Stats(
        (len(times) - error_count) / sum(times) * 1000,
        times[len(times) // 2],
        times[len(times) * 99 // 100],
        error_count,
    )


@contextlib.contextmanager
def measure_time():
    """Yields a function that returns the block's elapsed seconds."""
    started, ended = time.perf_counter(), None
    yield lambda: (ended or time.perf_counter()) - started
    ended = time.perf_counter()


def print_table(header, rows):
    """Prints `header` and `rows` as a Markdown table."""
    rows = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print(
        "",
        *("| " + " | ".join(map(str.ljust, row, widths, strict=False)) + " |" for row in rows),
        "",
        sep="\n",
        flush=True,
    )
