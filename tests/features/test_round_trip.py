"""Exporting a board and importing it where its players are unknown."""

import pytest

from players.models import Player
from rankings.engine.verify import find_differences
from rankings.features.exports.service import export_plays
from rankings.models import Play
from rankings.models.log import get_held_plays
from rankings.rules import clock
from tests.features.imports.test_importing import undo_import
from tests.features.imports.test_second_uploads import get_notes, get_totals

STATE_COLUMNS = ("play_id", "played_at", "voided", "stamped", "held_at", "unscreened_at", "age_seconds")


def export_with_new_players(board):
    """Exports `board` with other player ids, as another install would see them."""
    return b"".join(export_plays(board.snapshot)).replace(b"old-", b"new-")


def read_state(board):
    return list(Play.objects.filter(board_id=board.snapshot.id).order_by("pk").values_list(*STATE_COLUMNS))


@pytest.fixture
def source(api):
    board = api.create_board()
    board.record_play("old-dated", 1, "2020-01-01T00:00:00Z", id="dated")
    for name in ("undated", "hidden", "held", "offline"):
        board.record_play(f"old-{name}", 2, id=name)
    api("PATCH", "/players/old-hidden", {"hidden": True}).expect_status(200)
    board("PATCH", "/plays/held", {"voided": True, "reason": "x"}).expect_status(200)
    Play.objects.filter(play_id="held").update(held_at=clock.get_time())
    Play.objects.filter(play_id="hidden").update(unscreened_at=clock.get_time())
    Play.objects.filter(play_id="offline").update(age_seconds=8 * 86_400)
    return board


def test_held_hidden_undated_and_offline_states_are_preserved(api, load, source):
    copy, content = api.create_board(), export_with_new_players(source)
    assert "It hides 1 player" in get_notes(load(copy, content))
    assert read_state(copy) == read_state(source)
    assert b"".join(export_plays(copy.snapshot)) == content
    assert get_totals(copy, period="all") == {"new-undated": 2, "new-offline": 2, "new-dated": 1}
    assert get_totals(copy, period="week") == {"new-undated": 2}
    assert not list(find_differences(copy.snapshot))


def test_an_undo_removes_held_plays_from_the_queue(api, load, source):
    copy = api.create_board()
    record = load(copy, export_with_new_players(source)).record
    assert get_held_plays(copy.snapshot.id).count() == 1
    undo_import(record)
    assert not get_held_plays(copy.snapshot.id).exists()


def test_a_file_does_not_hide_a_player_whom_a_moderator_unhid(api, load, source):
    content = b"".join(export_plays(source.snapshot))
    api("PATCH", "/players/old-hidden", {"hidden": False}).expect_status(200)
    load(api.create_board(), content)
    assert not Player.objects.get(pk="old-hidden").hidden


def test_matches_keep_hidden_players_and_stay_undated(api, load):
    source, copy = (api.create_board(place_points=[3, 1]) for _ in range(2))
    sides = [{"players": ["old-a"], "place": 2}, {"players": ["old-b"], "place": 1}]
    source("POST", "/matches", {"id": "final", "sides": sides}).expect_status(201)
    api("PATCH", "/players/old-b", {"hidden": True}).expect_status(200)
    load(copy, export_with_new_players(source))
    assert get_totals(copy) == {"new-a": 1}
    assert [row[1:] for row in read_state(copy)] == [row[1:] for row in read_state(source)]
