"""A guest's erasure does not interrupt a ranking's load, and does not read others' records."""

import pytest
from django.db import connection

from rankings.engine.redis import maintenance
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sync import journal_sync, loading
from rankings.engine.verify import find_differences
from rankings.models import Moderation
from rankings.rules import clock
from tests.features.moderation.test_moderation import dump_sql_and_redis
from tests.features.players.test_erasure_scan import find_tables_containing, make_match


def create_guest(api):
    return api("POST", "/tokens", {}, key=None).expect_status(201).json


def erase_guest(api, guest):
    api("DELETE", "/me", key=guest["token"]).expect_status(204)


def get_ranking(board):
    return board.snapshot.list_rankings_at(clock.get_time())[0]


def get_marker(board):
    return maintenance.read_marker(board.snapshot.uid, get_ranking(board).name, board.snapshot.order)


@pytest.mark.parametrize("rules", [{}, {"ties": "dense"}, {"keep_top": 10}], ids=str)
def test_a_load_continues_through_erasures(api, monkeypatch, rules):
    board = api.create_board(public=True, client_plays={}, periods=["all"], **rules)
    board.record_plays([(f"p{number}", number) for number in range(1, 201)])
    leader, last, newcomer = guests = [create_guest(api) for _ in range(3)]
    board.record_plays([(leader["player"], 199), (last["player"], 0)])
    follow_journal = loading._apply_journal_to_staging

    def erase_after_snapshot(*args, **kwargs):
        monkeypatch.setattr(loading, "_apply_journal_to_staging", follow_journal)
        for guest in guests:
            board.record_play(guest["player"], 1, name="Quillon")
            board.record_play(guest["player"], 1)
            erase_guest(api, guest)
        return follow_journal(*args, **kwargs)

    monkeypatch.setattr(loading, "_apply_journal_to_staging", erase_after_snapshot)
    assert loading.load_ranking(board.snapshot, get_ranking(board))
    assert get_marker(board).total == 200
    assert list(find_differences(board.snapshot)) == []
    stored = dump_sql_and_redis()
    assert [text for text in (leader["player"], last["player"], newcomer["player"], "Quillon") if text in stored] == []


def test_redis_applies_redacted_entries_and_keeps_a_team_with_the_same_id(api, monkeypatch):
    board = api.create_board(public=True, client_plays={}, periods=["all"], teams=True)
    guest = create_guest(api)
    board.record_plays([(guest["player"], 5), ("ana", 1)], team=guest["player"])

    def raise_unavailable(*_):
        raise RedisUnavailableError("Redis is unreachable.")

    with monkeypatch.context() as patch:
        patch.setattr(journal_sync.journal, "apply_entry", raise_unavailable)
        board.send_play(guest["player"], 2, team=guest["player"]).expect_status(201, 202)
        erase_guest(api, guest)
    journal_sync.apply_journal(board.snapshot)
    assert get_marker(board).total == 1
    assert (board.list_rows(), board.list_rows(of="teams")) == ([(1, "ana", 1)], [(1, guest["player"], 1)])


def test_a_guest_without_plays_is_redacted_from_reasons(api):
    api.create_board(public=True, client_plays={}).record_play("ana", 1)
    guest = create_guest(api)
    api("PATCH", "/players/ana", {"hidden": True, "reason": f"Also {guest['player']}"}).expect_status(200)
    erase_guest(api, guest)
    assert find_tables_containing(guest["player"]) == []


def test_the_work_does_not_grow_with_unrelated_records(api):
    if connection.vendor != "sqlite":
        pytest.skip("Counts the instructions of SQLite's virtual machine.")
    api.create_board(public=True, client_plays={})
    board = api.create_board(operator="rating")

    def count_erasure_instructions():
        guest, instructions = create_guest(api), []
        board("POST", "/matches", make_match(f"{guest['player']}-v-ana", guest["player"], "ana")).expect_status(201)
        board("PATCH", f"/matches/{guest['player']}-v-ana", {"voided": True, "reason": guest["player"]}).expect_status(
            200
        )
        connection.connection.set_progress_handler(lambda: instructions.append(None), 1)
        erase_guest(api, guest)
        connection.connection.set_progress_handler(None, 1)
        return len(instructions)

    baseline = count_erasure_instructions()
    fields = {"action": "void match", "board_id": board.snapshot.id, "reason": "Duplicate entry"}
    Moderation.objects.bulk_create(Moderation(play_id=f"m{number}", **fields) for number in range(5000))
    assert baseline > 1000
    assert count_erasure_instructions() < baseline + 5000
