"""A board PATCH merges into `client_plays`, `league` and `rating`."""

import pytest

from rankings.features.boards.service import change_board
from rankings.models import Board


def patch_field(board, name, value):
    return board("PATCH", "", {name: value}).expect_status(200).json[name]


def test_omitted_members_are_retained_and_null_restores_a_default(api):
    board = api.create_board(
        operator="best", client_plays={"max_per_second": 2.5, "per_minute": 3, "allow": ["claims"]}
    )
    expected = {"max_per_second": 2.5, "per_minute": 3, "allow": ["claims"], "review_top": 5}
    assert patch_field(board, "client_plays", {"review_top": 5}) == expected
    assert patch_field(board, "client_plays", {}) == expected
    limits = patch_field(board, "client_plays", {"per_minute": None, "review_top": None, "allow": []})
    assert limits == expected | {"per_minute": 10, "review_top": None, "allow": []}
    assert patch_field(board, "client_plays", None) is None


def test_omitted_league_members_are_retained(api):
    board = api.create_board(league={"divisions": ["low", "high"], "size": 20})
    league = patch_field(board, "league", {"promote": 2})
    assert (league["divisions"], league["size"], league["promote"]) == (["low", "high"], 20, 2)


def test_another_rating_system_starts_from_its_defaults(api):
    board = api.create_board(operator="rating", rating={"k": 16, "start": 1000})
    assert patch_field(board, "rating", {"system": "elo", "k": 24}) == {"system": "elo", "k": 24, "start": 1000}
    assert patch_field(board, "rating", {"system": "openskill"}) == {"system": "openskill"}
    assert patch_field(board, "rating", {"system": "elo"}) == {"system": "elo", "k": 32, "start": 1500}


@pytest.mark.parametrize("value", [{"review_tpo": None}, {"per_minute": {}}, [], 1])
def test_invalid_members_are_rejected(api, value):
    assert (
        api.create_board()("PATCH", "", {"client_plays": value})
        .expect_status(400)
        .json["field"]
        .startswith("client_plays")
    )


def test_change_board_replaces_whole_objects_by_default(api):
    board = api.create_board(client_plays={"max_per_second": 10})
    changed = change_board(Board.objects.get(slug=board.slug), {"client_plays": {"per_minute": 3}})
    assert changed.rules.client_plays.max_per_second is None
