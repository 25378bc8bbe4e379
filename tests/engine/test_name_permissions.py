"""A key restricted to some boards names only players who have played on no other board."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from django.db import connection, transaction

from players.models import PendingName, Player
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_players
from rankings.engine.write import names
from tests.players import create_player_token, create_scoped_key


@pytest.fixture
def outside_board(api):
    """`shared` has played outside the key's boards, and `local` has not."""
    board = api.create_board()
    board.record_play("shared", 1, id="outside")
    return board


@pytest.fixture
def board(api, outside_board):
    board = api.create_board(client_plays={})
    board.record_plays([("shared", 1), ("local", 1)])
    return board


def get_names():
    return dict(Player.objects.exclude(name="").values_list("pk", "name"))


def send_single(api, board, key, player):
    board.record_play(player, 2, name="New", key=key)


def send_list(api, board, key, player):
    board("POST", "/plays", [{"id": player, "player": player, "score": 2, "name": "New"}], key=key).expect_status(200)


def send_multi_board(api, board, key, player):
    body = [{"board": board.slug, "id": player, "player": player, "score": 2, "name": "New"}]
    api("POST", "/plays", body, key=key).expect_status(200)


def send_with_token(api, board, key, player):
    create_player_token(api, player, key=key, name="New").send_play(board, 2).expect_status(201)


@pytest.mark.parametrize("send_play", [send_single, send_list, send_multi_board, send_with_token])
def test_play_names_only_players_of_the_keys_boards(api, board, work, send_play):
    key = create_scoped_key("write", board)
    for player in ("shared", "local", "newcomer"):
        send_play(api, board, key, player)
    work()

    assert get_names() == {"local": "New", "newcomer": "New"}
    assert len(board.get("/plays", player="shared")["plays"]) == 2


@pytest.mark.parametrize("players", [("shared", "local"), ("local", "shared")])
@pytest.mark.parametrize("as_list", [False, True])
def test_match_names_only_players_of_the_keys_boards(api, board, players, as_list):
    match_board = api.create_board(operator="rating")
    sides = [{"players": [player], "place": 1} for player in players]
    match = {"id": "m", "sides": sides, "names": dict.fromkeys(players, "New")}
    key = create_scoped_key("write", board, match_board)
    match_board("POST", "/matches", [match] if as_list else match, key=key).expect_status(200, 201)

    assert get_names() == {"local": "New"}


def test_patch_is_forbidden_until_the_outside_board_is_deleted(api, board, outside_board):
    key = create_scoped_key("admin", board)
    outside_board("PATCH", "/plays/outside", {"voided": True, "reason": "test"}).expect_status(200)

    api("PATCH", "/players/local", {"name": "New"}, key=key).expect_status(200)
    assert api("PATCH", "/players/shared", {"name": "New"}, key=key).expect_status(403).json["field"] == "name"
    assert get_names() == {"local": "New"}
    outside_board("DELETE").expect_status(204)
    api("PATCH", "/players/shared", {"name": "New"}, key=key).expect_status(200)


def test_token_renames_only_a_player_of_its_keys_boards(api, board):
    key = create_scoped_key("write", board)
    local, shared = (create_player_token(api, player, key=key, name="Waiting") for player in ("local", "shared"))

    assert [api("GET", "/me", key=each.token).json["name"] for each in (local, shared)] == ["Waiting", "shared"]
    api("PATCH", "/me", {"name": "New"}, key=local.token).expect_status(200)
    api("PATCH", "/me", {"name": "New"}, key=shared.token).expect_status(403)
    assert get_names() == {"local": "New"}


def test_lock_timeout_leaves_the_name_to_the_job_without_logging(board, work, monkeypatch, caplog):
    apply_names, locked, released = names.apply_names, Event(), Event()

    def lock_player_until_released():
        with closing(connection), transaction.atomic():
            lock_players(Database(), ["local"])
            locked.set()
            released.wait(30)

    def apply_names_while_locked(players):
        """Runs between the play's commit and its rename, where another writer can take the lock."""
        with ThreadPoolExecutor(1) as executor:
            executor.submit(lock_player_until_released)
            try:
                assert locked.wait(30)
                apply_names(players)
            finally:
                released.set()

    with monkeypatch.context() as patch, caplog.at_level(logging.WARNING):
        patch.setattr(names, "apply_names", apply_names_while_locked)
        board.record_play("local", 2, name="New")
    assert (caplog.records, PendingName.objects.count()) == ([], 1)
    work()
    assert get_names() == {"local": "New"}
