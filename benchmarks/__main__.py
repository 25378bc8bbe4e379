import argparse
import platform
import shutil
import signal
import sys

from benchmarks import (
    all_operations,
    calls,
    events,
    imports,
    large_boards,
    leagues,
    matches,
    sizes,
    soak,
    stalls,
    tokens,
)
from benchmarks.testbed import Testbed, count_cores

BENCHMARKS = {
    "calls": calls,
    "sizes": sizes,
    "reach": large_boards,
    "stalls": stalls,
    "wide": all_operations,
    "soak": soak,
    "tokens": tokens,
}
BENCHMARKS |= {"leagues": leagues, "events": events, "matches": matches, "imports": imports}


def parse_count(text):
    """Parses `text` such as 1000, 10k or 1M. Raises ValueError below 1."""
    number = int(text.lower().replace("k", "000").replace("m", "000000"))
    if number < 1:
        raise ValueError
    return number


def add_subcommand(commands, name, module):
    parser = commands.add_parser(
        name, help=module.__doc__, description=module.__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--keep", metavar="DIR", help="keep the loaded data here, for later runs")
    add("--database", choices=["postgres", "sqlite"], default="postgres", help="where the plays are stored")
    add("--sql-delay", type=float, default=0, metavar="MS", help="added to each of Banzuke's round trips to PostgreSQL")
    if name == "sizes":
        add("--sizes", type=parse_count, nargs="+", default=[10_000, 100_000, 1_000_000], help="players on each board")
        add("--chart", metavar="FILE", help="write an SVG chart")
    elif name == "imports":
        add("--rows", type=parse_count, default=200_000, help="in each file, at least 200")
    else:
        add("--players", type=parse_count, default=100_000, help="on the board, at least 200; 10k and 1M work too")
    if name != "soak":
        add("--rounds", type=parse_count, default=3, help="each result is the median of this many rounds")
    if name in ("calls", "sizes", "reach", "leagues", "stalls", "tokens", "events", "matches"):
        add("--seconds", type=parse_count, default=5, help="of each run of wrk")
    if name in ("calls", "sizes"):
        add("--warm-up", type=int, default=1, metavar="SECONDS", help="of each call, before its first round")
    if parts := getattr(module, "PARTS", None):
        add("--only", nargs="+", choices=parts, default=parts, help="the parts to run")
    if name == "calls":
        add("--no-count", action="store_true", help="leave out SQL's COUNT(*)")
        add("--nakama", metavar="BINARY", help="Nakama's binary or, with --nakama-database, 127.0.0.1:PORT")
        add("--nakama-database", metavar="URL", help="the migrated, otherwise unused database of a running Nakama")
        add("--nakama-key", default="defaultencryptionkey", help="its session.encryption_key")
    if name in ("wide", "soak"):
        add("--small-boards", type=parse_count, default=2000, help="of ten players each")
        add("--heavy-plays", type=parse_count, default=100_000, help="by the one busiest player")
    if name == "soak":
        add("--minutes", type=float, default=20, help="of load, up to 200")


def main(arguments):
    parser = argparse.ArgumentParser("python -m benchmarks", description="Without a command, runs `calls`.")
    commands = parser.add_subparsers(dest="command", required=True)
    loader = commands.add_parser("load", help="Only load the data for a run: `load sizes --keep DIR --sizes 10M`.")
    loads = loader.add_subparsers(dest="run", required=True)
    for name, module in BENCHMARKS.items():
        add_subcommand(commands, name, module)
        if hasattr(module, "load_data"):
            add_subcommand(loads, name, module)
    has_subcommand = arguments and arguments[0] in (*commands.choices, "-h", "--help")
    options = parser.parse_args(arguments if has_subcommand else ["calls", *arguments])
    if min(getattr(options, "sizes", None) or [getattr(options, "rows", None) or options.players]) < 200:
        parser.error("a board needs at least 200 players")
    if options.command == "load" and not options.keep:
        parser.error("load needs --keep DIR")
    if options.command not in ("load", "wide", "imports") and not shutil.which("wrk"):
        parser.error("there is no wrk on PATH: `sudo apt-get install wrk` or `brew install wrk`")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Testbed(options.keep, options.database, options.sql_delay) as testbed:
        if options.command == "load":
            BENCHMARKS[options.run].load_data(testbed, options)
            return
        settings = " ".join(arguments) or "defaults"
        print(
            f"{settings}: {count_cores()} cores, {platform.machine()}, Python {platform.python_version()}", flush=True
        )
        BENCHMARKS[options.command].run_benchmark(testbed, options)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
