"""The effects of rule, season and clock changes on a running league."""

from rankings.engine.verify import find_differences
from rankings.engine.write import rebuild
from rankings.models.leagues import Seat
from tests.features.leagues.conftest import (
    FIRST,
    IN_FIRST,
    IN_SECOND,
    IN_THIRD,
    LEAGUE,
    get_seat,
    get_table,
    list_divisions,
)


def update_league(board, **league):
    board("PATCH", "", {"league": LEAGUE | league}).expect_status(200)


def create_january_season(api, board, first_day, last_day, **fields):
    return api.create_season(board, f"2090-01-{first_day:02}T00:00:00Z", f"2090-01-{last_day:02}T00:00:00Z", **fields)


def test_a_period_keeps_the_rules_of_its_first_seat(league, clock):
    board = league({"a": 3, "b": 2})
    update_league(board, size=2, promote=2, demote=0)
    board.record_plays([("c", 1), ("d", 1)])
    assert get_table(board, "a") == [(1, "a", "up"), (2, "b", "stay"), (3, "c", "stay")]
    assert get_seat(board, "a")["league"]["size"] == 3
    clock.set_time(IN_SECOND)
    board.record_plays([("b", 1), ("c", 2), ("e", 1)])
    assert get_table(board, "b") == [(1, "c", "up"), (2, "b", "up")]


def test_divisions_are_mapped_by_name_when_the_list_changes(league, clock):
    board = league({"a": 3, "b": 2})
    clock.set_time(IN_SECOND)
    board.record_plays([("a", 1), ("b", 1)])
    clock.set_time(IN_THIRD)
    expected_by_divisions = {
        ("tin", "bronze", "silver", "gold"): ["gold", "silver", "tin"],
        ("bronze", "steel", "gold"): ["gold", "steel", "bronze"],
        ("bronze", "gold"): ["gold", "bronze", "bronze"],
        ("bronze", "silver"): ["silver", "silver", "bronze"],
    }
    for divisions, expected in expected_by_divisions.items():
        update_league(board, divisions=divisions)
        assert list_divisions(board, ["a", "b", "new"]) == expected


def test_a_new_kind_of_period_starts_when_the_running_one_ends(league, clock):
    board = league({"a": 3}, periods=["week", "day"])
    update_league(board, period="day")
    clock.set_time(IN_FIRST)
    board.record_play("b", 1)
    assert (get_seat(board, "b")["period"], len(get_table(board, "b"))) == (FIRST, 2)
    clock.set_time(IN_SECOND)
    board.record_play("a", 1)
    assert (get_seat(board, "a")["period"], get_seat(board, "a")["division"]) == ("2090-01-16", "silver")


def test_disabled_league_still_settles_and_retains_its_divisions(league, clock, work):
    board = league({"a": 3})
    board("PATCH", "", {"league": None}).expect_status(200)
    board.record_play("b", 9)
    board("GET", "/league/a").expect_status(404)
    clock.set_time(IN_SECOND)
    work()
    update_league(board)
    assert list_divisions(board, "ab") == ["silver", "bronze"]


def test_period_of_a_removed_kind_is_cancelled(league, clock):
    board = league({"a": 3})
    board("PATCH", "", {"periods": ["day"], "league": LEAGUE | {"period": "day"}}).expect_status(200)
    board.record_play("a", 1)
    assert (get_seat(board, "a")["period"], get_seat(board, "a")["division"]) == ("2090-01-09", "bronze")
    assert Seat.objects.count() == 1


def test_a_period_that_ends_before_its_first_ranking_is_built_is_settled_from_the_log(api, clock, monkeypatch):
    board = api.create_board(periods=["all"])
    board.record_play("a", 1)
    monkeypatch.setattr(rebuild, "INLINE_REBUILD_LIMIT", 0)
    board("PATCH", "", {"periods": ["all", "week"], "league": LEAGUE}).expect_status(200)
    board.record_plays([("b", 2), ("a", 2)])
    board("GET", "/league/a").expect_status(503)
    clock.set_time(IN_SECOND)
    assert get_table(board, "a", period=FIRST) == [(1, "a", "up"), (2, "b", "stay")]


def test_reopened_season_deletes_its_settlements(api, league, clock):
    board = league(periods=["season"], league={"period": "season"})
    first = create_january_season(api, board, 1, 10, slug="one")
    board.record_plays([("a", 3), ("b", 2)])
    clock.set_time(IN_FIRST)
    assert get_seat(board, "a")["settled"]
    api("PATCH", "/seasons/one", {"ends_at": "2090-01-15T00:00:00Z"}).expect_status(200)
    board.record_plays([("b", 5), ("c", 1)])
    assert not get_seat(board, "a")["settled"]
    assert get_table(board, "a") == [(1, "b", "up"), (2, "a", "stay"), (3, "c", "stay")]
    clock.set_time(IN_SECOND)
    create_january_season(api, board, 16, 20)
    board.record_play("b", 1)
    error_response = api("PATCH", "/seasons/one", {"ends_at": "2090-01-16T00:00:00Z"}).expect_status(409)
    assert error_response.json["code"] == "league_moved_on"
    assert get_seat(board, "a", period=first)["settled"] and list_divisions(board, "ab") == ["bronze", "silver"]


def test_deleting_a_season_retains_settled_periods_and_cancels_unsettled_ones(api, league, clock, work):
    board = league(periods=["season"], league={"period": "season"})
    create_january_season(api, board, 1, 10, slug="one")
    create_january_season(api, board, 10, 20, slug="two")
    board.record_play("a", 1)
    clock.set_time(IN_FIRST)
    board.record_play("a", 1)
    for slug in ("one", "two"):
        api("DELETE", f"/seasons/{slug}").expect_status(204)
    work()
    create_january_season(api, board, 10, 20, slug="one")
    board.record_play("a", 1)
    assert (get_seat(board, "a")["division"], get_table(board, "a")) == ("silver", [(1, "a", "up")])
    assert list(find_differences(board.snapshot)) == []


def test_changes_made_by_a_fast_clock_are_reverted(league, clock, work):
    board = league({"a": 3, "b": 2})
    clock.set_time(IN_THIRD)
    board.record_play("a", 1)
    assert list_divisions(board, "a") == ["silver"]
    clock.set_time(IN_FIRST)
    work()
    assert not get_seat(board, "a")["settled"]
    board.record_plays([("b", 5), ("c", 1)])
    clock.set_time(IN_SECOND)
    assert list_divisions(board, "abc") == ["bronze", "silver", "bronze"]
    assert list(find_differences(board.snapshot)) == []


def test_small_clock_skew_reverts_nothing(league, clock):
    board = league({"a": 3})
    clock.set_time("01-16T00:00:01")
    assert get_seat(board, "a", period=FIRST)["settled"]
    clock.set_time("01-15T23:59:58")
    board.record_play("b", 9)
    clock.set_time(IN_SECOND)
    assert (get_table(board, "a", period=FIRST), get_seat(board, "b")["cohort"]) == ([(1, "a", "up")], 1)
