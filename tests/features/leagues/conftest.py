import pytest

from tests.features.webhooks.conftest import receiver as receiver

LEAGUE = {"period": "week", "divisions": ["bronze", "silver", "gold"], "size": 3, "promote": 1, "demote": 1}
# The `clock` fixture starts in FIRST.
FIRST, SECOND, THIRD = "2090-W02", "2090-W03", "2090-W04"
IN_FIRST, IN_SECOND, IN_THIRD = "01-10T12:00", "01-16T12:00", "01-23T12:00"


def get_seat(board, player, **query):
    return board.get(f"/league/{player}", **query)


def get_table(board, player, **query):
    return [(entry["rank"], entry["player"], entry["zone"]) for entry in get_seat(board, player, **query)["entries"]]


def list_divisions(board, players):
    return [get_seat(board, player)["division"] for player in players]


def set_hidden(api, player, hidden=True):
    api("PATCH", f"/players/{player}", {"hidden": hidden}).expect_status(200)


@pytest.fixture
def league(api, clock):
    """Returns a factory for a public board with a weekly league of cohort size 3, and one play for each of `scores`."""

    def create_league_board(scores=None, league=None, **rules):
        board = api.create_board(league=LEAGUE | (league or {}), **{"public": True} | rules)
        board.record_plays((scores or {}).items())
        return board

    return create_league_board
