"""Revisions, stale lists, cursors, and one entrant's awards."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections
from django.test.utils import CaptureQueriesContext

from rankings.features.awards import finalization, staleness
from rankings.features.seasons.service import change_season
from rankings.models import Award, AwardList, AwardSection, Claim, Delivery, Season, Webhook
from tests.features.awards.conftest import (
    GOLD,
    SILVER,
    THEN,
    WEEK,
    claim_award,
    finalize_period,
    list_awards,
    list_winners,
)


@pytest.fixture
def is_stale(work, monkeypatch):
    monkeypatch.setattr(staleness, "CHECK_INTERVAL", -1)

    def check_staleness(board):
        work()
        return board.get("/awards", period=WEEK)["stale"]

    return check_staleness


def test_a_period_with_no_tiers_makes_no_list(api):
    board = api.create_board()
    board.record_play("a", 1, THEN)
    assert board("POST", "/awards/finalize", period=WEEK).expect_status(409).json["code"] == "no_tiers"
    assert not AwardList.objects.exists()


def test_a_list_is_stale_only_while_someone_would_change_tier(api, podium, is_stale):
    podium.record_plays([("ana", 5), ("bo", 1), ("di", 1)], THEN)
    assert (is_stale(podium), finalize_period(podium)["revision"]) == (False, 1)
    podium.record_play("cy", 15, THEN, id="late")
    assert is_stale(podium)
    podium("PATCH", "/plays/late", {"voided": True, "reason": "test"}).expect_status(200)
    assert not is_stale(podium)
    podium("PATCH", "", {"tiers": [GOLD]}).expect_status(200)
    assert not is_stale(podium)
    podium("PATCH", "", {"order": "low"}).expect_status(200)
    assert is_stale(podium)
    assert (finalize_period(podium)["revision"], is_stale(podium)) == (2, False)
    assert list_winners(podium) == [("di", "gold"), ("cy", "silver")]
    assert list_winners(podium, revision=1) == [("ana", "gold"), ("bo", "silver")]
    assert podium("GET", "/awards", period=WEEK, revision=3).expect_status(404).json["code"] == "no_such_revision"


def test_a_change_in_one_segment_alone_makes_it_stale(api, is_stale):
    board = api.create_board(operator="best", segments=["country"], tiers=[GOLD | {"for": "segment:country"}])
    board.record_play("a", 9, THEN)
    board.record_play("b", 1, THEN, segments={"country": "JP"})
    finalize_period(board)
    assert not is_stale(board)
    board.record_play("a", 2, THEN, segments={"country": "JP"})
    assert is_stale(board)


def test_list_is_retained_and_stale_after_its_rankings_are_removed(nations, is_stale):
    finalize_period(nations)
    assert not is_stale(nations)
    nations("PATCH", "", {"teams": False, "segments": [], "tiers": [GOLD]}).expect_status(200)
    assert (is_stale(nations), list_winners(nations, of="teams")) == (True, [("a", "banner")])
    assert (finalize_period(nations)["total"], is_stale(nations)) == (1, False)


@pytest.mark.parametrize("inline_limit", [0, 100])
def test_a_season_that_is_extended_while_its_list_is_written_gets_none(api, podium, monkeypatch, inline_limit):
    season, write_list = api.create_season(podium, THEN, "2026-02-01T00:00:00Z", slug="s"), finalization._write_list
    podium.record_play("later", 1, "2026-03-01T00:00:00Z")
    monkeypatch.setattr("rankings.engine.write.rebuild.INLINE_REBUILD_LIMIT", inline_limit)

    def extend_season_and_write(*arguments):
        change_season(Season.objects.get(), {"ends_at": "2999-01-01T00:00:00Z"})
        return write_list(*arguments)

    monkeypatch.setattr(finalization, "_write_list", extend_season_and_write)
    podium("POST", "/awards/finalize", period=season).expect_status(409, 503)
    assert not AwardList.objects.filter(period=season).exists()


def test_idle_board_and_new_periods_trigger_no_comparison(podium, work, is_stale):
    is_stale(podium)
    assert "mark_stale_awards" not in work()
    checked_entry = AwardList.objects.get().checked_entry
    podium.record_play("ana", 1)
    assert "mark_stale_awards" in work()
    assert AwardList.objects.get().checked_entry == checked_entry


def test_current_tiers_create_a_revision_only_if_an_award_changes(podium):
    podium("PATCH", "", {"tiers": [GOLD, SILVER, {"name": "elite", "min_score": 999}]}).expect_status(200)
    assert finalize_period(podium, tiers="current")["revision"] == 1
    podium("PATCH", "", {"tiers": [GOLD | {"reward": "cup"}, SILVER]}).expect_status(200)
    assert (finalize_period(podium)["revision"], finalize_period(podium, tiers="current")["revision"]) == (1, 2)
    assert list_awards(podium)[0]["reward"] == "cup"


def test_concurrent_finalization_creates_one_revision_and_one_delivery(podium):
    Webhook.objects.create(url="https://hooks.invalid/", events=["awards.finalized"])
    podium.record_play("cy", 99, THEN)

    def finalize_in_a_thread(_):
        try:
            return finalization.finalize_period(podium.slug, WEEK, "tester")[1]
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(finalize_in_a_thread, range(4))) == [False, False, False, True]
    assert (AwardList.objects.count(), Delivery.objects.count(), Award.objects.count()) == (2, 1, 4)


def test_cursor_pagination_stays_in_its_revision_and_skips_no_award(api, monkeypatch):
    monkeypatch.setattr(finalization, "BATCH_SIZE", 2)
    board = api.create_board(tiers=[{"name": "all", "top": 7}])
    board.record_plays([(f"p{number}", -number) for number in range(8)], THEN)
    finalize_period(board)
    page = board.get("/awards", period=WEEK, limit=3)
    awards, cursor = page["awards"], page["next_cursor"]
    api("PATCH", "/players/p1", {"hidden": True}).expect_status(200)
    finalize_period(board)
    while page["next_cursor"]:
        page = board.get("/awards", period=WEEK, limit=2, cursor=page["next_cursor"])
        awards += page["awards"]
    assert [(award["rank"], award["player"]) for award in awards] == [(n + 1, f"p{n}") for n in range(7)]
    assert (page["revision"], page["total"]) == (1, 6)
    board("GET", "/awards", period=WEEK, cursor=cursor, revision=2).expect_status(404)
    board("GET", "/awards", period=WEEK, cursor=cursor, offset=1).expect_status(400)
    for invalid_cursor in ("", "10", "1-" + "f" * 16):
        board("GET", "/awards", period=WEEK, cursor=invalid_cursor).expect_status(400)
    AwardList.objects.update(finalized_at="2026-03-01T00:00:00Z")  # simulates a restore and a new finalization
    board("GET", "/awards", period=WEEK, cursor=cursor).expect_status(404)


def test_offset_counts_stored_awards_and_reads_none_of_those_before_it(api):
    board = api.create_board(tiers=[{"name": "all", "top": 8}])
    board.record_plays([(f"p{number}", -number) for number in range(8)], THEN)
    finalize_period(board)
    with CaptureQueriesContext(connection) as captured:
        assert [award["player"] for award in board.get("/awards", period=WEEK, offset=6)["awards"]] == ["p6", "p7"]
    assert not [query for query in captured if "OFFSET 6" in query["sql"]]
    for player in ("p0", "p3", "p4"):
        api("PATCH", f"/players/{player}", {"hidden": True}).expect_status(200)
    api("DELETE", "/players/p6").expect_status(204)
    for offset in (*range(10), 10**12):
        remaining = [f"p{number}" for number in (1, 2, 5, 7) if number >= offset]
        page = board.get("/awards", period=WEEK, offset=offset, limit=2)
        assert [award["player"] for award in page["awards"]] == remaining[:2]
        assert (page["next_cursor"] is not None) == (len(remaining) > 2)
    assert [len(board.get("/awards", period=WEEK, player="p5", offset=skip)["awards"]) for skip in (0, 1)] == [1, 0]


def test_a_players_awards_come_newest_first_from_current_revisions(api, nations, podium):
    podium.record_play("a", 25, THEN)
    finalize_period(nations)
    finalize_period(podium)
    podium.record_play("a", 25, THEN)
    finalize_period(podium)
    first = api("GET", "/awards", player="a", limit=2).expect_status(200).json
    rest = api("GET", "/awards", player="a", cursor=first["next_cursor"]).expect_status(200).json
    assert [(a["board"], a["for"], a["tier"]) for a in first["awards"] + rest["awards"]] == [
        (podium.slug, "players", "gold"),
        (nations.slug, "segment:country", "gold"),
        (nations.slug, "players", "gold"),
    ]
    assert rest["next_cursor"] is None
    claim_award(api, first["awards"][0]).expect_status(200)
    assert [len(api("GET", "/awards", player="a", claimed=c).json["awards"]) for c in ("true", "false")] == [1, 2]
    for query in ({}, {"player": "a", "team": "a"}):
        api("GET", "/awards", **query).expect_status(400)


@pytest.mark.parametrize("removal", [("PATCH", {"hidden": True}), ("DELETE", None)])
def test_removing_a_player_does_not_affect_a_team_with_the_same_id(api, nations, removal):
    finalize_period(nations)
    api(removal[0], "/players/a", removal[1]).expect_status(200, 204)
    totals = [nations.get("/awards", period=WEEK, **q)["total"] for q in ({}, {"of": "teams"}, {"segment": "country"})]
    assert totals == [0, 1, 1]
    assert api("GET", "/awards", player="a").json["awards"] == []
    (banner,) = api("GET", "/awards", team="a").json["awards"]
    claim_award(api, banner).expect_status(200)


def test_a_players_awards_are_found_by_index(api, podium):
    (award, _) = list_awards(podium)
    with CaptureQueriesContext(connection) as captured:
        api("GET", "/awards", player="ana", claimed="false").expect_status(200)
        claim_award(api, award).expect_status(200)
    plans = []
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET enable_seqscan = off")
        for statement in (query["sql"] for query in captured if 'FROM "rankings_award"' in query["sql"]):
            cursor.execute(f"{connection.ops.explain_query_prefix()} {statement}")
            plans.append(str(cursor.fetchall()))
    connection.close()
    assert "award_by_player" in plans[0]
    assert plans[1:] and all("award_by_public_id" in plan for plan in plans[1:])


def test_deleting_a_seasons_awards_needs_a_confirmation_that_counts_them(api, podium):
    season = api.create_season(podium, THEN, "2026-02-01T00:00:00Z", slug="s")
    finalize_period(podium, season)
    for method, body in [("PATCH", {"boards": [], "name": "New"}), ("DELETE", None)]:
        error = api(method, "/seasons/s", body).expect_status(409).json
        assert (error["code"], "2 in all" in error["detail"]) == ("has_awards", True)
    assert (api("GET", "/seasons/s").json["name"], len(list_awards(podium, season))) == ("s", 2)
    api("PATCH", "/seasons/s", {"boards": []}, delete_awards="true").expect_status(200)
    assert [award["period"] for award in api("GET", "/awards", player="ana").json["awards"]] == [WEEK]
    api("DELETE", "/seasons/s").expect_status(204)


def test_a_deleted_board_leaves_no_awards(api, podium):
    (award, _) = list_awards(podium)
    claim_award(api, award).expect_status(200)
    podium("DELETE").expect_status(204)
    claim_award(api, award).expect_status(404)
    assert [model.objects.count() for model in (Award, AwardList, AwardSection, Claim)] == [0] * 4
