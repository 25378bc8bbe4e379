"""The Python client's calls, and the first pages of its iterators."""

import sys
from itertools import islice

from benchmarks.all_operations.timings import HEAVY_PLAYER, TIED_PLAYER
from benchmarks.population import get_player_uuid
from benchmarks.testbed import ROOT

# The client is a package of its own, which the server's environment does not install.
sys.path.append(str(ROOT / "clients/python/src"))
from banzuke_client import Banzuke

MAX_ITEMS = 5000


def measure_client(timings):
    instance = timings.instance
    sides = [{"players": [HEAVY_PLAYER], "place": 1}, {"players": [TIED_PLAYER], "place": 2}]
    plays = [{"player": get_player_uuid(number), "score": 1} for number in range(200)]
    with Banzuke(instance.url, instance.key, timeout=600, trust_env=False) as banzuke:
        calls = {
            "play": lambda: banzuke.play("wide", TIED_PLAYER, 1, movement=True),
            "play_many": lambda: banzuke.play_many("wide", plays),
            "match": lambda: banzuke.match("ladder", sides),
            "entries": lambda: banzuke.entries("wide"),
            "rank": lambda: banzuke.rank("wide", TIED_PLAYER, around=5),
            "league": lambda: banzuke.league("wide", TIED_PLAYER),
        }
        for name, call in calls.items():
            with timings.measure_block("client", name):
                call()
        iterators = {
            "all_entries": banzuke.all_entries("wide"),
            "log": banzuke.log("wide"),
            "matches": banzuke.matches("ladder"),
            "awards": banzuke.awards(TIED_PLAYER),
            "board_awards": banzuke.board_awards("wide", instance.manifest["past"]),
        }
        for name, iterator in iterators.items():
            with timings.measure_block("client", f"{name}, up to {MAX_ITEMS:,}"):
                list(islice(iterator, MAX_ITEMS))
