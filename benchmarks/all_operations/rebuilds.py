"""Rule changes, each timed until the board's rebuild ends."""

import time

from benchmarks.all_operations.timings import BOARD
from benchmarks.testbed import TIMEOUT_SECONDS
from tests.servers import wait_until

SEEDED_RULES = {"operator": "sum", "teams": True, "league": None, "client_plays": None, "keep_replays": 0}
# Review requires `best`, which excludes teams. It also excludes a league.
REVIEW_RULES = {"operator": "best", "teams": False, "league": None, "client_plays": {"review_top": 10}}


def _is_rebuilt(instance, board):
    return not instance.call_api("GET", board)["refolding"]


def restore_rules(instance):
    """Reverts the rules that an earlier run with `--keep` changed."""
    instance.call_api("PATCH", BOARD, SEEDED_RULES)
    wait_until(lambda: _is_rebuilt(instance, BOARD) or time.sleep(0.2), TIMEOUT_SECONDS)


def measure_rebuilds(timings):
    instance, tag = timings.instance, timings.tag
    times = {"starts_at": "2020-01-01T00:00:00Z", "ends_at": "2100-01-01T00:00:00Z"}
    timings.measure_api("POST", "/seasons", {"slug": f"long-{tag}", "boards": ["ratio"]} | times)
    timings.measure_until_readable(
        "count of a season's plays on ratio", f"/boards/ratio/entries?period=season:long-{tag}"
    )
    timings.measure_api("DELETE", f"/seasons/long-{tag}")
    timings.measure_api("PATCH", BOARD, REVIEW_RULES)
    timings.measure_until("rebuild of wide", lambda: _is_rebuilt(instance, BOARD))
