"""A rank and a play with many different player tokens, against the same with one key."""

import random
import secrets
from hashlib import sha256

from benchmarks.load_generator import INDEX_PLACEHOLDER, Call, Request, measure_interleaved, print_table, run_wrk
from benchmarks.population import get_player_id

MAX_ACTIVE_TOKENS = 100_000
WARM_UP_SECONDS, MAX_WARM_UP_RUNS, WARM_UP_USES = 10, 7, 6
# The length of a real token. It is deterministic, so seeding need not return the tokens.
TOKEN = "bzt_{:.43}"
LIMITS = {"per_minute": 10**6}


def get_token(number):
    return TOKEN.format(sha256(str(number).encode()).hexdigest())


def load_data(testbed, options):
    instance = testbed.create_instance("plain", options.players)
    instance.run_module("token_seeding", options.players)
    return instance


def run_benchmark(testbed, options):
    instance, active_count = load_data(testbed, options), min(options.players, MAX_ACTIVE_TOKENS)
    # All requests come from one address, so raise its limit. The limiter still counts them.
    instance.environment["BANZUKE_KEYLESS_READS_PER_MINUTE"] = str(10**9)
    instance.start().wait_for_ranks("plain")
    numbers = iter_reshuffled(random.sample(range(options.players), active_count))

    def build_rank_request(with_token):
        number = next(numbers)
        return Request(
            f"/api/v1/boards/plain/players/{get_player_id(number)}", get_token(number) if with_token else instance.key
        )

    def build_play_request(with_token):
        number, body = (
            next(numbers),
            {"id": f"{secrets.token_hex(6)}-{INDEX_PLACEHOLDER}", "score": random.randint(1, 100)},
        )
        if with_token:
            return Request("/api/v1/boards/plain/plays", get_token(number), body)
        return Request("/api/v1/boards/plain/plays", instance.key, body | {"player": get_player_id(number)})

    def build_calls(build_request, *checks):
        return {
            "key": Call(instance.port, lambda: build_request(False), *checks),
            "token": Call(instance.port, lambda: build_request(True), *checks),
        }

    instance.call_api("PATCH", "/boards/plain", {"client_plays": LIMITS})
    try:
        print(f"{options.players:,} players have a token each, and {active_count:,} of those are in use.")
        warm_token_caches(build_calls(build_rank_request)["token"], active_count)
        rows = []
        for name, calls in (
            ("rank", build_calls(build_rank_request)),
            ("play", build_calls(build_play_request, '"duplicate":false', '"pending"')),
        ):
            key, token = measure_interleaved(calls, options.seconds, options.rounds).values()
            rows.append((name, key, token, f"{key.rate / token.rate:.2f}×"))
        print_table(["Call", "With a key", "With tokens", "A token costs"], rows)
    finally:
        instance.call_api("PATCH", "/boards/plain", {"client_plays": None})  # other runs share the board


def iter_reshuffled(numbers):
    """Yields `numbers` forever, reshuffled on each pass, so that rounds do not start with the same requests."""
    while True:
        yield from random.sample(numbers, len(numbers))


def warm_token_caches(call, active_count):
    """Sends each token about WARM_UP_USES times, because each web process has its own token cache."""
    call, rounds, uses_per_token = call._replace(max_rate=active_count // WARM_UP_SECONDS), [], 0
    while uses_per_token < WARM_UP_USES and len(rounds) < MAX_WARM_UP_RUNS:
        rounds.append(run_wrk(call, WARM_UP_SECONDS))
        uses_per_token += rounds[-1].rate * WARM_UP_SECONDS / active_count
    print(f"Ranks while the tokens are first seen: {rounds[0]}. The warm-up showed each {uses_per_token:.1f} times.")
