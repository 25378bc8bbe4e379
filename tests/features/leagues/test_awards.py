import pytest

from rankings.features.awards.staleness import check_lists
from tests.features.awards.conftest import claim_award, finalize_period, list_awards
from tests.features.leagues.conftest import (
    FIRST,
    IN_SECOND,
    IN_THIRD,
    LEAGUE,
    SECOND,
    get_seat,
    list_divisions,
    set_hidden,
)

CUP = {"name": "cup", "top": 1, "for": "league", "division": "silver", "reward": 500}
WIN = {"name": "win", "top": 1, "for": "league", "reward": 50}
PAR = {"name": "par", "min_score": 2, "for": "league"}


def list_league_awards(board, period=FIRST, **query):
    return [
        (a["division"], a["rank"], a["player"], a["tier"]) for a in list_awards(board, period, of="league", **query)
    ]


def test_cohort_awards_match_the_displayed_tiers(api, league, clock):
    board = league({"a": 3, "b": 2, "c": 1, "d": 1}, tiers=[CUP, WIN, PAR, {"name": "best", "top": 1}])
    clock.set_time(IN_SECOND)
    board.record_plays([("a", 1), ("b", 4), ("c", 3), ("d", 2), ("e", 1)])
    displayed_tiers = {e["player"]: e["tier"] for player in "ab" for e in get_seat(board, player)["entries"]}
    assert displayed_tiers == {"d": "cup", "a": None, "b": "win", "c": "par", "e": None}
    clock.set_time(IN_THIRD)
    assert finalize_period(board, SECOND)["total"] == 4
    assert list_league_awards(board, SECOND) == [
        ("silver", 1, "d", "cup"),
        ("bronze", 1, "b", "win"),
        ("bronze", 2, "c", "par"),
    ]
    assert list_league_awards(board, SECOND, division="silver") == [("silver", 1, "d", "cup")]
    assert [award["player"] for award in list_awards(board, SECOND)] == ["b"]
    (award,) = api("GET", "/awards", player="d").json["awards"]
    claimed = claim_award(api, award).expect_status(200).json
    assert (claimed["for"], claimed["division"], claimed["claim"]["reward"]) == ("league", "silver", 500)
    for query in ({"of": "league", "division": "tin"}, {"division": "gold"}, {"of": "league", "segment": ""}):
        board("GET", "/awards", period=SECOND, **query).expect_status(400)


def test_job_settles_publishes_one_event_and_finalizes(league, clock, work, receiver):
    board = league({"a": 3, "b": 2, "c": 1, "d": 1}, tiers=[WIN], finalize_after=0)
    clock.set_time(IN_SECOND)
    assert "settle_league" in work() and "settle_league" not in work()
    (message,) = [message["data"] for _, message in receiver.received if message["type"] == "league.settled"]
    assert (message["board"], message["period"], message["cohorts"], message["seats"]) == (board.slug, FIRST, 2, 4)
    assert list_league_awards(board) == [("bronze", 1, "a", "win"), ("bronze", 1, "d", "win")]


def test_finalizing_again_skips_hidden_players_and_changes_no_division(api, league, clock):
    board = league({"a": 3, "b": 2, "c": 1}, tiers=[WIN])
    clock.set_time(IN_SECOND)
    finalize_period(board, FIRST)
    board("POST", "/voids", {"player": "a", "period": FIRST, "reason": "cheat"}).expect_status(200)
    check_lists(board.snapshot.id)
    assert not board.get("/awards", period=FIRST, of="league")["stale"]
    set_hidden(api, "a")
    check_lists(board.snapshot.id)
    assert board.get("/awards", period=FIRST, of="league")["stale"] and list_league_awards(board) == []
    assert finalize_period(board, FIRST)["revision"] == 2
    assert list_league_awards(board) == [("bronze", 1, "b", "win")]
    assert get_seat(board, "b", period=FIRST)["entries"][0]["tier"] == "win"
    assert list_divisions(board, "b") == ["bronze"]


def test_a_division_that_is_renamed_in_mid_period_is_still_paid(league, clock):
    board = league({"a": 3}, tiers=[CUP | {"division": "bronze"}])
    renamed = {"league": LEAGUE | {"divisions": ["tin", "silver", "gold"]}, "tiers": [CUP | {"division": "tin"}]}
    board("PATCH", "", renamed).expect_status(200)
    clock.set_time(IN_SECOND)
    finalize_period(board, FIRST)
    assert list_league_awards(board) == [("bronze", 1, "a", "cup")]


@pytest.mark.parametrize(
    ("tiers", "status"),
    [([CUP, WIN], 201), ([CUP, CUP | {"division": "gold"}], 201), ([WIN, CUP], 400), ([CUP, CUP | {"top": 2}], 400)],
)
def test_unreachable_division_tier_is_rejected(api, tiers, status):
    api("POST", "/boards", {"slug": "cup", "league": LEAGUE, "tiers": tiers}).expect_status(status)
