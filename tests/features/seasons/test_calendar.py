"""Periods and seasons as the clock moves."""

from datetime import UTC, datetime

from rankings.engine.read import sources
from rankings.engine.redis.connection import execute_command
from rankings.engine.write import rebuild
from rankings.models import JournalEntry, Ranking
from tests.fixtures import list_redis_keys


def list_order_keys(period):
    return list_redis_keys(f"*:order:{period}|*")


def test_the_week_turns_with_no_job_running(api, clock):
    board = api.create_board(periods=["week"], timezone="Asia/Tokyo", day_starts_at="04:00")
    clock.set_time("01-15T18:59:58")
    board.record_play("a", 1)
    assert board.list_rows() == [(1, "a", 1)]
    clock.set_time("01-15T19:00:00")
    assert board.list_rows() == []
    board.record_play("b", 1)
    assert (board.list_rows(period="2090-W02"), board.list_rows(period="week")) == ([(1, "a", 1)], [(1, "b", 1)])
    assert [(p["period"], p["starts_at"]) for p in board.get("/periods")["periods"]] == [
        ("2090-W03", "2090-01-15T19:00:00Z"),
        ("2090-W02", "2090-01-08T19:00:00Z"),
    ]


def test_an_ended_period_leaves_redis_and_stays_readable(api, clock, work):
    board = api.create_board()
    board.record_plays([("a", 2), ("b", 1)])
    assert (
        execute_command("TTL", *list_order_keys("2090-W02")) > 0,
        execute_command("TTL", *list_order_keys("all")),
    ) == (
        True,
        -1,
    )
    clock.set_time("01-19T12:00")
    work()
    assert (list_order_keys("2090-W02"), JournalEntry.objects.count()) == ([], 0)
    assert board.record_play("c", 3, "2090-01-10T00:00:00Z")["results"][1]["rank"] == 1
    assert board.list_rows(period="2090-W02") == [(1, "c", 3), (2, "a", 2), (3, "b", 1)]
    assert list_order_keys("2090-W02") == []


def test_old_periods_come_back_within_a_budget_and_leave_again(api, clock, work, settings, monkeypatch):
    monkeypatch.setattr(sources, "INLINE_LOAD_LIMIT", 1)
    settings.ARCHIVE_ENTRIES = 5
    board = api.create_board(periods=["year"])
    for year in (2001, 2002, 2003):
        board.record_plays([("a", 2), ("b", 1)], f"{year}-06-01T00:00:00Z")
        assert board.list_rows(period=year) == [(1, "a", 2), (2, "b", 1)]
        work()
    assert [len(list_order_keys(year)) for year in (2001, 2002, 2003)] == [1, 1, 0]
    clock.set_time("01-09T14:00")
    work()
    assert list_redis_keys("*:order:*") == []


def test_a_season_spans_boards_and_can_be_closed(api, clock):
    one, other = api.create_board(), api.create_board(periods=["season"])
    assert other.list_rows() == []
    season = api.create_season(
        one, "2090-01-10T00:00:00Z", "2090-02-01T00:00:00Z", slug="s", boards=[one.slug, other.slug]
    )
    assert one.get("")["periods"] == ["all", "week", "season"]
    assert other.send_play("a", 1).expect_status(409).json["code"] == "no_period"
    api("POST", "/seasons/s/close").expect_status(409)
    clock.set_time("01-10T00:00")
    for board in (one, other):
        assert board.record_play("a", 1)["results"][-1]["period"] == season
    assert api("POST", "/seasons/s/close").expect_status(200).json["status"] == "ended"
    one.record_play("a", 5)
    assert one.list_rows(period="season") == other.list_rows() == [(1, "a", 1)]


def test_moving_a_season_recounts_only_if_plays_are_touched(api, clock, work, monkeypatch):
    monkeypatch.setattr(rebuild, "INLINE_REBUILD_LIMIT", 0)
    board = api.create_board()
    board.record_play("early", 1, "2090-01-02T00:00:00Z")
    season = api.create_season(board, "2090-01-05T00:00:00Z", "2090-02-01T00:00:00Z", slug="s")
    board.record_play("a", 2)
    api("PATCH", "/seasons/s", {"ends_at": "2090-03-01T00:00:00Z"}).expect_status(200)
    assert board.list_rows(period=season) == [(1, "a", 2)]
    assert Ranking.objects.get(period=season).ends_at == datetime(2090, 3, 1, tzinfo=UTC)
    api("PATCH", "/seasons/s", {"starts_at": "2090-01-01T00:00:00Z"}).expect_status(200)
    assert board.get("/entries", period=season)["refolding"]
    assert len(board.list_rows()) == 2
    work()
    assert board.list_rows(period=season) == [(1, "a", 2), (2, "early", 1)]


def test_seasons_may_meet_but_not_overlap(api):
    board = api.create_board()
    api.create_season(board, "2026-04-01T00:00:00Z", "2026-05-01T00:00:00Z", slug="april")
    api.create_season(board, "2026-05-01T00:00:00Z", "2026-06-01T00:00:00Z", slug="may")
    assert (
        "'may'" in api("PATCH", "/seasons/april", {"ends_at": "2026-05-01T00:00:01Z"}).expect_status(400).json["detail"]
    )
    for bad in [{"ends_at": "2026-03-01T00:00:00Z"}, {"boards": ["nope"]}, {"starts_at": "2026-04-02"}, {"slug": "x"}]:
        api("PATCH", "/seasons/april", bad).expect_status(400)
    board("PATCH", "", {"periods": ["all"]}).expect_status(400)
    assert api("GET", "/seasons/april").json["ends_at"] == "2026-05-01T00:00:00Z"


def test_a_recreated_season_inherits_nothing(api):
    board = api.create_board(tiers=[{"name": "gold", "top": 1}])
    board.record_play("a", 1, "2026-04-02T00:00:00Z")
    season = api.create_season(
        board, "2026-04-01T00:00:00Z", "2026-05-01T00:00:00Z", slug="s", tiers=[{"name": "own", "top": 1}]
    )
    assert (board.get_entry("a")["tier"], board.get_entry("a", period=season)["tier"]) == ("gold", "own")
    board("POST", "/awards/finalize", period=season).expect_status(200)
    api("DELETE", "/seasons/s", delete_awards="true").expect_status(204)
    board("GET", "/entries", period=season).expect_status(404)
    api.create_season(board, "2026-06-01T00:00:00Z", "2026-07-01T00:00:00Z", slug="s")
    assert (board.list_rows(period=season), board.list_rows()) == ([], [(1, "a", 1)])
    board("GET", "/awards", period=season).expect_status(404)
