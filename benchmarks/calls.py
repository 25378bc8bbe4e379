"""Each call on an all-time board, against SQL's COUNT(*) and Nakama."""

import random
import secrets
import statistics
import time
from functools import partial

from benchmarks import nakama as peer
from benchmarks.count_server import CountServer
from benchmarks.load_generator import Stats, Wrk, measure_interleaved, measure_sequential, print_table, run_wrk
from benchmarks.population import get_player_id, get_player_name

READS = {
    "rank": "players/{player}",
    "top10": "entries?limit=10",
    "around": "players/{player}?around=5",
    "top100": "entries?limit=100",
}
PARTS = [*READS, "play", "list", "serial", "busy", "reload"]
HIGH_CONCURRENCY_CALLS = ("rank", "play")  # also timed with 256 connections
LIST_LENGTH = 1000
BACKGROUND_PLAY_RATE = 1000


def load_data(testbed, options):
    count_server = (
        not options.no_count and {"rank", "serial"} & set(options.only) and CountServer(testbed, options.players)
    )
    nakama = peer.prepare_nakama(testbed, options) if options.nakama else (None, None)
    return testbed.create_instance("plain", options.players), count_server, *nakama


def run_benchmark(testbed, options):
    instance, count_server, nakama, nakama_server = load_data(testbed, options)
    instance.start().wait_for_ranks("plain")
    if count_server:
        count_server.start()
    if nakama_server:
        nakama_server.start()
    if nakama:
        nakama.wait_for_ranks(nakama.find_last_player())

    def build_calls(name):
        if name in READS:
            calls = {"Banzuke": instance.build_read_call("plain", READS[name])}
        else:
            calls = {"Banzuke": instance.build_write_call("plain", LIST_LENGTH if name == "list" else None)}
        if nakama:
            # Nakama has no batch call, so it receives the plays one at a time.
            calls["Nakama"] = nakama.build_call("play" if name == "list" else name)
        return calls | ({"SQL COUNT(*)": count_server.rank} if count_server and name == "rank" else {})

    def check_all():
        check_replies(lambda *arguments: fetch_rows(instance, *arguments), options.players)
        if nakama:
            check_replies(nakama.fetch_rows, options.players)

    check_all()
    rows = []
    for name in [name for name in (*READS, "play", "list") if name in options.only]:
        if options.warm_up:
            measure_interleaved(build_calls(name), options.warm_up, 1)
        for connections in (32, 256) if name in HIGH_CONCURRENCY_CALLS else (32,):
            measure = partial(run_wrk, connections=connections)
            stats = measure_interleaved(build_calls(name), options.seconds, options.rounds, measure)
            label = f"{name}, {connections} connections"
            if name == "list":
                label = f"plays in lists of {LIST_LENGTH:,}"
                stats["Banzuke"] = stats["Banzuke"]._replace(rate=stats["Banzuke"].rate * LIST_LENGTH)
            rows += format_comparison(label, stats)
    if "serial" in options.only:
        stats = measure_interleaved(build_calls("rank"), options.seconds, options.rounds, measure_sequential)
        rows += format_comparison("1,000 ranks in a row", stats)
    if rows:
        print_table(["Call", "Server", "A second", "p50 ms", "p99 ms", "Wrong", "Banzuke is"], rows)
    if "busy" in options.only:
        measure_reads_during_writes(instance, options)
    time.sleep(1)  # writes still in flight after wrk exits would change ranks during the check
    check_all()
    if "reload" in options.only:
        measure_restarts(instance, nakama, nakama_server, options.rounds)


def format_comparison(name, stats):
    for server, (rate, p50, p99, error_count) in stats.items():
        ratio = f"{stats['Banzuke'].rate / rate:,.2f}×" if rate and server != "Banzuke" else ""
        yield name, server, f"{rate:,.0f}", f"{p50:.2f}", f"{p99:.2f}", error_count, ratio


def measure_reads_during_writes(instance, options):
    rank, rounds = instance.build_read_call("plain", READS["rank"]), []
    for _ in range(options.rounds):
        idle = run_wrk(rank, options.seconds)
        with Wrk(instance.build_write_call("plain"), rate=BACKGROUND_PLAY_RATE) as writes:
            busy = run_wrk(rank, options.seconds)
        rounds.append((idle, busy, writes.stats))
    idle, busy, writes = map(Stats.from_rounds, zip(*rounds, strict=True))
    print(f"Ranks, idle: {idle}\nRanks beside plays: {busy} ({busy.rate / idle.rate:.2f}× idle)")
    print(f"Those plays, offered at {BACKGROUND_PLAY_RATE:,} a second: {writes}")


def measure_restarts(instance, nakama, nakama_server, rounds):
    banzuke_seconds, nakama_seconds = [], []
    for _ in range(rounds):
        banzuke_seconds.append(instance.measure_reload("plain"))
        if nakama_server:
            nakama_seconds.append(peer.measure_restart(nakama, nakama_server))
    print(f"Empty Redis to ranks from Redis: {statistics.median(banzuke_seconds):.2f} s")
    if nakama_seconds:
        print(f"Nakama's start to ranks: {statistics.median(nakama_seconds):.2f} s")


def fetch_rows(instance, call, number, score=None):
    """Returns [(rank, name, score)] for `call`, as `Nakama.fetch_rows` does."""
    if call == "play":
        play = {"id": secrets.token_hex(8), "player": get_player_id(number), "score": score}
        (result,) = instance.call_api("POST", "/boards/plain/plays", play)["results"]
        return [(result["rank"], get_player_name(number), result["score"])]
    reply = instance.call_api("GET", "/boards/plain/" + READS[call].format(player=get_player_id(number)))
    entries = [reply["entry"]] if call == "rank" else reply["around" if call == "around" else "entries"]
    return [(entry["rank"], entry["name"], entry["score"]) for entry in entries]


def check_replies(fetch_rows, players):
    """Checks on 10 players that the calls agree with each other. wrk only checks that a response has a rank."""

    def check_consecutive_ranks(rows, length):
        ranks, _, scores = map(list, zip(*rows, strict=True))
        assert ranks == list(range(ranks[0], ranks[0] + length)) and scores == sorted(scores, reverse=True), rows

    top = fetch_rows("top100", 0)
    check_consecutive_ranks(top, 100)
    assert top[0][0] == 1 and fetch_rows("top10", 0) == top[:10], top
    for number in random.sample(range(players), 10):
        (before,), around = fetch_rows("rank", number), fetch_rows("around", number)
        check_consecutive_ranks(around, 11)
        assert before in around and before[1] == get_player_name(number), (before, around)
        (after,) = fetch_rows("play", number, 7)
        assert after[2] == before[2] + 7 and after[0] <= before[0] and [after] == fetch_rows("rank", number), (
            before,
            after,
        )
