"""A finalized ranking shows the tiers that were awarded."""

import csv
import json
import re

from rankings.engine.read.selection import select_ranking
from rankings.features.awards import staleness
from rankings.features.exports.service import export_ranking
from rankings.features.leaderboards.api.streams import StreamQuery, Subscription
from tests.features.awards.conftest import GOLD, THEN, WEEK, finalize_period, list_awards


def list_tiers(reply, key="entries"):
    return [(entry["player"], entry["tier"]) for entry in reply[key]]


def test_every_view_shows_the_awarded_tiers(podium, http):
    podium.record_play("late", 99, THEN)
    expected = [("late", None), ("ana", "gold"), ("bo", "silver"), ("cy", None)]
    page = podium.get("/entries", period=WEEK)
    assert (list_tiers(page), page["finalized"]) == (expected, True)
    assert list_tiers(podium.get("/entries", period=WEEK, player=["late", "bo"])) == expected[::2]
    assert list_tiers(podium.get("/players/late", period=WEEK, around=3), "around") == expected
    borders = podium.get("/borders", period=WEEK)["borders"]
    assert [(border["tier"], border["score"]) for border in borders] == [("gold", 30), ("silver", 20)]
    lines = b"".join(export_ranking(select_ranking(podium.snapshot, WEEK))).decode("utf-8-sig").splitlines()
    assert [(row["player"], row["tier"] or None) for row in csv.DictReader(lines)] == expected
    html = http.get(f"/boards/{podium.slug}/", params={"period": WEEK}).text
    assert re.findall(r'<td class="tiers">(?:<bdi[^>]*>(\w+))?', html) == ["", "gold", "silver", ""]
    assert "Gap to gold" not in http.get(f"/boards/{podium.slug}/players/bo", params={"period": WEEK}).text


def test_stale_follows_the_award_list(podium):
    assert podium.get("/entries", period=WEEK)["stale"] is False
    podium.record_play("late", 99, THEN)
    staleness.check_lists(podium.snapshot.id)
    assert podium.get("/entries", period=WEEK)["stale"] is True
    finalize_period(podium)
    assert [border["score"] for border in podium.get("/borders", period=WEEK)["borders"]] == [99, 30]
    page = podium.get("/entries", period=WEEK, limit=2)
    assert (page["stale"], list_tiers(page)) == (False, [("late", "gold"), ("ana", "silver")])


def test_hiding_a_winner_moves_no_tier(api, podium):
    api("PATCH", "/players/ana", {"hidden": True}).expect_status(200)
    assert list_tiers(podium.get("/entries", period=WEEK)) == [("bo", "silver"), ("cy", None)]
    assert [border["tier"] for border in podium.get("/borders", period=WEEK)["borders"]] == ["silver"]


def test_team_and_segment_rankings_show_their_own_awards(nations):
    finalize_period(nations)
    nations.record_play("c", 999, THEN, team="bears", segments={"country": "KR"})
    assert list_tiers(nations.get("/entries", period=WEEK, of="teams")) == [("bears", None), ("a", "banner")]
    assert list_tiers(nations.get("/entries", period=WEEK, segment="country:KR")) == [("c", None), ("b", "gold")]


def test_league_table_and_of_all_have_the_league_awards(api, clock, work):
    board = api.create_board(league={}, tiers=[GOLD, GOLD | {"name": "cup", "for": "league"}])
    board.record_play("ana", 2)
    board.record_play("bo", 1)
    clock.set_time("01-20T00:00")
    finalize_period(board, "2090-W02")
    first = board.get("/awards", period="2090-W02", of="all", limit=1)
    rest = list_awards(board, "2090-W02", of="all", cursor=first["next_cursor"])
    assert [award["tier"] for award in first["awards"] + rest] == ["gold", "cup"]
    api("PATCH", "/players/ana", {"hidden": True}).expect_status(200)
    assert list_tiers(board.get("/league/bo", period="2090-W02")) == [("bo", None)]
    finalize_period(board, "2090-W02")
    assert list_tiers(board.get("/league/bo", period="2090-W02")) == [("bo", "cup")]


def test_stream_event_has_the_awarded_tiers(podium):
    podium.record_play("late", 99, THEN)
    event = Subscription(podium.slug, StreamQuery(period=WEEK, limit=2), None, None).render_event()
    reply = json.loads(event.removeprefix(b"data: "))
    assert (list_tiers(reply), reply["finalized"]) == ([("late", None), ("ana", "gold")], True)


def test_running_period_is_not_marked(podium):
    podium.record_play("ana", 1)
    page = podium.get("/entries", period="week")
    assert (list_tiers(page), "finalized" in page, "stale" in page) == ([("ana", "gold")], False, False)
