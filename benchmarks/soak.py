"""A steady mixed load, under which memory, connections and the journal should stay flat."""

import contextlib
import random
import subprocess
import time

from benchmarks.all_operations import load_data, start_instance
from benchmarks.count_server import connect_database
from benchmarks.load_generator import Call, Request, Wrk, print_table
from benchmarks.population import get_player_uuid

__all__ = ["load_data", "run_benchmark"]
SAMPLES = 20


def run_benchmark(testbed, options):
    instance = start_instance(testbed, options)
    for scope in ("", "teams", "country:JP"):
        instance.wait_for_ranks("wide", scope=scope)
    instance.wait_for_ranks("wide", time.strftime("%G-W%V", time.gmtime()))

    def choose_player():
        return get_player_uuid(random.randrange(options.players))

    def build_play():
        return {
            "player": choose_player(),
            "score": random.randint(1, 100),
            "team": "team-0",
            "segments": {"country": "JP"},
        }

    def build_read_call(*paths, expected_text='"total":'):
        def build_request():
            small = f"small-{random.randrange(options.small_boards)}"
            return Request(random.choice(paths).format(player=choose_player(), small=small), instance.key)

        return Call(instance.port, build_request, expected_text)

    board = "/api/v1/boards/wide"
    lists = [f"{board}/entries?{view}" for view in ("limit=100", "period=week", "of=teams", "segment=country:JP")]
    loads = {
        "ranks": (build_read_call(f"{board}/players/{{player}}", f"{board}/players/{{player}}?around=5"), 500),
        "lists": (build_read_call(*lists, "/api/v1/boards/{small}/entries"), 200),
        "pages": (build_read_call("/boards/wide/", "/boards/wide/players/{player}", expected_text="</html>"), 10),
        "plays": (instance.build_write_call("wide", make_play=build_play), 100),
        "lists of 100 plays": (instance.build_write_call("wide", 100, build_play), 1),
    }
    with contextlib.ExitStack() as stack:
        runs = {name: stack.enter_context(Wrk(call, connections=8, rate=rate)) for name, (call, rate) in loads.items()}
        started = time.monotonic()
        for number in range(SAMPLES + 1):
            time.sleep(max(0, started + 60 * options.minutes * number / SAMPLES - time.monotonic()))
            usage = ", ".join(f"{name} {value:,.0f}" for name, value in sample_usage(instance).items())
            print(f"{(time.monotonic() - started) / 60:5.1f} min: {usage}", flush=True)
    print_table(["Load", "Offered a second", "Served"], [(name, run.rate, run.stats) for name, run in runs.items()])


def sample_usage(instance):
    pids = ",".join(map(str, instance.list_process_tree()))
    table = subprocess.check_output(["ps", "-ww", "-o", "rss=,args=", "-p", pids], text=True).splitlines()
    usage = {
        f"{name} MB": sum(int(row.split()[0]) for row in table if word in row) / 1024
        for name, word in {"all": "", "Celery": "celery", "Redis": "-server"}.items()
    }
    usage["Redis clients"] = instance.redis.info("clients")["connected_clients"]
    usage["Redis keys"] = instance.redis.dbsize()
    url = instance.environment.get("DATABASE_URL")
    with contextlib.closing(connect_database(url or str(instance.home / "banzuke.sqlite3"))) as database:
        queries = {"journal entries": "SELECT COUNT(*) FROM rankings_journalentry"}
        if url:
            queries["journal MB"] = "SELECT pg_total_relation_size('rankings_journalentry') / 1e6"
            queries["SQL connections"] = "SELECT COUNT(*) FROM pg_stat_activity WHERE application_name = 'banzuke'"
        return usage | {name: database.execute(query).fetchone()[0] for name, query in queries.items()}
