"""A rating board against a plain one: ranks, matches and recomputation. Also a `count_best` board's plays."""

import random
import secrets
import time
from functools import partial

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
from benchmarks.population import CLUB_MATCHES, CLUB_PLAYERS
from benchmarks.testbed import TIMEOUT_SECONDS
from tests.servers import wait_until

PARTS = ["rank", "match", "best", "replay", "refold"]
LIST_LENGTH = 500


def load_data(testbed, options):
    return testbed.create_instance("matches", options.players), testbed.create_instance("plain", options.players)


def run_benchmark(testbed, options):
    instance, plain = load_data(testbed, options)
    instance.start().wait_for_ranks("elo")
    if {"rank", "match"} & set(options.only):
        with plain:
            plain.wait_for_ranks("plain")
            if "rank" in options.only:
                calls = {
                    "plain": plain.build_read_call("plain", RANK_PATH),
                    "rated": instance.build_read_call("elo", RANK_PATH),
                }
                compare_reads(calls, options)
            if "match" in options.only:
                _compare_with_plays(instance, plain, options)
    if "best" in options.only:
        _measure_count_best(instance, options)
    if "replay" in options.only:
        _measure_recomputation(instance, "club", min(CLUB_PLAYERS, options.players), min(CLUB_MATCHES, options.players))
        _measure_recomputation(instance, "elo", options.players, options.players)
    if "refold" in options.only:
        _measure_rebuild(instance)


def _build_match_call(instance, board, players, length=None):
    """Returns a call that sends matches between random players, singly or in lists of `length`."""

    def build_match(match_id):
        pair = enumerate(random.sample(range(players), 2), 1)
        return {
            "id": match_id,
            "sides": [{"players": [f"p{n}"], "place": p} for p, n in pair],
        }

    def build_request():
        batch = secrets.token_hex(6)
        matches = [build_match(f"{batch}-{index}-{INDEX_PLACEHOLDER}") for index in range(length or 1)]
        return Request(f"/api/v1/boards/{board}/matches", instance.key, matches if length else matches[0])

    if length:
        return Call(instance.port, build_request, f'"accepted":{length}', max_rate=50)
    return Call(instance.port, build_request, '"duplicate":false', max_rate=10_000)


def _compare_with_plays(instance, plain, options):
    rows = []
    for name, length, connections in (
        ("One at a time", None, 1),
        ("One at a time", None, 32),
        ("In lists", LIST_LENGTH, 2),
    ):
        calls = {
            "plays": plain.build_write_call("plain", length and 2 * length),
            "matches": _build_match_call(instance, "elo", options.players, length),
        }
        plays, matches = measure_interleaved(
            calls, options.seconds, options.rounds, partial(run_wrk, connections=connections)
        ).values()
        play_rate, match_rate = plays.rate * (2 * length if length else 1), matches.rate * (length or 1)
        cost = f"{play_rate / 2 / match_rate:.2f}×"
        rows.append(
            (
                name,
                connections,
                f"{play_rate:,.0f}",
                f"{match_rate:,.0f}",
                cost,
                plays.error_count + matches.error_count,
            )
        )
    print_table(["Sent", "Connections", "Plays a second", "Matches", "A match, against two plays", "Wrong"], rows)


def _measure_count_best(instance, options):
    """Compares a player with 9 plays, a different one for each request, with one who has 100,000."""
    newcomers = iter(range(10**9))

    def build_play_call(player):
        return instance.build_write_call(
            "best", make_play=lambda: {"player": player(), "score": random.randint(1, 10**6)}
        )

    calls = {
        "The 10th": build_play_call(lambda: f"new-{next(newcomers) % 10_000}")._replace(max_rate=2000),
        "The 100,000th": build_play_call(lambda: "veteran")._replace(max_rate=2000),
    }
    results = measure_interleaved(calls, 1, options.rounds, partial(run_wrk, connections=1))
    rows = [(name, f"{stats.p50:.2f}", stats.error_count) for name, stats in results.items()]
    print_table(["A player's play, where the best 11 count", "p50 ms", "Wrong"], rows)


def _measure_recomputation(instance, board, players, matches):
    """Voids or restores the first match of `board`, and times the recomputation under concurrent load."""
    first = f"/boards/{board}/matches/seed-0"
    change = {"voided": not instance.call_api("GET", first)["voided"], "reason": "benchmark"}
    ranks = Call(
        instance.port, lambda: Request(f"/api/v1/boards/{board}/players/p{random.randrange(players)}", instance.key)
    )
    instance.wait_for_ranks(board)
    instance.wait_for_jobs()
    duels = _build_match_call(instance, board, players)
    with Wrk(duels, rate=100) as live, Wrk(ranks, **STEADY_LOAD) as reads, measure_time() as seconds:
        instance.call_api("PATCH", first, change)
        # The PATCH is idempotent, and its `pending` shows whether the recomputation is still running.
        wait_until(
            lambda: not instance.call_api("PATCH", first, change).get("pending") or time.sleep(0.2), TIMEOUT_SECONDS
        )
    print(
        f"{matches:,} matches of {players:,} players recomputed in {seconds():.1f} s: "
        f"{matches / seconds():,.0f} a second"
    )
    print(f"  Live matches: {live.stats}\n  Ranks: {reads.stats}", flush=True)


def _measure_rebuild(instance):
    k = 56 - instance.call_api("GET", "/boards/elo")["rating"]["k"]
    with Wrk(instance.build_read_call("elo", RANK_PATH), **STEADY_LOAD) as reads, measure_time() as seconds:
        instance.call_api("PATCH", "/boards/elo", {"rating": {"k": k}})
        wait_until(lambda: not instance.call_api("GET", "/boards/elo")["refolding"] or time.sleep(0.5), TIMEOUT_SECONDS)
    print(f"A new k, for every rating: {seconds():.1f} s\n  Ranks: {reads.stats}")
