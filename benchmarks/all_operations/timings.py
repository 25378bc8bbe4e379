"""Records timings, and the routes and commands that they cover."""

import contextlib
import re
import secrets
import statistics
import sys
import time
from urllib.parse import urlsplit

from benchmarks.load_generator import measure_time, print_table
from benchmarks.population import get_player_uuid
from benchmarks.testbed import TIMEOUT_SECONDS
from tests.servers import wait_until

HEAVY_PLAYER, TIED_PLAYER = get_player_uuid(0), get_player_uuid(1)
BOARD = "/boards/wide"
# A request that takes longer is not repeated.
MAX_REPEATED_SECONDS = 3


class Timings:
    def __init__(self, instance, rounds):
        self.instance, self.rounds, self.rows = instance, rounds, []
        # Makes this run's ids distinct from those of earlier runs with `--keep`.
        self.tag = secrets.token_hex(3)
        # Only what succeeded counts as covered.
        self.requests, self.commands = set(), set()

    def add_row(self, kind, name, times, note=""):
        name = name.replace(HEAVY_PLAYER, "HEAVY").replace(TIED_PLAYER, "TIED").replace(self.tag, "TAG")
        self.rows.append((statistics.median(times) * 1000, times[0] * 1000, kind, name, note))
        print(*_format_row(self.rows[-1]), sep="\t", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def measure_block(self, kind, name):
        with measure_time() as seconds:
            yield
        self.add_row(kind, name, [seconds()])

    def measure_request(self, kind, method, path, description="", **options):
        """Times a request. A GET is repeated, since the first may find its ranking or its code not yet loaded."""
        times = []
        for _ in range(self.rounds if method == "GET" else 1):
            with measure_time() as seconds:
                reply = self.instance.http.request(method, path, **options)
            times.append(seconds())
            if seconds() > MAX_REPEATED_SECONDS:
                break
        if not reply.is_error:
            self.requests.add((method, urlsplit(path).path))
        name = re.sub(r"[0-9a-f-]{32,}|(?<=cursor=)[^&]+|(?<=token=)[^&]+", _truncate_id, path).removeprefix("/api/v1")
        note = f"status {reply.status_code} {_get_error_detail(reply)}" if reply.is_error else ""
        self.add_row(kind, f"{method} {name[:90]} {description[:40]}".strip(), times, note)
        return reply

    def measure_api(self, method, path, body=None, token=None):
        description = f"({', '.join(body)})" if isinstance(body, dict) else ""
        if isinstance(body, list):
            description = f"(list of {len(body):,})"
        headers = {"Authorization": f"Bearer {token}"} if token else None
        return self.measure_request(
            "token" if token else "api", method, f"/api/v1{path}", description, json=body, headers=headers
        )

    def measure_first_event(self, path):
        """Times a stream until its first event."""
        with self.measure_block("api", f"GET {path}"), self.instance.http.stream("GET", f"/api/v1{path}") as reply:
            next(line for line in reply.raise_for_status().iter_lines() if line.startswith("data:"))
        self.requests.add(("GET", f"/api/v1{urlsplit(path).path}"))

    def measure_until(self, name, condition):
        """Records the time until `condition()` is true."""
        with self.measure_block("job", name):
            wait_until(lambda: condition() or time.sleep(0.2), TIMEOUT_SECONDS)

    def measure_until_readable(self, name, path):
        self.measure_until(name, lambda: self.instance.http.get(f"/api/v1{path}").status_code != 503)

    def measure_command(self, *arguments):
        with measure_time() as seconds:
            process = self.instance.run(*arguments, check=False)
        if not process.returncode:
            self.commands.add(arguments[0])
        name = " ".join(str(word).rpartition("/")[2] for word in arguments)
        note = (
            f"exit {process.returncode} {(process.stdout + process.stderr).strip()[-200:]!r}"
            if process.returncode
            else ""
        )
        self.add_row("command", name, [seconds()], note)
        return process.stdout

    def print_report(self):
        print_table(
            ["Median ms", "First ms", "Kind", "What", "Note"], map(_format_row, sorted(self.rows, reverse=True))
        )

    def iter_untimed(self, inventory):
        """Yields each of the install's routes and commands that has no timing of a success."""
        for method, pattern, name in inventory["routes"]:
            if not any(used == method and re.match(pattern, path) for used, path in self.requests):
                yield f"{method} {name}"
        yield from (name for name in inventory["commands"] if name not in {"serve", *self.commands})


def _truncate_id(match):
    return match[0] if match[0] in (HEAVY_PLAYER, TIED_PLAYER) else "…"


def _get_error_detail(reply):
    return reply.json()["detail"][:100] if "problem+json" in reply.headers.get("Content-Type", "") else ""


def _format_row(row):
    median, first, *rest = row
    return f"{median:,.1f}", f"{first:,.1f}", *rest
