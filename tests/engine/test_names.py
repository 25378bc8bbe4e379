import random
from datetime import UTC, datetime, timedelta

import pytest
from django.db import OperationalError

from players.models import KnownName, PendingName, Player
from players.names import list_player_names
from rankings.auth.keys import create_key
from rankings.engine.verify import find_differences
from rankings.engine.write import names, record
from rankings.models import Moderation

OLD_PLAY_TIME = "2019-01-01T00:00:00Z"


def patch_player(api, player, key=..., **change):
    return api("PATCH", f"/players/{player}", change, key=key)


def test_replaced_name_is_restored_only_by_a_patch(api):
    board = api.create_board()
    board.record_play("a", 1, name="Rude")
    patch_player(api, "a", name="Player 5").expect_status(200)
    for input_name, expected_name in [("Rude", "Player 5"), ("Polite", "Polite"), ("Rude", "Polite")]:
        board.record_play("a", 1, name=input_name)
        assert board.get_entry("a")["name"] == expected_name
    patch_player(api, "a", name="Rude").expect_status(200)
    board.record_plays([("a", 1)], name="Other")
    board.record_plays([("a", 1)], name="Rude")
    assert board.get_entry("a")["name"] == "Rude"


def test_only_admin_keys_change_a_locked_name(api):
    board, write_key = api.create_board(), create_key("game", "write")[1]
    board.record_play("a", 1, name="Ana")
    assert patch_player(api, "a", write_key, name_locked=True).expect_status(403).json["field"] == "name_locked"
    assert patch_player(api, "a", name_locked=True).expect_status(200).json["name_locked"]
    board.record_play("a", 1, name="Rude")
    assert patch_player(api, "a", write_key, name="Rude").expect_status(409).json["code"] == "name_locked"
    assert (board.get_entry("a")["name"], board.get_entry("a")["score"]) == ("Ana", 2)
    assert patch_player(api, "a", name="Anna", name_locked=False).expect_status(200).json["name"] == "Anna"
    patch_player(api, "a", write_key, name="Annie").expect_status(200)
    actions = Moderation.objects.order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["lock name", "rename", "unlock name", "rename"]


def test_older_play_does_not_rename_after_the_naming_board_is_deleted(api):
    first, other = api.create_board(), api.create_board()
    first.record_play("a", 1, name="Current")
    other.record_play("nameless", 1)
    first("DELETE").expect_status(204)
    other.record_plays([("a", 1), ("nameless", 1)], OLD_PLAY_TIME, name="Old")
    assert [other.get_entry(player)["name"] for player in ("a", "nameless")] == ["Current", "Old"]


def test_name_with_a_future_timestamp_can_be_replaced(api, clock):
    board = api.create_board()
    clock.set_time("06-01T00:00")
    board.record_play("a", 1, name="Then")
    clock.set_time("01-09T12:00")
    board.record_play("a", 1, name="Now")
    assert board.get_entry("a")["name"] == "Now"


@pytest.fixture
def failing_renames(monkeypatch):
    def raise_database_error(players):
        raise OperationalError

    monkeypatch.setattr(record, "try_apply_names", raise_database_error)


def test_job_applies_a_name_whose_update_failed_after_the_commit(api, work, failing_renames):
    boards = [api.create_board(), api.create_board()]
    for board in boards:
        board.record_plays([("a", 1), ("b", 1), ("c", 1)], name="First")
    for player in "abc":
        boards[0].record_play(player, 1, name="Second")
    boards[1].record_play("b", 1, name="First")
    patch_player(api, "c", name="By hand").expect_status(200)
    assert "apply_names" in work()
    for board in boards:
        assert [board.get_entry(player)["name"] for player in "abc"] == ["Second", "First", "By hand"]
    assert not PendingName.objects.exists()


def test_every_name_is_stored_until_the_player_is_erased(api, failing_renames):
    board = api.create_board()
    board.record_play("a", 1, name="First")
    board.record_play("a", 1, OLD_PLAY_TIME, name="Ignored")
    patch_player(api, "a", name="By hand").expect_status(200)
    board.record_play("a", 1, name="Queued")
    assert list_player_names(Player.objects.get()) == {"First", "Ignored", "By hand", "Queued"}
    api("DELETE", "/players/a").expect_status(204)
    assert not KnownName.objects.exists() and not PendingName.objects.exists()


def test_a_player_is_hidden_before_playing_and_listed(api):
    board = api.create_board()
    for change in ({"name": "Tess"}, {"hidden": False}, {"name_locked": True}):
        patch_player(api, "tester", **change).expect_status(404)
    patch_player(api, "tester", hidden=True).expect_status(200)
    assert board.record_play("tester", 9, name="Tess")["results"][0]["score"] == 9
    board.record_play("a", 1)
    assert board.list_rows() == [(1, "a", 1)]
    listed = api("GET", "/players", hidden="true").expect_status(200).json
    assert listed == {
        "total": 1,
        "players": [{"player": "tester", "name": "Tess", "hidden": True, "name_locked": False}],
    }
    for query in ({}, {"hidden": "false"}):
        assert api("GET", "/players", **query).expect_status(400).json["field"] == "hidden"


@pytest.mark.parametrize("queued_until_the_end", [False, True])
def test_each_player_has_the_name_of_their_latest_named_play(api, monkeypatch, queued_until_the_end):
    if queued_until_the_end:
        monkeypatch.setattr(record, "try_apply_names", lambda players: None)
    rng, boards, latest = random.Random(7), [api.create_board(), api.create_board()], {}
    minutes = rng.sample(range(10_000), 200)
    while minutes:
        plays = []
        for minute in [minutes.pop() for _ in range(min(len(minutes), rng.randint(1, 8)))]:
            player, name = f"p{rng.randrange(30)}", rng.choice([None, "Ann", "Bo", "Cy"])
            played_at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
            plays.append({"id": minute, "player": player, "score": 1, "name": name, "played_at": played_at.isoformat()})
            if name:
                latest[player] = max(latest.get(player, (-1, "")), (minute, name))
        rng.choice(boards)("POST", "/plays", plays).expect_status(200)
    names.apply_queued_names()
    assert dict(Player.objects.exclude(name="").values_list("pk", "name")) == {
        p: name for p, (_, name) in latest.items()
    }
    assert [list(find_differences(board.snapshot)) for board in boards] == [[], []]
