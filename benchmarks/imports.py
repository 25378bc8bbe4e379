"""The rate and peak memory of `import_plays`, side by side with the first release, which is taken from git."""

import os
import random
import secrets
import statistics
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from benchmarks.load_generator import measure_time, print_table
from benchmarks.testbed import ROOT
from tests.servers import RedisServer, clean_environment

BASELINE_COMMIT = "a4b756d"
# The module that defines `create_board`, by version.
BOARD_MODULES = {BASELINE_COMMIT: "rankings.boards", "current": "rankings.features.boards.service"}
# For each file: its header, and the number of rows per player.
FILE_FORMATS = {"ids": ("id,player,score,played_at", 10), "no-ids": ("player,score", 1)}
PARTS = list(FILE_FORMATS)


class Measurement(NamedTuple):
    elapsed_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def write_file(path, file_format, row_count):
    """Writes seeded rows, one second apart, that end now."""
    header, rows_per_player = FILE_FORMATS[file_format]
    generator, start = random.Random(1), datetime.now(UTC) - timedelta(seconds=row_count)
    player_count = row_count // rows_per_player
    with path.open("w") as file:
        print(header, file=file)
        for index in range(row_count):
            cells = {
                "id": f"play-{index}",
                "player": f"player-{generator.randrange(player_count)}",
                "score": generator.randrange(100_000),
                "played_at": f"{start + timedelta(seconds=index):%Y-%m-%dT%H:%M:%SZ}",
            }
            print(*(cells[column] for column in header.split(",")), sep=",", file=file)


def extract_baseline(directory):
    archive = subprocess.run(["git", "archive", BASELINE_COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        sys.exit(f"The commit {BASELINE_COMMIT} is missing: run `git fetch --unshallow`.")
    directory.mkdir(exist_ok=True)
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=directory, check=True)
    return directory


def measure_import(testbed, version, source_directory, path):
    """Imports `path` into a default board of a new install, and measures that command, its start-up included."""
    name = f"import_{secrets.token_hex(4)}"
    command = [sys.executable, source_directory / "manage.py"]
    with RedisServer() as redis:
        environment = clean_environment() | {"BANZUKE_HOME": str(testbed.directory / name), "REDIS_URL": redis.url}
        if database_url := testbed.get_database_url(name):
            environment["DATABASE_URL"] = database_url
        options = {"env": environment, "cwd": source_directory, "stdout": subprocess.DEVNULL}
        setup = f"from {BOARD_MODULES[version]} import create_board; create_board({{'slug': 'b', 'name': 'B'}})"
        subprocess.run([*command, "shell", "--command", setup], check=True, **options)
        with (
            measure_time() as get_seconds,
            subprocess.Popen([*command, "import_plays", "b", path], **options) as process,
        ):
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`import_plays` of version {version} failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measurement(get_seconds(), usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def run_benchmark(testbed, options):
    directories = {BASELINE_COMMIT: extract_baseline(testbed.directory / "baseline"), "current": ROOT}
    table = []
    for file_format in options.only:
        path = testbed.directory / f"{file_format}.csv"
        write_file(path, file_format, options.rows)
        measurements = {version: [] for version in directories}
        for _ in range(options.rounds):
            for version, directory in directories.items():
                measurements[version].append(measure_import(testbed, version, directory, path))
        medians = {
            version: Measurement(*map(statistics.median, zip(*rounds, strict=True)))
            for version, rounds in measurements.items()
        }
        table += [
            [
                FILE_FORMATS[file_format][0],
                version,
                f"{options.rows / median.elapsed_seconds:,.0f}",
                f"{medians[BASELINE_COMMIT].elapsed_seconds / median.elapsed_seconds:.2f}×",
                f"{median.cpu_seconds:.1f} s",
                f"{median.peak_megabytes:.0f} MB",
            ]
            for version, median in medians.items()
        ]
    print_table(["Columns", "Version", "Rows a second", "Ratio", "Its CPU time", "Peak memory"], table)
