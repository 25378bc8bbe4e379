"""Automatic finalization and webhook events at the end of a period."""

import pytest

from rankings.engine.read.selection import select_ranking
from rankings.engine.write.rebuild import run_rebuild
from rankings.features.awards import finalization, period_ends
from rankings.features.boards import service as board_setup
from rankings.models import AwardList, Import

TIERS = [{"name": "gold", "top": 1, "reward": {"gems": 5}}, {"name": "rest", "top_percent": 100}]


def list_events(receiver):
    return [(message["type"], message["data"].get("period")) for _, message in receiver.received]


def test_awards_are_finalized_once_after_the_delay(api, clock, work, receiver):
    board = api.create_board(periods=["day"], tiers=TIERS, keep_top=1, ties="shared")
    board.record_plays([("a", 5), ("b", 5), ("c", 1)])
    board("POST", "/awards/finalize", period="day").expect_status(409)
    clock.set_time("01-10T00:30")
    work()
    board("GET", "/awards", period="2090-01-09").expect_status(404)
    board.record_play("d", 2, "2090-01-09T23:59:00Z")
    clock.set_time("01-10T01:01")
    work()
    board.record_play("too late", 9, "2090-01-09T23:59:00Z")
    assert not finalization.finalize_awards(select_ranking(board.snapshot, "2090-01-09"), finalization.AUTOMATIC)[1]
    work()
    award_list = board.get("/awards", period="2090-01-09")
    assert [(a["rank"], a["player"], a["tier"]) for a in award_list["awards"]] == [
        (1, "a", "gold"),
        (1, "b", "gold"),
        (3, "d", "rest"),
        (4, "c", "rest"),
    ]
    assert board.get("/awards", period="2090-01-09", player="b")["awards"][0]["reward"] == {"gems": 5}
    assert (award_list["revision"], AwardList.objects.count()) == (1, 1)
    assert list_events(receiver) == [("period.ended", "2090-01-09"), ("awards.finalized", "2090-01-09")]


def test_three_days_of_downtime_lose_no_event(api, clock, work, receiver):
    board = api.create_board(periods=["day"], tiers=TIERS)
    api.create_season(board, "2090-01-10T00:00:00Z", "2090-01-11T00:00:00Z", slug="s")
    for day in ("09", "10"):
        clock.set_time(f"01-{day}T12:00")
        board.record_play("a", 1)
    clock.set_time("01-13T12:00")
    work()
    work()
    periods = ("2090-01-09", "2090-01-10", "season:s")
    expected_events = [(event, period) for period in periods for event in ("period.ended", "awards.finalized")]
    assert sorted(list_events(receiver), key=str) == sorted([("season.started", None), *expected_events], key=str)


def test_past_period_requires_manual_finalization_and_sends_no_end_event(api, clock, work, receiver):
    board = api.create_board(periods=["year"], tiers=TIERS, finalize_after=0)
    season = api.create_season(board, "2001-01-01T00:00:00Z", "2002-01-01T00:00:00Z")
    board.record_play("a", 1, "2001-06-01T00:00:00Z")
    work()
    work()
    assert (AwardList.objects.count(), receiver.received) == (0, [])
    assert board("POST", "/awards/finalize", period=season).expect_status(200).json["total"] == 1
    work()
    assert list_events(receiver) == [("awards.finalized", season)]


def test_finalization_waits_for_an_import(api, clock, work):
    board = api.create_board(periods=["day"], tiers=TIERS, finalize_after=0)
    board.record_play("a", 1)
    unfinished_import = Import.objects.create(board_id=board.snapshot.id, file_name="old.csv", state="interrupted")
    clock.set_time("01-10T00:01")
    work()
    board("GET", "/awards", period="2090-01-09").expect_status(404)
    unfinished_import.delete()
    clock.set_time("01-10T00:02")
    work()
    assert board.get("/awards", period="2090-01-09")["total"] == 1


@pytest.mark.parametrize(
    ("initial_fields", "change"),
    [
        ({"periods": ["all"], "tiers": TIERS}, {"periods": ["day"]}),
        ({"periods": ["day"]}, {"tiers": TIERS, "finalize_after": 1, "ties": "shared"}),
        ({"periods": ["day"], "finalize_after": None}, {"tiers": TIERS, "finalize_after": 0}),
    ],
)
def test_new_rules_finalize_no_past_period(api, clock, work, initial_fields, change):
    board = api.create_board(**initial_fields)
    board.record_play("a", 1)
    clock.set_time("01-10T12:00")
    work()
    board.record_play("b", 1)
    board("PATCH", "", change).expect_status(200)
    work()
    assert not AwardList.objects.exists()
    clock.set_time("01-11T12:00")
    work()
    assert [award_list.period for award_list in AwardList.objects.all()] == ["2090-01-10"]


def test_extended_season_is_withdrawn_and_finalized_at_its_new_end(api, clock, work, receiver):
    board = api.create_board(periods=["all"], tiers=TIERS[:1], finalize_after=0)
    season = api.create_season(board, "2090-01-09T00:00:00Z", "2090-01-10T00:00:00Z", slug="s")
    board.record_play("a", 1)
    clock.set_time("01-10T00:01")
    work()
    (award,) = board.get("/awards", period=season)["awards"]
    api("PATCH", "/seasons/s", {"ends_at": "2090-01-11T00:00:00Z", "tiers": [{"name": "new", "top": 1}]}).expect_status(
        200
    )
    for query in ({}, {"revision": 1}):
        assert board("GET", "/awards", period=season, **query).expect_status(404).json["code"] == "not_finalized"
    api("POST", f"/awards/{award['id']}/claim", {"claim_id": "c"}).expect_status(404)
    assert board.record_play("b", 2) and board.get_entry("b", period=season)["tier"] == "new"
    clock.set_time("01-11T00:01")
    work()
    work()
    award_list = board.get("/awards", period=season)
    assert (award_list["revision"], [(a["player"], a["tier"]) for a in award_list["awards"]]) == (2, [("b", "new")])
    assert [event for event, period in list_events(receiver) if period] == ["period.ended", "awards.finalized"] * 2


def test_list_finalized_by_a_fast_clock_is_withdrawn(api, clock, work, receiver):
    board = api.create_board(periods=["day"], tiers=TIERS[:1])
    board.record_play("a", 1)
    clock.set_time("01-10T12:00")
    work()
    work()
    assert len(api("GET", "/awards", player="a").json["awards"]) == 1
    clock.set_time("01-09T13:00")
    board("GET", "/awards", period="2090-01-09").expect_status(404)
    assert api("GET", "/awards", player="a").json["awards"] == []
    work()
    board.record_play("b", 2)
    clock.set_time("01-10T00:30")
    board("GET", "/awards", period="2090-01-09").expect_status(404)
    clock.set_time("01-10T01:30")
    work()
    work()
    award_list = board.get("/awards", period="2090-01-09")
    assert (award_list["revision"], award_list["awards"][0]["player"]) == (2, "b")
    assert [event for event, _ in list_events(receiver)] == ["period.ended", "awards.finalized"] * 2


def test_a_finalized_day_cannot_run_again_in_another_time_zone(api, clock, work):
    board = api.create_board(periods=["day"], tiers=TIERS, finalize_after=0)
    board.record_play("a", 1)
    clock.set_time("01-10T01:00")
    work()
    assert board("PATCH", "", {"timezone": "America/New_York"}).expect_status(409).json["code"] == "has_awards"
    assert board.get("/awards", period="2090-01-09")["revision"] == 1


def test_a_rule_change_during_end_periods_does_not_delay_awards(api, clock, monkeypatch, work):
    board = api.create_board(periods=["day"], tiers=TIERS, finalize_after=0)
    board.record_play("a", 1)
    clock.set_time("01-10T00:01")
    with monkeypatch.context() as patch:
        patch.setattr(board_setup, "continue_rebuild", lambda board_tx: None)
        board("PATCH", "", {"ties": "shared"}).expect_status(200)
    publish_period_end = period_ends.publish_period_end

    def finish_rebuild_and_publish(selection):
        run_rebuild(selection.board.id)
        publish_period_end(selection)

    monkeypatch.setattr(period_ends, "publish_period_end", finish_rebuild_and_publish)
    period_ends.end_periods(board.snapshot.id)
    assert board.get("/awards", period="2090-01-09")["revision"] == 1
