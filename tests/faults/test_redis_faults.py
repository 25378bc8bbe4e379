"""Under every Redis fault, plays are stored and no ranking is wrong or partial."""

import pytest

from rankings import tasks
from rankings.engine.redis.journal import get_position
from rankings.models import JournalEntry
from tests.faults.outages import disable_snapshots, exhaust_memory, make_replica, pause_server, stop_server
from tests.faults.scenario import PLAYED_AT

pytestmark = pytest.mark.usefixtures("sqlite_only")


@pytest.mark.parametrize("outage", [stop_server, pause_server, exhaust_memory, make_replica, disable_snapshots])
def test_reads_and_writes_continue_during_an_outage(scenario, api, redis_server, outage):
    board_to_delete = api.create_board()
    board_to_delete.record_play("ana", 1)
    scenario.expire_checks_and_leases()
    with outage(redis_server):
        for receipt in scenario.record_play("p1", 500):
            assert receipt["pending"] and {result["rank"] for result in receipt["results"]} == {None}
        scenario.record_round()
        scenario.assert_boards_correct()

        api("PATCH", "/players/p2", {"hidden": True}).expect_status(200)
        api("DELETE", "/players/p3").expect_status(204)
        del scenario.scores["p2"], scenario.scores["p3"], scenario.merged_scores["p2"], scenario.merged_scores["p3"]
        board_to_delete("DELETE").expect_status(204)
        new_board = api.create_board(public=True)
        new_board.record_play("ana", 7)
        new_board("PATCH", body={"order": "low"}).expect_status(200)
        assert new_board("GET", "/entries", key=None).expect_status(200).json["total"] == 1
        tasks.tick.apply()
        scenario.assert_consistent()
    scenario.run_jobs_and_verify()
    assert new_board.list_rows() == [(1, "ana", 7)]


def test_rankings_reload_after_a_flush(scenario):
    scenario.redis.flushall()
    scenario.assert_consistent()
    scenario.redis.flushall()
    scenario.record_play("p1", 500)  # must not create a ranking with only this entry
    scenario.assert_consistent()
    scenario.run_jobs_and_verify()


def test_scripts_reload_after_script_flush(scenario):
    scenario.redis.script_flush()
    assert [receipt["results"][0]["rank"] for receipt in scenario.record_play("p1", 500)] == [1, 1, 1]
    scenario.redis.script_flush()
    scenario.run_jobs_and_verify()


@pytest.mark.parametrize("next_operation", ["read", "write"])
def test_rankings_are_correct_after_any_one_key_is_deleted(scenario, work, next_operation):
    def list_board_keys():
        return sorted(scenario.redis.keys("banzuke:{*"))

    kinds = {key.split(b":")[2] for key in list_board_keys()}
    assert kinds == {b"head", b"marker", b"order", b"entrants", b"values", b"tail"}
    for index in range(len(list_board_keys())):
        assert scenario.redis.unlink(list_board_keys()[index])
        if next_operation == "write":
            scenario.record_play(min(scenario.scores, key=scenario.scores.get), 1)
        scenario.assert_consistent()
        if "compute_merge" in work():
            scenario.merged_scores = scenario.scores.copy()


@pytest.mark.parametrize("next_operation", ["read", "write", "tick"])
@pytest.mark.parametrize("journal", ["kept", "pruned"])
def test_redis_catches_up_after_restoring_an_old_snapshot(scenario, api, work, redis_server, next_operation, journal):
    scenario.redis.save()
    scenario.record_round()
    latest = [get_position(board.snapshot.uid) for board in scenario.boards]
    if journal == "pruned":
        JournalEntry.objects.all().delete()
    redis_server.kill()
    redis_server.start()
    (redis_server.directory / "dump.rdb").unlink()
    assert get_position(scenario.plain.snapshot.uid).number < latest[0].number

    if next_operation == "write":
        scenario.record_play("p1", 500)
    else:
        scenario.expire_checks_and_leases()
    if next_operation == "tick":
        for _ in range(2):  # The first message is lost on the broken connection.
            work()
            scenario.expire_checks_and_leases()
        assert [get_position(board.snapshot.uid) for board in scenario.boards] == latest
    scenario.assert_consistent()


def test_a_retry_applies_a_pending_play_to_redis(scenario, redis_server):
    play = {"id": "missed", "player": "p1", "score": 500, "played_at": PLAYED_AT}
    with exhaust_memory(redis_server):
        assert scenario.dense("POST", "/plays", play).expect_status(201).json["pending"]
    receipt = scenario.dense("POST", "/plays", play).expect_status(200).json
    assert receipt["duplicate"] and receipt["results"][0]["rank"] == 1
    assert scenario.dense.list_rows()[0] == (1, "p1", scenario.scores["p1"] + 500)
