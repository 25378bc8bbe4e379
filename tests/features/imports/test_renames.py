"""The names that a file changes, and that its undo restores."""

from itertools import permutations

import pytest

from rankings.models.imports import ImportRename
from tests.features.imports.test_importing import undo_import
from tests.features.imports.test_second_uploads import get_notes

pytestmark = pytest.mark.usefixtures("small_batches")

HEADER = "player,name,score\n"


@pytest.fixture
def other_board(api):
    board = api.create_board()
    board.record_play("hal", 1, name="Hal")
    return board


def test_the_summary_counts_only_names_that_change(api, load, other_board):
    for player in ("same", "locked", "back"):
        other_board.record_play(player, 1, name=player.title())
    api("PATCH", "/players/locked", {"name_locked": True}).expect_status(200)
    rows = "back,Other,1\nhal,Wrong,1\nsame,Same,1\nlocked,No,1\nnew,New,1\nhal,Worse,1\nback,Back,1\n"
    summary = get_notes(load(api.create_board(), HEADER + rows))
    assert "It renames 1 existing player, on every board: 'hal' from 'Hal' to 'Worse'." in summary
    assert {entry["name"] for entry in other_board.get("/entries")["entries"]} == {"Worse", "Same", "Locked", "Back"}


def test_an_older_row_renames_nobody(api, load, other_board):
    assert "renames" not in get_notes(load(api.create_board(), HEADER + "hal,Old,1\n", played_at="2020-01-01"))
    assert other_board.get_entry("hal")["name"] == "Hal" and not ImportRename.objects.exists()


def test_an_undo_restores_the_name_and_a_second_import_sets_it_again(api, load, other_board):
    board, content = api.create_board(), HEADER + "hal,Wrong,1\nb,,1\nc,,1\nhal,Worse,1\n"
    for name in ("plays.csv", "copy.csv"):
        record = load(board, content, name).record
        assert other_board.get_entry("hal")["name"] == "Worse"
        undo_import(record)
        assert other_board.get_entry("hal")["name"] == "Hal"


@pytest.mark.parametrize("names", [["Harold"], ["Harold", "Wrong"]])
def test_an_undo_keeps_a_name_that_was_set_since(api, load, other_board, names):
    record = load(api.create_board(), HEADER + "hal,Wrong,1\n").record
    for name in names:
        api("PATCH", "/players/hal", {"name": name}).expect_status(200)
    undo_import(record)
    assert other_board.get_entry("hal")["name"] == names[-1]


def test_an_undo_keeps_a_name_that_a_later_play_set(api, load, other_board):
    record = load(api.create_board(), HEADER + "hal,Wrong,1\n").record
    other_board.record_play("hal", 1, name="Harold")
    undo_import(record)
    assert other_board.get_entry("hal")["name"] == "Harold"


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_undos_in_any_order_leave_the_name_of_the_latest_active_import(api, load, other_board, order):
    names = dict(enumerate(["One", "Two", "Two"]))
    records = [load(api.create_board(), f"{HEADER}hal,{name},1\n").record for name in names.values()]
    for index in order:
        undo_import(records[index])
        del names[index]
        assert other_board.get_entry("hal")["name"] == ["Hal", *names.values()][-1]


def test_undoing_a_replacement_restores_the_name_that_it_corrected(api, load):
    board = api.create_board()
    load(board, HEADER + "a,Anan,1\n")
    second = load(board, HEADER + "a,Anna,1\n", earlier="replace")
    assert "'a' from 'Anan' to 'Anna'" in get_notes(second)
    undo_import(second.record)
    assert board.get_entry("a")["name"] == "Anan"


def test_an_undo_restores_the_names_in_matches(api, load, other_board):
    record = load(api.create_board(place_points=[1]), "match,player,name,place\n1,a,,1\n1,hal,Wrong,2\n").record
    assert other_board.get_entry("hal")["name"] == "Wrong"
    undo_import(record)
    assert other_board.get_entry("hal")["name"] == "Hal"


def test_erasure_deletes_the_stored_names(api, load, other_board):
    record = load(api.create_board(), HEADER + "hal,Wrong,1\n").record
    api("DELETE", "/players/hal").expect_status(204)
    assert not ImportRename.objects.exists()
    undo_import(record)


@pytest.mark.parametrize(("own_name", "expected"), [(None, "Hal"), ("Wrong", "Wrong")])
def test_a_player_merge_moves_the_stored_name_with_the_name(api, load, other_board, own_name, expected):
    other_board.record_play("harold", 1, name=own_name)
    record = load(api.create_board(), HEADER + "hal,Wrong,1\n").record
    api("POST", "/player-merges", {"player": "hal", "into": "harold", "reason": "one person"}).expect_status(200)
    undo_import(record)
    assert other_board.get_entry("harold")["name"] == expected and not ImportRename.objects.exists()
