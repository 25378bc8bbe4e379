"""Fills an install of release 0.2.0 with every kind of row, and leaves work of each kind unfinished.

`python fill_0_2_0.py WEBHOOK_URL` runs on that release's code, so its imports are that release's.
"""

import base64
import builtins
import json
import operator
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import reduce
from pathlib import Path

from release_data import (
    TIERS,
    add_access,
    add_boards,
    call_api,
    create_board,
    create_season,
    http,
    import_files,
    keys,
    list_read_paths,
    moderate_players,
    prepare_unfinished_work,
    print_report,
    run_command,
    send_play,
)

# isort: split
from celery import current_app
from django.conf import settings
from django_redis import get_redis_connection
from rankings.engine.writing import pacing, rating, refold
from rankings.features.leagues.players import move_player
from rankings.features.moderation.records import Moderator
from rankings.features.scorekeeping.links import create_link

from rankings import tasks
from rankings.engine import board_cache
from rankings.features.access import blocked_words, refusals
from rankings.features.access import keys as access
from rankings.features.boards import setup
from rankings.features.imports import importing, uploads
from rankings.features.imports.options import make_options
from rankings.models import Board

# Release 0.2.0 supported Python 3.11, whose sum() of floats has no compensated rounding.
builtins.sum = lambda values, start=0: reduce(operator.add, values, start)


def run_jobs():
    """Runs one tick, and every task that it queues."""
    tasks.tick.apply()
    while message := get_redis_connection().rpop(settings.CELERY_TASK_DEFAULT_QUEUE):
        message = json.loads(message)
        current_app.tasks[message["headers"]["task"]].apply(json.loads(base64.b64decode(message["body"]))[0])


def build_sides(*places):
    """Each argument is a side: (comma-separated players, place)."""
    return [{"players": players.split(","), "place": place} for players, place in places]


def send_match(slug, match_id, *places, **fields):
    call_api("POST", f"/boards/{slug}/matches", {"id": match_id, "sides": build_sides(*places)} | fields)


def add_match_boards():
    create_board("elo", operator="rating", decimals=2, periods=["all"])
    # Python 3.11 and 3.12 give `a` ratings that differ in the last digits after these matches.
    for players in ("cbeadf", "gfecbd", "cgfeda", "eabcdg", "gceabf"):
        send_match("elo", players, (",".join(players[:3]), 1), (",".join(players[3:]), 2))
    for slug, places in [("skill", [1, 2, 3, 4, 5]), ("skill-draw", [1, 2, 2, 4, 5])]:
        create_board(slug, operator="rating", rating={"system": "openskill"}, decimals=2, periods=["all"])
        send_match(slug, "race", *zip(["s1", "s2", "s3", "s4", "s5"], places, strict=True))
    create_board("table", place_points=[3], draw_points=1, periods=["all"])
    send_match("table", "ash-v-mistyped", ("ash", 1), ("mistyped", 2))
    correction = {"sides": build_sides(("ash", 1), ("elm", 2)), "reason": "Wrong opponent"}
    call_api("PATCH", "/boards/table/matches/ash-v-mistyped", correction)
    send_match("table", "ash-v-departed", ("ash", 2), ("departed", 1))
    call_api("DELETE", "/players/departed")
    return create_link(Board.objects.get(slug="table"), "Front desk")[1]


def add_guests():
    """Returns each guest's player id and token, by role."""
    limits = {"review_top": 1}
    create_board(
        "arcade", operator="best", public=True, periods=["all"], client_plays=limits, keep_replays=2, max_score=999
    )
    send_play("arcade", "champion", 100, replay="Z2hvc3Q=")
    guests = {role: http.post("/api/v1/tokens", json={}).json() for role in ("held", "merged", "revoked", "hidden")}
    call_api("POST", "/boards/arcade/runs", key=guests["held"]["token"])
    for role, score in [("held", 150), ("merged", 20), ("revoked", 10)]:
        play = {"id": "first", "score": score, "replay": "cnVu"}
        call_api("POST", "/boards/arcade/plays", play, key=guests[role]["token"])
    headers = {"Authorization": f"Bearer {guests['held']['token']}"}
    http.post("/api/v1/boards/arcade/plays", json={"id": "refused", "score": 1000}, headers=headers)
    call_api("POST", "/player-merges", {"player": guests["merged"]["player"], "into": "account"})
    call_api("DELETE", f"/tokens?player={guests['revoked']['player']}")
    refusals.store_counts()
    call_api("PATCH", f"/players/{guests['hidden']['player']}", {"hidden": True})
    call_api("POST", "/boards/arcade/plays", {"id": "unreviewed", "score": 999}, key=guests["hidden"]["token"])
    blocked_words.block_words(["troll"])
    return guests


def add_league():
    league = {"period": "season", "size": 3, "promote": 1, "demote": 1}
    tiers = [{"name": "Winner", "top": 1, "for": "league", "reward": 5}]
    create_board("cohorts", periods=["season"], league=league, tiers=tiers, finalize_after=0)
    create_season("round-1", ["cohorts"], (datetime.now(UTC) - timedelta(hours=1)).isoformat(), "2900-01-01T00:00:00Z")
    for index in range(5):
        send_play("cohorts", f"c{index}", index)
    move_player(board_cache.by_slug("cohorts").id, "c3", "gold", Moderator("manager", "Seeded"))
    call_api("POST", "/seasons/round-1/close")


def add_claimed_award():
    create_board(
        "prizes",
        periods=["week"],
        tiers=[TIERS[0], {"name": "Silver", "top": 2, "reward": {"gems": 100}}],
        finalize_after=None,
    )
    for player, score in [("doped", 9), ("honest", 5)]:
        send_play("prizes", player, score, "2024-01-03T12:00:00Z")
    call_api("POST", "/boards/prizes/awards/finalize?period=2024-W01")
    (award,) = call_api("GET", "/awards?player=honest").json()["awards"]
    call_api("POST", f"/awards/{award['id']}/claim", {"claim_id": "paid-by-0.2.0"})


def add_overlapping_imports():
    create_board("overlap", periods=["all"])
    files = {"first.csv": "o1,kay,1\no2,forgotten,2\n", "second.csv": "o1,kay,1\no3,lee,3\n"}
    for name, rows in files.items():
        Path(name).write_text(f"id,player,score\n{rows}")
        run_command("import_plays", "overlap", name)
    call_api("DELETE", "/players/forgotten")


def start_unfinished_jobs():
    """No job runs after this."""

    def interrupt_import(step, done, total):
        if step == "adding":
            raise KeyboardInterrupt

    pacing.IDLE_SLICE = pacing.BUSY_SLICE = 4
    refold.SMALL_BOARD = setup.SMALL_BOARD = rating.MOST_LATER_RESULTS = 0
    with suppress(KeyboardInterrupt), open("interrupted.csv", "rb") as file:
        importing.import_file("halted", file.name, file, make_options({}), "command", progress=interrupt_import)
    with open("waiting.csv", "rb") as file:
        uploads.store_upload(board_cache.by_slug("uploads"), file.name, file, "manager")
    add_overlapping_imports()
    send_play("arcade", "runner-up", 90, replay="Z2hvc3Q=")
    call_api("PATCH", "/boards/refolding", {"operator": "best"})
    refold.refold_slice(board_cache.by_slug("refolding", max_age=0).id, pacing.Pace())
    create_board("rerating", operator="rating", periods=["all"])
    send_match("rerating", "second", ("ben", 1), ("ana", 2), played_at="2024-01-02T00:00:00Z")
    send_match("rerating", "first", ("ana", 1), ("ben", 2), played_at="2024-01-01T00:00:00Z")
    call_api("DELETE", "/boards/deleted")
    call_api("POST", "/seasons/closing/close")
    call_api("POST", "/boards/arena/awards/finalize?period=2024-W02")


run_command("migrate")
keys["admin"] = access.create_key("admin", "admin")[1]
add_boards()
moderate_players()
import_files()
prepare_unfinished_work()
scorekeeper_secret = add_match_boards()
guests = add_guests()
add_league()
add_claimed_award()
credentials = add_access(access, access.revoke_keys)
for _ in range(3):  # Awards wait for the league's settlement, which waits for the period's end.
    run_jobs()
call_api("POST", "/webhooks", {"url": sys.argv[1], "events": ["awards.finalized"]})
start_unfinished_jobs()
board_paths = [
    *(f"{slug}/{path}" for slug in ("elo", "skill", "table") for path in ("entries", "matches")),
    *("arena/teams/team-0", "arena/history?period=2024-W01", "prizes/awards?period=2024-W01"),
    *("cohorts/league/c1?period=season:round-1", "cohorts/awards?period=season:round-1&of=league"),
]
paths = [*list_read_paths("arcade", "overlap"), *(f"/boards/{path}" for path in board_paths)]
print_report(paths, guests=guests, scorekeeper_secret=scorekeeper_secret, **credentials)
