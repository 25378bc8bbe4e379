import pytest

from rankings.engine.write.rebuild import rebuild_board
from rankings.features.history import samples
from rankings.features.history.sampling import sample_board
from rankings.models import Sample, SampledEntry

TIERS = [{"name": "gold", "top": 1}, {"name": "silver", "top": 3}]


@pytest.fixture
def board(api, clock):
    board = api.create_board(periods=["week"], tiers=TIERS, finalize_after=None)
    board.record_plays([("ana", 40), ("ben", 30), ("cy", 20), ("di", 10)])
    return board


def list_points(board, **query):
    """Returns each point as (date and time, total, border scores, whether it has a top)."""
    points = board.get("/history", **query)["points"]
    return [(p["at"][5:16], p["total"], [border["score"] for border in p["borders"]], "top" in p) for p in points]


def run_jobs_at(clock, work, *times):
    for time in times:
        clock.set_time(time)
        work()


def test_a_period_is_sampled_each_hour_with_a_top_each_day_and_at_its_end(board, clock, work):
    run_jobs_at(clock, work, "01-09T12:10")
    board.record_play("eve", 35)
    run_jobs_at(clock, work, "01-09T12:50", "01-09T13:00", "01-10T00:00", "01-15T23:00")
    assert "sample_board" not in work()
    board.record_play("eve", 100)
    run_jobs_at(clock, work, "01-16T00:00:01", "01-16T00:00:07")
    sample_board(board.snapshot.id)
    assert list_points(board, period="2090-W02") == [
        ("01-09T12:10", 4, [40, 20], True),
        ("01-09T13:00", 5, [40, 30], False),
        ("01-10T00:00", 5, [40, 30], True),
        ("01-15T23:00", 5, [40, 30], True),
        ("01-16T00:00", 5, [135, 30], True),
    ]
    last = board.get("/history", period="2090-W02")["points"][-1]
    assert last["borders"] == board.get("/borders", period="2090-W02")["borders"]
    assert last["top"][0] == {"rank": 1, "player": "eve", "name": "eve", "score": 135}
    assert list_points(board) == []


def test_late_worker_takes_the_final_sample_and_hourly_samples_expire(board, clock, work):
    run_jobs_at(clock, work, "01-09T12:10", "01-09T13:00", "02-13T12:30")
    assert [sampled_at for sampled_at, *_ in list_points(board, period="2090-W02")] == [
        "01-09T12:10",
        "01-09T13:00",
        "01-16T00:00",
    ]
    run_jobs_at(clock, work, "02-13T13:30")
    assert [sampled_at for sampled_at, *_ in list_points(board, period="2090-W02")] == ["01-09T12:10", "01-16T00:00"]
    assert SampledEntry.objects.count() == 2 * (2 + 4)


def test_hours_are_aligned_to_the_boards_day_start(api, clock, work):
    board = api.create_board(periods=["all"], timezone="Asia/Kolkata")
    board.record_play("ana", 1)
    run_jobs_at(clock, work, "01-09T17:40", "01-09T18:10", "01-09T18:30")
    assert list_points(board) == [("01-09T17:40", 1, [], True), ("01-09T18:30", 1, [], True)]


def test_closed_season_gets_a_final_sample_and_a_reused_slug_has_none(api, board, clock, work):
    season = api.create_season(board, "2090-01-01T00:00:00Z", "2090-03-01T00:00:00Z", slug="spring")
    run_jobs_at(clock, work, "01-09T12:10", "01-09T12:20")
    api("POST", "/seasons/spring/close").expect_status(200)
    run_jobs_at(clock, work, "01-09T12:20:02", "01-09T12:20:09")
    assert [sampled_at for sampled_at, *_ in list_points(board, period=season)] == ["01-09T12:10", "01-09T12:20"]
    api("DELETE", "/seasons/spring").expect_status(204)
    api.create_season(board, "2090-01-01T00:00:00Z", "2090-03-01T00:00:00Z", slug="spring")
    assert list_points(board, period=season) == []


@pytest.mark.parametrize(("ties", "ranks"), [("first", [1, 2, 3]), ("shared", [1, 1, 3]), ("dense", [1, 1, 2])])
def test_history_omits_hidden_and_erased_players(api, clock, work, ties, ranks):
    board = api.create_board(periods=["all"], tiers=TIERS, ties=ties)
    board.record_plays([("cheat", 999), ("ana", 30), ("ben", 30), ("cy", 10)])
    work()
    before = board.get("/history")
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    filtered_history = board.get("/history")
    (point,) = filtered_history["points"]
    assert [(e["rank"], e["player"]) for e in point["top"]] == list(zip(ranks, ["ana", "ben", "cy"], strict=True))
    assert [border["tier"] for border in point["borders"]] == ["silver"]
    api("PATCH", "/players/cheat", {"hidden": False}).expect_status(200)
    assert board.get("/history") == before
    exported = api("GET", "/player-data/cheat").expect_status(200).json["history"]
    assert [(entry["border"], entry["rank"], entry["score"]) for entry in exported] == [
        ("gold", 1, 999),
        (None, 1, 999),
    ]
    api("DELETE", "/players/cheat").expect_status(204)
    assert (board.get("/history"), SampledEntry.objects.filter(player="cheat").count()) == (filtered_history, 0)


def test_samples_survive_rule_changes_and_are_deleted_with_the_board(board, work):
    work()
    before = board.get("/history")
    board("PATCH", "", {"decimals": 2, "order": "low"}).expect_status(200)
    rebuild_board(board.snapshot.id)
    assert board.get("/history") == before
    board("DELETE").expect_status(204)
    assert (Sample.objects.count(), SampledEntry.objects.count()) == (0, 0)


def test_border_beyond_keep_top_is_exact(api, clock, work):
    board = api.create_board(periods=["all"], keep_top=2, tiers=[{"name": "most", "top_percent": 90}])
    board.record_plays((f"p{n}", 1000 - n) for n in range(1, 201))
    work()
    (point,) = board.get("/history")["points"]
    assert (point["borders"], len(point["top"])) == ([{"tier": "most", "rank": 180, "score": 820}], 2)


def test_cursor_returns_older_points(board, clock, work, monkeypatch):
    monkeypatch.setattr(samples, "MAX_TOP_LISTS", 2)
    run_jobs_at(clock, work, "01-09T12:10", "01-10T00:00", "01-10T01:00", "01-11T00:00")
    assert [sampled_at for sampled_at, *_ in list_points(board)] == ["01-10T00:00", "01-10T01:00", "01-11T00:00"]
    earlier = board.get("/history", cursor=board.get("/history")["next_cursor"])
    assert ([point["at"][5:16] for point in earlier["points"]], earlier["next_cursor"]) == (["01-09T12:10"], None)
    board("GET", "/history", period="day").expect_status(400)
    board("GET", "/history", key=None).expect_status(401)
