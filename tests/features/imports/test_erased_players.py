"""Erased players in files that are imported after the erasure."""

import pytest

from players.models import KnownName, Player
from rankings.models import Play
from tests.features.imports.test_importing import get_count_summary
from tests.features.imports.test_second_uploads import get_notes, get_totals

pytestmark = pytest.mark.usefixtures("small_batches")

FIRST = "player,score,played_at\ngone,7,2020-05-01\n"
SECOND = "player,score,played_at\ngone,8,2020-05-02\ncy,1,2020-05-02\n"


@pytest.fixture
def board(api, load):
    board = api.create_board(periods=["all"])
    load(board, FIRST, "first.csv")
    api("DELETE", "/players/gone").expect_status(204)
    return board


def test_rows_are_excluded_and_counted(board, load):
    outcome = load(board, SECOND, "second.csv")
    assert get_count_summary(outcome) == "1 added, 1 kept out"
    assert "Rows of erased players (1) are excluded" in get_notes(outcome)
    assert get_totals(board) == {"cy": 1} and not Player.objects.filter(pk="gone").exists()


def test_include_erased_readmits_the_player_except_in_a_dry_run(board, load):
    assert get_count_summary(load(board, SECOND, "second.csv", include_erased=True, dry_run=True)) == "2 added"
    load(board, SECOND, "second.csv")
    assert get_totals(board) == {"cy": 1}
    load(board, FIRST, "first.csv", include_erased=True)
    load(board, SECOND, "second.csv")
    assert get_totals(board) == {"gone": 15, "cy": 1}


def test_a_play_by_api_readmits_the_player(board, load):
    board.record_play("gone", 1)
    load(board, SECOND, "second.csv")
    assert get_totals(board) == {"gone": 9, "cy": 1}


def test_a_new_match_has_an_anonymous_side(api, load):
    board, header = api.create_board(place_points=[3, 1]), "match,player,name,place,metadata\n"
    load(board, header + "1,gone,,1,\n1,cy,,2,\n", "first.csv")
    api("DELETE", "/players/gone").expect_status(204)
    content = header + 'cy v gone,gone,Gordon,2,"{""by"":""Gordon""}"\ncy v gone,cy,,1,\n3,cy,,1,\n3,gone,Gordon,2,\n'
    assert "Matches of erased players (2) have an anonymous side" in get_notes(load(board, content, "second.csv"))
    assert load(board, content, "second.csv").record is None
    assert get_totals(board) == {"cy": 7}
    stored = str([list(model.objects.values()) for model in (Play, Player, KnownName)])
    assert "gone" not in stored and "Gordon" not in stored
