"""Fills an install of release 0.1.0 with every kind of row, and leaves work of each kind unfinished.

`python fill_0_1_0.py WEBHOOK_URL` runs on that release's code, so its imports are that release's.
"""

import base64
import json
import sys
from contextlib import suppress

from release_data import (
    add_access,
    add_boards,
    call_api,
    create_board,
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
from django.conf import settings
from django_redis import get_redis_connection
from rankings.files import importing, uploads
from rankings.files.options import make_options
from rankings.writing import pacing, refold

from players.keys import revoke_keys
from rankings import access, boards, catalog, tasks


def run_jobs():
    """Runs one tick, and every task that it queues."""
    tasks.tick()
    while message := get_redis_connection().rpop(settings.CELERY_TASK_DEFAULT_QUEUE):
        tasks.perform(*json.loads(base64.b64decode(json.loads(message)["body"]))[0])


def add_board_with_shadowed_tier():
    shadowed = [{"name": "Bronze", "min_score": 100}, {"name": "Gold", "min_score": 1000}]
    create_board("shadowed", tiers=shadowed)
    send_play("shadowed", "ana", 2000)


def add_plays_to_convert():
    create_board("hidden", periods=["all"])
    for score in (10, 20):
        send_play("hidden", "bot", score)
    call_api("PATCH", "/players/bot", {"hidden": True})
    create_board("late", operator="last", periods=["all"])
    # Not in time order, so a play's `latest_at` differs from its `played_at`.
    for day, score in [(4, 2), (7, 2), (1, 1)]:
        send_play("late", "ana", score, f"2024-01-0{day}T00:00:00Z")


def start_unfinished_jobs():
    """No job runs after this."""

    def interrupt_import(step, done, total):
        if step == "adding":
            raise KeyboardInterrupt

    pacing.IDLE_SLICE = pacing.BUSY_SLICE = 4
    refold.SMALL_BOARD = boards.SMALL_BOARD = 0
    with suppress(KeyboardInterrupt), open("interrupted.csv", "rb") as file:
        importing.import_file("halted", file.name, file, make_options({}), "command", progress=interrupt_import)
    with open("waiting.csv", "rb") as file:
        uploads.store_upload(catalog.by_slug("uploads"), file.name, file, "manager")
    call_api("PATCH", "/boards/refolding", {"operator": "best"})
    refold._refold_slice(catalog.by_slug("refolding", max_age=0).id, pacing.Pace())
    call_api("DELETE", "/boards/deleted")
    call_api("POST", "/seasons/closing/close")
    call_api("POST", "/boards/arena/awards/finalize?period=2024-W02")


run_command("migrate")
keys["admin"] = access.create_key("admin", "admin")[1]
add_boards()
add_board_with_shadowed_tier()
add_plays_to_convert()
moderate_players()
import_files()
prepare_unfinished_work()
credentials = add_access(access, revoke_keys)
run_jobs()
call_api("POST", "/webhooks", {"url": sys.argv[1], "events": ["awards.finalized"]})
start_unfinished_jobs()
print_report(list_read_paths("shadowed"), **credentials)
