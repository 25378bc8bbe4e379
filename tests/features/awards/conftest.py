import pytest

from tests.features.webhooks.conftest import receiver as receiver

WEEK, THEN = "2026-W02", "2026-01-05T00:00:00Z"
GOLD, SILVER = {"name": "gold", "top": 1, "reward": {"gems": 500}}, {"name": "silver", "top": 2, "reward": {"gems": 50}}
EVERY_KIND = [
    GOLD,
    {"name": "banner", "top": 1, "for": "teams"},
    {"name": "gold", "top": 1, "for": "segment:country", "reward": {"gems": 7}},
]


def finalize_period(board, period=WEEK, **query):
    return board("POST", "/awards/finalize", period=period, **query).expect_status(200).json


def list_awards(board, period=WEEK, **query):
    return board.get("/awards", period=period, **query)["awards"]


def list_winners(board, period=WEEK, **query):
    return [(award["player"], award["tier"]) for award in list_awards(board, period, **query)]


def claim_award(api, award, claim_id="first", **options):
    return api("POST", f"/awards/{award['id']}/claim", {"claim_id": claim_id}, **options)


@pytest.fixture
def podium(api):
    """A board with a finalized week in which ana has gold, bo has silver and cy has no award."""
    board = api.create_board(tiers=[GOLD, SILVER], public=True)
    board.record_plays([("ana", 30), ("bo", 20), ("cy", 10)], THEN)
    finalize_period(board)
    return board


@pytest.fixture
def nations(api):
    """A board with player, team and segment rankings for one week. The top team and top player share the id "a"."""
    board = api.create_board(teams=True, segments=["country", "device"], tiers=EVERY_KIND, public=True)
    for player, score, team, country in [("a", 250, "bears", "JP"), ("b", 200, "a", "KR"), ("c", 100, "a", "KR")]:
        board.record_play(player, score, THEN, team=team, segments={"country": country, "device": "pc"})
    return board
