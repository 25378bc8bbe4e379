"""Undated rows without ids that contain all of an earlier import."""

import pytest

from rankings.features.imports.options import AmbiguousInputError
from rankings.models import Import
from tests.features.imports.test_importing import get_count_summary, interrupt_import, undo_import
from tests.features.imports.test_second_uploads import get_notes, get_totals

pytestmark = pytest.mark.usefixtures("small_batches")

SEASON = "player,score\nana,5\nbo,7\nana,5\n"
EXTENDED = SEASON + "cy,1\n"


@pytest.mark.parametrize("content", [EXTENDED, "score;player\r\n7;bo\r\n5;ana\r\n5;ana\r\n"])
def test_a_file_that_contains_an_import_is_rejected(api, load, content):
    board = api.create_board()
    first = load(board, SEASON, "season.csv").record
    with pytest.raises(AmbiguousInputError, match=rf"import {first.pk} \(season.csv.*--replace.*--add"):
        load(board, content, "season (1).csv")
    assert get_totals(board) == {"ana": 10, "bo": 7}
    load(board, content, "season (1).csv", earlier="add")
    assert load(board, content, "season (1).csv").record is None
    assert get_totals(board)["ana"] == 20


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (SEASON, "player,score\nana,5\nbo,7\ncy,1\n", 15),
        ("player,score\nana,5\n", EXTENDED, 15),
        (SEASON, "player,score,played_at\nana,5,2020-01-01\nbo,7,2020-01-01\nana,5,2020-01-01\n", 20),
        (SEASON, "id,player,score\n1,ana,5\n2,bo,7\n3,ana,5\n", 20),
    ],
    ids=["a repeat is missing", "one row", "dated", "ids"],
)
def test_other_overlaps_are_added(api, load, first, second, expected):
    board = api.create_board()
    load(board, first, "first.csv")
    load(board, second, "second.csv")
    assert get_totals(board, period="all")["ana"] == expected


def test_an_undone_import_and_another_played_at_are_ignored(api, load):
    board = api.create_board()
    undo_import(load(board, SEASON, "season.csv").record)
    load(board, EXTENDED, "monday.csv", played_at="2020-01-06")
    load(board, EXTENDED + "di,1\n", "tuesday.csv", played_at="2020-01-07")
    with pytest.raises(AmbiguousInputError, match=r"monday\.csv"):
        load(board, EXTENDED + "di,1\n", "monday (1).csv", played_at="2020-01-06")
    assert get_totals(board)["ana"] == 20


@pytest.mark.parametrize("next_name", ["season.csv", "season (1).csv"])
def test_a_replacement_under_another_name_can_be_corrected_and_undone(api, load, next_name):
    board = api.create_board()
    first = load(board, SEASON, "season.csv").record
    second = load(board, EXTENDED, "season (1).csv", earlier="replace")
    assert get_count_summary(second) == "1 added, 3 already there"
    assert f"It replaces import {first.pk}." in get_notes(second)
    third = load(board, "player,score\nana,5\nbo,9\ncy,1\n", next_name, earlier="replace").record
    assert get_totals(board) == {"ana": 5, "bo": 9, "cy": 1}
    undo_import(second.record)
    assert get_totals(board) == {"ana": 5, "bo": 9, "cy": 1}
    undo_import(third)
    assert get_totals(board) == {"ana": 10, "bo": 7}


def test_every_contained_import_is_replaced_also_after_an_interruption(api, load):
    board, week = api.create_board(), SEASON + "cy,1\ndi,2\neve,3\n"
    load(board, SEASON, "monday.csv")
    load(board, "player,score\ncy,1\ndi,2\n", "tuesday.csv")
    with pytest.raises(KeyboardInterrupt):
        load(board, week, "week.csv", earlier="replace", progress=interrupt_import)
    load(board, week, "week.csv")
    assert get_totals(board) == {"ana": 10, "bo": 7, "cy": 1, "di": 2, "eve": 3}
    assert not Import.objects.interrupted().exists()


def test_a_correction_leaves_the_import_that_its_file_was_added_to(api, load):
    board = api.create_board()
    load(board, SEASON, "monday.csv")
    load(board, EXTENDED, "tuesday.csv", earlier="add")
    load(board, SEASON + "cy,2\n", "tuesday.csv", earlier="replace")
    assert get_totals(board) == {"ana": 20, "bo": 14, "cy": 2}


def test_moderation_and_erasure_do_not_conceal_a_contained_import(api, load):
    board = api.create_board()
    load(board, EXTENDED, "season.csv")
    board("POST", "/voids", {"player": "bo", "period": "all", "reason": "x"}).expect_status(200)
    api("DELETE", "/players/cy").expect_status(204)
    with pytest.raises(AmbiguousInputError):
        load(board, EXTENDED + "di,2\n", "season (1).csv")
    load(board, EXTENDED + "di,2\n", "season (1).csv", earlier="replace")
    assert get_totals(board) == {"ana": 10, "di": 2}


def test_matches_are_compared_too(api, load):
    board, ladder = api.create_board(place_points=[3, 0]), "winner,loser\nana,bo\nbo,cy\n"
    load(board, ladder, "ladder.csv")
    with pytest.raises(AmbiguousInputError):
        load(board, ladder + "ana,cy\n", "ladder (1).csv")
    load(board, ladder + "ana,cy\n", "ladder (1).csv", earlier="replace")
    assert get_totals(board) == {"ana": 6, "bo": 3, "cy": 0}
