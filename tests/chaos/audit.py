"""Compares the API's responses with the clients' own record, without using the server's code."""

import time
from collections import Counter, defaultdict
from datetime import date

from tests.chaos.caller import TIMEOUT_SECONDS, InvariantError
from tests.chaos.traffic import BOARDS, KEEP_TOP, MERGE_WEIGHTS, STALE_SECONDS

MERGE_SECONDS = 60


def verify_traffic(traffic):
    """Checks the rankings, play logs and merge. The clients of `traffic` must have stopped."""
    retry_check(STALE_SECONDS, _check_rankings, traffic)
    for board in BOARDS:
        _check_log(traffic, board)
    traffic.call("POST", "/boards/points/merges/recent/refresh", expect=[202])
    retry_check(MERGE_SECONDS, _check_merge, traffic)


def verify_history(traffic):
    """Waits for the worker's first history sample, and checks that it contains no hidden player."""
    retry_check(TIMEOUT_SECONDS, _check_history, traffic)


def retry_check(seconds, check, subject):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            return check(subject)
        except InvariantError:
            time.sleep(0.2)
    return check(subject)


def _check_log(traffic, board):
    logged, page = Counter(), {}
    while True:
        reply = traffic.call("GET", f"/boards/{board}/plays", limit=1000, **page).json()
        logged.update((play["id"], play["player"], play["score"]) for play in reply["plays"])
        if not reply["next_cursor"]:
            break
        page = {"cursor": reply["next_cursor"]}
    acknowledged = Counter((play["id"], play["player"], play["score"]) for play in traffic.plays[board])
    if acknowledged != logged:
        raise InvariantError(
            f"{board} lost {list(acknowledged - logged)[:5]}, "
            f"and has duplicate or unknown plays {list(logged - acknowledged)[:5]}"
        )


def _check_rankings(traffic):
    call = traffic.call
    for board in BOARDS.keys() - {"trimmed"}:
        _assert_same_ranking(board, call.list_rows(board), _compute_ranking(traffic, board))
    _assert_same_ranking(
        "teams", call.list_rows("points", of="teams"), _compute_ranking(traffic, "points", entrant="team")
    )
    _assert_same_ranking(
        "team-0", call.list_rows("points", segment="team:team-0"), _compute_ranking(traffic, "points", team="team-0")
    )

    expected, listed = _compute_ranking(traffic, "trimmed"), call.list_rows("trimmed")
    if sorted(rank for rank, *_ in listed.values()) != sorted(rank for rank, *_ in expected.values())[:KEEP_TOP]:
        raise InvariantError("trimmed does not list its leaders")
    for player in sorted(expected)[::15]:
        entry = call("GET", f"/boards/trimmed/players/{player}", expect=(200, 404)).json().get("entry")
        listed[player] = entry and (entry["rank"], entry["score"], entry["name"])
    _assert_same_ranking("trimmed", listed, {player: expected.get(player) for player in listed})


def _check_merge(traffic):
    def get_weight(play):
        return MERGE_WEIGHTS[(traffic.started_at.date() - date.fromisoformat(play["played_at"][:10])).days]

    _assert_same_ranking(
        "the merge",
        traffic.call.list_rows("points", period="merge:recent"),
        _compute_ranking(traffic, "points", get_weight=get_weight),
    )


def _check_history(traffic):
    points = traffic.call("GET", "/boards/points/history").json()["points"]
    sampled = {entry["player"] for point in points for entry in point.get("top", ())}
    if not sampled or sampled & traffic.hidden:
        raise InvariantError(
            f"the history of points has {len(sampled)} players, the hidden {sampled & traffic.hidden} too"
        )


def _compute_ranking(traffic, board, entrant="player", get_weight=lambda play: 1, team=None):
    rules, played = BOARDS[board], defaultdict(list)
    for play in traffic.plays[board]:
        if play["player"] not in traffic.hidden and team in (None, play.get("team")):
            played[play[entrant]].append(get_weight(play) * play["score"])
    aggregate = max if rules.get("operator") == "best" else sum
    scores = {entrant_id: aggregate(play_scores) for entrant_id, play_scores in played.items()}
    ranked_scores = set(scores.values()) if rules["ties"] == "dense" else scores.values()
    return {
        entrant_id: (
            1 + sum(other_score > score for other_score in ranked_scores),
            score,
            traffic.names.get(entrant_id, entrant_id),
        )
        for entrant_id, score in scores.items()
    }


def _assert_same_ranking(label, actual, expected):
    mismatches = sorted(
        entrant_id
        for entrant_id in actual.keys() | expected.keys()
        if actual.get(entrant_id) != expected.get(entrant_id)
    )
    if mismatches:
        entrant_id = mismatches[0]
        raise InvariantError(
            f"{label} has {len(mismatches)} wrong entries: "
            f"{entrant_id} is {actual.get(entrant_id)}, not {expected.get(entrant_id)}"
        )
