"""A league in cohorts of 30: table reads, seat assignment, season rollover and memory."""

import json
import random
import secrets
import time
from datetime import UTC, datetime, timedelta

from benchmarks.large_boards import RANK_PATH, STEADY_LOAD, compare_reads
from benchmarks.load_generator import (
    INDEX_PLACEHOLDER,
    Call,
    Request,
    Wrk,
    measure_interleaved,
    measure_time,
    print_table,
    run_wrk,
)
from benchmarks.population import get_player_id
from benchmarks.testbed import TIMEOUT_SECONDS
from tests.servers import wait_until

LEAGUE = {"period": "season", "divisions": ["bronze", "silver", "gold"], "size": 30, "promote": 7, "demote": 5}
TIERS = [{"name": "Winner", "top": 1, "for": "league"}, {"name": "Podium", "top": 3, "for": "league"}]
FIRST_SEASON = "season:first"
# Each wrk run gets this many distinct players per second.
MAX_RATE = 8000
WARM_UP_RUNS = 8


def load_data(testbed, options):
    """Returns a small instance. Each run seeds its own league, because it ends the season."""
    return testbed.create_instance("plain", 200)


def run_benchmark(testbed, options):
    instance = load_data(testbed, options)
    instance.manifest = json.loads(instance.run_module("league_seeding", options.players))
    instance.players = options.players
    instance.start().wait_for_ranks("league", FIRST_SEASON)
    _measure_tables(instance, options)
    _measure_memory(instance)
    _measure_rollover(instance, options)


def _measure_tables(instance, options):
    tables = instance.build_read_call("league", "league/{player}")
    # Each process caches the cohorts that it has read, and the adjacent ones.
    rates = (f"{run_wrk(tables, options.seconds).rate:,.0f}" for _ in range(WARM_UP_RUNS))
    print(f"Tables a second from a cold start, in runs of {options.seconds} s: {', '.join(rates)}")
    compare_reads({"rank": instance.build_read_call("league", RANK_PATH), "a cohort's table": tables}, options)


def _measure_memory(instance):
    ranking = {key.encode() for key in instance.find_ranking_keys("league", FIRST_SEASON)}
    keys = set(instance.redis.keys(f"*{instance.manifest['boards']['league']}*"))
    sizes = [sum(instance.redis.memory_usage(key) or 0 for key in part) for part in (keys & ranking, keys - ranking)]
    print(f"Redis holds {sizes[0]:,} bytes of the season's ranking, and {sizes[1]:,} more of the board")


def _build_first_play_call(instance, players):
    """Returns a call that sends each of `players` their first play of the season."""

    def build_request():
        play = {
            "id": f"{secrets.token_hex(6)}-{INDEX_PLACEHOLDER}",
            "player": next(players),
            "score": random.randint(1, 100),
        }
        return Request("/api/v1/boards/league/plays", instance.key, play)

    return Call(instance.port, build_request, '"duplicate":false', '"pending"', MAX_RATE)


def _iter_shuffled_players(count):
    """Yields `count` player ids in random order, and reshuffles when they run out."""
    while True:
        yield from map(get_player_id, random.sample(range(count), count))


def _measure_rollover(instance, options):
    plays = _build_first_play_call(instance, _iter_shuffled_players(instance.players))
    now = datetime.now(UTC)
    ends_at = now + timedelta(seconds=3)
    instance.call_api("PATCH", "/seasons/first", {"ends_at": ends_at.isoformat()})
    times = {"starts_at": ends_at.isoformat(), "ends_at": (now + timedelta(days=365)).isoformat()}
    instance.call_api("POST", "/seasons", {"slug": "second", "boards": ["league"], **times})
    time.sleep(max(0, (ends_at - datetime.now(UTC)).total_seconds()))

    def fetch_awards():
        return instance.http.get(
            "/api/v1/boards/league/awards", params={"period": FIRST_SEASON, "of": "league", "limit": 1}
        )

    with measure_time() as seconds:
        peak = run_wrk(plays, options.seconds)
        with Wrk(plays, **STEADY_LOAD) as background:
            wait_until(lambda: fetch_awards().is_success or time.sleep(0.5), TIMEOUT_SECONDS)
    cohorts = -(-instance.players // LEAGUE["size"])
    print(
        f"{cohorts:,} cohorts settled and {fetch_awards().json()['total']:,} awards finalized "
        f"{seconds():.1f} s after the end"
    )
    print(f"Plays meanwhile, after the peak: {background.stats}")

    def measure_with_rules(rules, seconds):
        instance.call_api("PATCH", "/boards/league", rules)
        return run_wrk(plays, seconds)

    kinds = {"with no league": {"league": None, "tiers": []}, "that takes a seat": {"league": LEAGUE, "tiers": TIERS}}
    stats = measure_interleaved(kinds, options.seconds, options.rounds, measure_with_rules)
    stats["that takes a seat, in the peak"] = peak
    plain = stats["with no league"].rate
    rows = [
        (name, f"{rate:,.0f}", f"{plain / rate:.2f}×", f"{p50:.2f}", f"{p99:.2f}", error_count)
        for name, (rate, p50, p99, error_count) in stats.items()
    ]
    print_table(["A season's first play", "A second", "Cost", "p50 ms", "p99 ms", "Wrong"], rows)
