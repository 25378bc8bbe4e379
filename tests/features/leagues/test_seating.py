from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rankings.engine.verify import find_differences
from rankings.features.leagues import cohort_cache, tables
from rankings.models.leagues import Cohort, LeaguePeriod, Seat
from tests.features.leagues.conftest import (
    FIRST,
    IN_SECOND,
    IN_THIRD,
    LEAGUE,
    SECOND,
    get_seat,
    get_table,
    list_divisions,
    set_hidden,
)
from tests.fixtures import flush_redis, list_redis_keys


def test_cohorts_fill_in_sequence_order(league):
    board = league({"a": 1, "b": 5, "c": 5, "d": 9})
    assert get_table(board, "a") == [(1, "b", "up"), (2, "c", "stay"), (3, "a", "stay")]
    reply = board.get("/league/d", key=None)
    assert (reply["period"], reply["ends_at"]) == (FIRST, "2090-01-16T00:00:00Z")
    assert (reply["division"], reply["cohort"], reply["settled"], reply["league"]) == ("bronze", 2, False, LEAGUE)
    assert (get_seat(board, "new")["cohort"], get_seat(board, "new")["entries"]) == (None, [])


def test_ties_go_to_the_first_achiever_and_the_unranked_come_last(league, clock):
    board = league(operator="ratio", min_attempts=2, ties="shared", league={"size": 4, "promote": 3})
    board.record_play("few", 9, attempts=1)
    board.record_plays([("early", 2), ("late", 2)], attempts=2)
    assert get_table(board, "few") == [(1, "early", "up"), (2, "late", "up"), (3, "few", "stay")]
    assert [(e["score"], e.get("attempts")) for e in get_seat(board, "few")["entries"]] == [
        (1, 2),
        (1, 2),
        (None, None),
    ]
    clock.set_time(IN_SECOND)
    assert list_divisions(board, ["early", "late", "few"]) == ["silver", "silver", "bronze"]


def test_first_play_of_a_new_period_gets_its_division_without_the_job(league, clock):
    board = league({"a": 3, "b": 2, "c": 1, "d": 3, "e": 2, "f": 1, "g": 1})
    clock.set_time(IN_SECOND)
    board.record_play("a", 1)
    assert Cohort.objects.exclude(zones=None).count() == 1
    board.record_plays([("b", 1), ("d", 3), ("g", 2)])
    assert get_table(board, "a") == [(1, "d", "up"), (2, "g", "stay"), (3, "a", "down")]
    clock.set_time("02-20T12:00")
    assert list_divisions(board, "abcdg") == ["bronze", "silver", "bronze", "gold", "silver"]
    assert list(find_differences(board.snapshot)) == []


def test_hidden_players_and_plays_in_other_periods_get_no_seat(api, league):
    board = league()
    set_hidden(api, "cheat")
    board.record_play("cheat", 9)
    board.record_play("late", 9, "2090-01-08T12:00:00Z")
    assert not LeaguePeriod.objects.exists()
    set_hidden(api, "cheat", False)
    board.record_play("cheat", 1)
    assert [(e["player"], e["score"]) for e in get_seat(board, "cheat")["entries"]] == [("cheat", 10)]


def test_rejected_batch_assigns_no_seat_and_an_import_assigns_seats(league, load):
    board = league(max_score=5)
    plays = [{"id": name, "player": name, "score": score} for name, score in (("a", 1), ("b", 9))]
    board("POST", "/plays", plays).expect_status(400)
    assert not Seat.objects.exists()
    load(board, "player,score,played_at\n" + "".join(f"p{n},1,2090-01-09T01:00:00Z\n" for n in range(7)))
    assert [len(get_table(board, f"p{n}")) for n in (0, 3, 6)] == [3, 3, 1]


def test_concurrent_plays_assign_one_seat_per_player(league, clock):
    board, players = league(), [f"p{n}" for n in range(20)]
    for clock_time in (None, IN_SECOND):
        if clock_time:
            clock.set_time(clock_time)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda player: board.record_play(player, 1), players * 2))
    cohorts = {
        (get_seat(board, p)["division"], frozenset(entrant for _, entrant, _ in get_table(board, p))) for p in players
    }
    sizes = sorted((division, len(cohort)) for division, cohort in cohorts)
    assert sizes == [("bronze", 1), *[("bronze", 3)] * 4, ("silver", 1), ("silver", 3), ("silver", 3)]


def test_settled_table_is_immutable(api, league, clock):
    board = league({"a": 3, "b": 2, "c": 1})
    clock.set_time(IN_SECOND)
    settled = get_seat(board, "b", period=FIRST)
    board.record_play("c", 50, "2090-01-10T00:00:00Z")
    board("POST", "/voids", {"player": "a", "period": FIRST, "reason": "test"}).expect_status(200)
    board("PATCH", "", {"order": "low", "decimals": 2}).expect_status(200)
    flush_redis()
    assert settled["settled"] and get_seat(board, "b", period=FIRST) == settled
    set_hidden(api, "a")
    assert get_table(board, "b", period=FIRST) == [(2, "b", "stay"), (3, "c", "stay")]
    assert get_seat(board, "a", period=FIRST)["cohort"] is None
    set_hidden(api, "a", False)
    assert list_divisions(board, "abc") == ["silver", "bronze", "bronze"]


def test_player_hidden_at_period_end_is_excluded_from_settlement(api, league, clock, work):
    board = league({"a": 3, "b": 2, "c": 1})
    assert get_table(board, "b")[0] == (1, "a", "up")
    set_hidden(api, "a")
    assert get_table(board, "b") == [(1, "b", "up"), (2, "c", "stay")]
    clock.set_time(IN_SECOND)
    work()
    set_hidden(api, "a", False)
    assert get_table(board, "b", period=FIRST) == [(1, "b", "up"), (2, "c", "stay")]
    assert list_divisions(board, "ab") == ["bronze", "silver"]


@pytest.mark.parametrize("keep_top", [None, 1])
def test_a_full_cohort_is_read_live_and_adds_nothing_to_redis(api, league, keep_top):
    board, plain = league({"a": 3, "b": 2, "c": 1}, keep_top=keep_top), api.create_board()
    plain.record_plays([("a", 3), ("b", 2), ("c", 1)])
    get_table(board, "a")
    board.record_play("c", 9, name="Cy")
    assert [(e["name"], e["score"]) for e in get_seat(board, "b")["entries"]] == [("Cy", 10), ("a", 3), ("b", 2)]
    assert len(list_redis_keys(f"*{board.snapshot.uid}*")) == len(list_redis_keys(f"*{plain.snapshot.uid}*"))


def test_cached_cohort_needs_no_sql_and_cache_size_is_bounded(league, monkeypatch):
    first, second = league({"a": 3, "b": 2, "c": 1}).snapshot, league({"a": 3, "b": 2, "c": 1}).snapshot
    uncached_table = tables.read_player_table(first, "a")
    with CaptureQueriesContext(connection) as queries:
        assert tables.read_player_table(first, "c") == uncached_table
    assert not queries
    monkeypatch.setattr(cohort_cache, "MAX_BYTES", 100)
    tables.read_player_table(second, "a")
    assert cohort_cache.get_cohort_cache(second) and not cohort_cache.get_cohort_cache(first)


def test_verify_reports_inconsistent_seats(league, clock):
    board = league({"a": 3, "b": 2, "c": 1, "d": 1})
    for player, seated_player in (("extra", "c"), ("early", "d")):
        row = Seat.objects.get(player=seated_player)
        row.pk, row.player = row.pk + 1, player
        row.save()
    assert sorted(find_differences(board.snapshot)) == [
        f"league {FIRST}: 'early' has a seat and is no player",
        f"league {FIRST}: 'extra' has a seat and is no player",
        f"league {FIRST}: cohort 1 has a seat 4, and its size is 3",
        f"league {FIRST}: cohort 2 has a seat 2, which its division has not given out",
    ]


def test_a_deleted_board_leaves_no_seats(league, clock, work):
    board = league({"a": 3, "b": 2})
    clock.set_time(IN_THIRD)
    board.record_play("a", 1)
    assert get_seat(board, "a", period=SECOND)["cohort"] is None
    board("DELETE").expect_status(204)
    work()
    assert not (Seat.objects.exists() or Cohort.objects.exists() or LeaguePeriod.objects.exists())


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"league": {"period": "all"}}, "league.period"),
        ({"league": {"period": "day"}}, "league.period"),
        ({"league": {"size": 201}}, "league.size"),
        ({"league": {"size": 11}}, "league.size"),
        ({"league": {"divisions": []}}, "league.divisions"),
        ({"league": {"divisions": ["a", "a"]}}, "league.divisions"),
        ({"league": {"divisions": ["a\n"]}}, "league.divisions"),
        ({"league": {}, "operator": "best", "client_plays": {"review_top": 3}}, "client_plays.review_top"),
        ({"tiers": [{"name": "x", "top": 1, "for": "league"}]}, "tiers.for"),
        ({"league": {}, "tiers": [{"name": "x", "top": 1, "division": "gold"}]}, "tiers.division"),
        ({"league": {}, "tiers": [{"name": "x", "top": 1, "for": "league", "division": "tin"}]}, "tiers.division"),
    ],
)
def test_invalid_league_rules_are_rejected(api, fields, field):
    assert api("POST", "/boards", {"slug": "bad"} | fields).expect_status(400).json["field"] == field


def test_invalid_cohort_requests_are_rejected(api, league):
    assert api.create_board()("GET", "/league/a").expect_status(404).json["code"] == "no_league"
    assert league()("GET", "/league/a", period="all").expect_status(400).json["field"] == "period"
    league(public=False)("GET", "/league/a", key=None).expect_status(401)
