"""Team member reads by the team's play count, and one multi-board write against five requests."""

import random
import secrets
from functools import partial

from benchmarks.load_generator import (
    INDEX_PLACEHOLDER,
    Call,
    Request,
    measure_interleaved,
    measure_sequential,
    print_table,
    run_wrk,
)

PARTS = ["members", "boards"]
BOARDS = [f"result-{number}" for number in range(5)]
PLAYERS = 1000


def load_data(testbed, options):
    return testbed.create_instance("events", options.players)


def run_benchmark(testbed, options):
    instance = load_data(testbed, options).start()
    if "members" in options.only:
        measure_team_members(instance, options)
    if "boards" in options.only:
        measure_multi_board_writes(instance, options)


def measure_team_members(instance, options):
    plays = {"small": 10, "large": options.players}
    for team in plays:
        instance.wait_for_ranks("guilds", scope=f"team:{team}")
    calls = {team: instance.build_read_call("guilds", f"teams/{team}") for team in plays}
    times = measure_interleaved(calls, options.seconds, options.rounds, measure_sequential)
    rows = [
        (f"{plays[team]:,}", f"{latency.p50:.2f}", f"{latency.p99:.2f}", latency.error_count)
        for team, latency in times.items()
    ]
    print_table(["The team's plays", "p50 ms, a page of members", "p99 ms", "Wrong"], rows)


def measure_multi_board_writes(instance, options):
    def build_play():
        return {
            "id": f"{secrets.token_hex(6)}-{INDEX_PLACEHOLDER}",
            "player": f"p{random.randrange(PLAYERS)}",
            "score": 7,
        }

    def build_single_request():
        return Request(f"/api/v1/boards/{random.choice(BOARDS)}/plays", instance.key, build_play())

    def build_multi_board_request():
        result = build_play()
        return Request("/api/v1/plays", instance.key, [result | {"board": board} for board in BOARDS])

    calls = {
        len(BOARDS): Call(instance.port, build_single_request, '"duplicate":false', '"pending"', max_rate=10_000),
        1: Call(instance.port, build_multi_board_request, '"duplicate":false', '"pending"', max_rate=5000),
    }
    rows = []
    for connections in (1, 32):
        results = measure_interleaved(calls, options.seconds, options.rounds, partial(run_wrk, connections=connections))
        separate_rate, combined_rate = (stats.rate / requests for requests, stats in results.items())
        error_count = sum(stats.error_count for stats in results.values())
        rows.append(
            (
                connections,
                f"{separate_rate:,.0f}",
                f"{combined_rate:,.0f}",
                f"{combined_rate / separate_rate:.2f}×",
                error_count,
            )
        )
    print_table(["Connections", "Results a second, in five requests", "In one request", "Gain", "Wrong"], rows)
