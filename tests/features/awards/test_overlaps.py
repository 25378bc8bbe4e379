"""Board and season changes that would pay a play twice, or leave a season's tier unpaid."""

import pytest

from tests.features.awards.conftest import GOLD, THEN, claim_award, finalize_period, list_awards

JANUARY, FEBRUARY, MARCH = (f"2026-0{month}-01T00:00:00Z" for month in (1, 2, 3))
CALENDAR_CHANGES = [{"timezone": "Asia/Tokyo"}, {"day_starts_at": "04:00"}, {"week_starts_on": "sunday"}]


@pytest.mark.parametrize("change", CALENDAR_CHANGES)
def test_finalized_week_cannot_move_even_while_weeks_are_disabled(podium, change):
    for periods in (["week"], ["all"]):
        podium("PATCH", "", {"periods": periods}).expect_status(200)
        problem = podium("PATCH", "", change).expect_status(409).json
        assert (problem["code"], problem["field"]) == ("has_awards", *change)


def test_calendar_change_that_moves_no_finalized_period_is_accepted(api):
    board = api.create_board(periods=["day", "week"], tiers=[GOLD])
    board.record_play("ana", 1, THEN)
    finalize_period(board, THEN[:10])
    board("PATCH", "", {"timezone": "Europe/London", "week_starts_on": "sunday"}).expect_status(200)


@pytest.mark.parametrize("change", CALENDAR_CHANGES)
def test_settled_league_cannot_move(api, clock, work, change):
    board = api.create_board(league={})
    board.record_play("ana", 1)
    clock.set_time("01-20T00:00")
    work()
    assert board("PATCH", "", change).expect_status(409).json["code"] == "has_awards"


@pytest.fixture
def board(api):
    """January is a finalized season with plays on the 5th and the 20th."""
    board = api.create_board(tiers=[GOLD])
    board.record_play("ana", 1, THEN)
    board.record_play("bo", 2, "2026-01-20T00:00:00Z")
    finalize_period(board, api.create_season(board, JANUARY, FEBRUARY, slug="first"))
    return board


@pytest.mark.parametrize("is_claimed", [False, True])
def test_season_cannot_gain_plays_finalized_in_another(api, board, is_claimed):
    if is_claimed:
        claim_award(api, list_awards(board, "season:first")[0]).expect_status(200)
    api.create_season(board, FEBRUARY, MARCH, slug="second")
    api("PATCH", "/seasons/first", {"ends_at": "2026-01-10T00:00:00Z"}).expect_status(200)
    api("PATCH", "/seasons/second", {"starts_at": "2026-01-21T00:00:00Z"}).expect_status(200)
    move = ("PATCH", "/seasons/second", {"starts_at": "2026-01-10T00:00:00Z"})
    problem = api(*move).expect_status(409).json
    assert (problem["code"], "'first'" in problem["detail"]) == ("has_awards", True)
    finalize_period(board, "season:first")
    api(*move).expect_status(409 if is_claimed else 200)


@pytest.mark.parametrize("is_claimed", [False, True])
def test_deleted_season_keeps_its_plays_only_if_an_award_was_claimed(api, board, is_claimed):
    if is_claimed:
        claim_award(api, list_awards(board, "season:first")[0]).expect_status(200)
    api("DELETE", "/seasons/first", delete_awards="true").expect_status(204)
    fields = {"slug": "first", "starts_at": JANUARY, "ends_at": FEBRUARY, "boards": [board.slug]}
    api("POST", "/seasons", fields).expect_status(409 if is_claimed else 201)


@pytest.mark.parametrize(
    ("tier", "change"),
    [
        ({"for": "teams"}, {"teams": False}),
        ({"for": "segment:country"}, {"segments": []}),
        ({"for": "league"}, {"league": None}),
        ({"for": "league", "division": "gold"}, {"league": {"divisions": ["low", "high"]}}),
    ],
)
def test_board_change_cannot_leave_a_season_tier_without_a_ranking(api, tier, change):
    board, other = (api.create_board(teams=True, segments=["country"], league={}) for _ in range(2))
    tiers = [{"name": "banner", "top": 1} | tier]
    api.create_season(board, JANUARY, FEBRUARY, slug="ended", tiers=tiers)
    api.create_season(board, "2099-01-01T00:00:00Z", "2099-02-01T00:00:00Z", slug="future", tiers=tiers)
    assert "'future'" in board("PATCH", "", change).expect_status(400).json["detail"]
    api("PATCH", "/seasons/future", {"boards": [board.slug, other.slug]}).expect_status(200)
    board("PATCH", "", change).expect_status(200)
