"""Merges, memory, trimming, moderation, formats, friends and awards on large boards."""

import random
import statistics

from benchmarks.load_generator import (
    Call,
    Request,
    Wrk,
    measure_interleaved,
    measure_sequential,
    measure_time,
    print_table,
    run_wrk,
)
from benchmarks.testbed import TIMEOUT_SECONDS
from rankings.engine.sync.retention import get_max_entry_count
from tests.servers import wait_until

RANK_PATH = "players/{player}"
LAST_WEEK = "2024-W04"
# A copy of the value in rankings.engine.read.sources, which cannot be imported without Django settings.
INLINE_LOAD_LIMIT = 2000
# A load low enough to leave CPU time for a concurrent job.
STEADY_LOAD = {"rate": 500, "connections": 8}


def _measure_baseline(call, options):
    """Measures `call` at STEADY_LOAD, after a warm-up run whose tail latency reflects server start-up."""
    run_wrk(call, options.seconds, **STEADY_LOAD)
    return run_wrk(call, options.seconds, **STEADY_LOAD)


def measure_merge(instance, options):
    # A smaller archived ranking is read from SQL, and never loaded into Redis.
    if instance.players > INLINE_LOAD_LIMIT:
        instance.wait_for_ranks("weeks", LAST_WEEK)
    rank = instance.build_read_call("weeks", f"{RANK_PATH}?period={LAST_WEEK}")
    baseline = _measure_baseline(rank, options)
    instance.redis.config_set("slowlog-log-slower-than", 10_000)
    instance.redis.config_set("slowlog-max-len", 10_000)
    instance.redis.slowlog_reset()
    merges = "/boards/weeks/merges"
    merge_spec = {"slug": "four", "period": "week", "weights": [1, 0.75, 0.5, 0.25], "until": LAST_WEEK}
    try:
        with Wrk(rank, **STEADY_LOAD) as reads, measure_time() as seconds:
            instance.call_api("POST", merges, merge_spec)
            wait_until(
                lambda: any(map(instance.call_api("GET", f"{merges}/four").get, ["computed_at", "error"])),
                TIMEOUT_SECONDS,
            )
        slow = instance.redis.slowlog_get(10_000)
        assert instance.call_api("GET", "/boards/weeks/entries?period=merge:four")["total"] == instance.players
    finally:
        instance.http.delete(f"/api/v1{merges}/four")
    print(f"Merge of four weeks: {seconds():.1f} s. Redis commands over 10 ms: {len(slow)}")
    for entry in sorted(slow, key=lambda entry: -entry["duration"])[:5]:
        print(f"  {entry['duration'] / 1000:.0f} ms: {entry['command'][:100]}")
    print(f"Ranks, usually: {baseline}\nRanks meanwhile: {reads.stats} (p99 {reads.stats.p99 / baseline.p99:.1f}×)")


def measure_awards(instance, options):
    baseline = _measure_baseline(instance.build_write_call("weeks"), options)
    with Wrk(instance.build_write_call("weeks"), **STEADY_LOAD) as writes, measure_time() as seconds:
        total = instance.call_api("POST", f"/boards/weeks/awards/finalize?period={LAST_WEEK}")["total"]
    print(
        f"Awards for {total:,} players: {seconds():.1f} s\nPlays, usually: {baseline}\nPlays meanwhile: {writes.stats}"
    )


def measure_memory(instance, options):
    def get_used_memory():
        wait_until(lambda: not instance.redis.info("memory")["lazyfree_pending_objects"])
        info = instance.redis.info("memory")
        return info["used_memory"] - info["mem_clients_normal"]

    def is_trimmed():
        keys = instance.find_ranking_keys("plain")
        is_short = keys and instance.redis.zcard(keys.order) <= get_max_entry_count(keep_top)
        return is_short and not instance.redis.keys("banzuke-*:job:trim*")

    keep_top = instance.players // 20
    instance.wait_for_ranks("plain")
    untrimmed = get_used_memory()
    try:
        with measure_time() as seconds:
            instance.call_api("PATCH", "/boards/plain", {"keep_top": keep_top})
            wait_until(is_trimmed, TIMEOUT_SECONDS)
        trimmed = get_used_memory()
        paths = {f"/boards/plain/players/{instance.choose_player()}" for _ in range(300)}
        below = [path for path in paths if instance.call_api("GET", path)["entry"]["outside_top"]]
        outside = Call(
            instance.port, lambda: Request(f"/api/v1{random.choice(below)}", instance.key), '"outside_top":true'
        )
        times = measure_sequential(outside, options.seconds)
    finally:
        instance.call_api("PATCH", "/boards/plain", {"keep_top": None})
    instance.redis.flushall()
    empty = get_used_memory()
    print(
        f"Redis, whole: {(untrimmed - empty) / 1e6:.1f} MB, {(untrimmed - empty) / instance.players:.0f} bytes a player"
    )
    print(f"Redis with keep_top {keep_top:,}: {(trimmed - empty) / 1e6:.1f} MB, trimmed in {seconds():.1f} s")
    print(f"Ranks outside the top, on one connection: {times}")


def measure_hiding(instance, options):
    instance.wait_for_ranks("plain")
    times = []
    for _ in range(20):
        path = f"/players/{instance.choose_player()}"
        with measure_time() as seconds:
            instance.call_api("PATCH", path, {"hidden": True})
        times.append(seconds() * 1000)
        status = instance.http.get(f"/api/v1/boards/plain{path}").status_code
        instance.call_api("PATCH", path, {"hidden": False})
        assert status == 404
    print(f"Hiding a player: median {statistics.median(times):.1f} ms, worst of {len(times)} {max(times):.1f} ms")


def measure_friends(instance, options):
    def build_request(count):
        query = "&".join(f"player={instance.choose_player()}" for _ in range(count))
        return Request(f"/api/v1/boards/plain/entries?{query}", instance.key)

    instance.wait_for_ranks("plain")
    calls = {
        "rank": instance.build_read_call("plain", RANK_PATH),
        "30 friends": Call(instance.port, lambda: build_request(30), '"rank_among":', max_rate=6000),
        "100 friends": Call(instance.port, lambda: build_request(100), '"rank_among":', max_rate=2000),
    }
    compare_reads(calls, options)


def measure_formats(instance, options):
    calls = {}
    for board in ("plain", "ratio", "tiebreak", "dense"):
        instance.wait_for_ranks(board)
        calls[f"rank, {board}"] = instance.build_read_call(board, RANK_PATH)
    instance.wait_for_ranks("plain", scope="country:JP")
    compare_reads(
        calls | {"rank, segment": instance.build_read_call("plain", f"{RANK_PATH}?segment=country:JP")}, options
    )


def compare_reads(calls, options):
    rates = measure_interleaved(calls, options.seconds, options.rounds)
    times = measure_interleaved(calls, options.seconds, options.rounds, measure_sequential)
    first, rows = next(iter(calls)), []
    for name, (rate, *_, error_count) in rates.items():
        sequential = times[name]
        ratios = f"{rates[first].rate / rate:.2f}×", f"{sequential.p50 / times[first].p50:.2f}×"
        rows.append(
            (name, f"{rate:,.0f}", ratios[0], f"{sequential.p50:.2f}", ratios[1], error_count + sequential.error_count)
        )
    print_table(["Call", "A second", "Cost", "p50 ms, one connection", "Time", "Wrong"], rows)


# For each part: its function and its data set.
MEASUREMENTS = {
    "memory": (measure_memory, "plain"),
    "hide": (measure_hiding, "plain"),
    "friends": (measure_friends, "plain"),
    "formats": (measure_formats, "formats"),
    "merge": (measure_merge, "weeks"),
    "awards": (measure_awards, "weeks"),
}
PARTS = list(MEASUREMENTS)


def load_data(testbed, options):
    selected = dict(MEASUREMENTS[part] for part in PARTS if part in options.only)
    return {part: testbed.create_instance(data_set, options.players) for part, data_set in selected.items()}


def run_benchmark(testbed, options):
    for part, instance in load_data(testbed, options).items():
        with instance:
            part(instance, options)
