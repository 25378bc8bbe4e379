"""Sends SIGKILL before each Redis command and each commit in turn, until the action completes."""

import itertools
import multiprocessing
import os
import signal

import pytest
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from redis.connection import AbstractConnection

from rankings.engine import verify
from rankings.engine.redis import maintenance
from rankings.jobs.schedule import JOBS
from rankings.models import Merge
from tests.faults.scenario import PLAYED_AT, compute_ranks, index_by_player

# The forked child uses no lock that another thread can hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")


def run_until_killed(kill_step, action):
    steps = itertools.count()

    def wrap_with_kill(method):
        def call_or_kill(*arguments, **options):
            if next(steps) == kill_step:
                os.kill(os.getpid(), signal.SIGKILL)
            return method(*arguments, **options)

        return call_or_kill

    AbstractConnection.send_packed_command = wrap_with_kill(AbstractConnection.send_packed_command)
    BaseDatabaseWrapper.commit = wrap_with_kill(BaseDatabaseWrapper.commit)
    action()


def iter_kills(scenario, action):
    """Yields after each kill."""
    for kill_step in itertools.count():
        connections.close_all()
        child = multiprocessing.get_context("fork").Process(target=run_until_killed, args=(kill_step, action))
        child.start()
        child.join()
        if child.exitcode == 0:
            assert kill_step > 3
            return
        assert child.exitcode == -signal.SIGKILL
        assert [key for key in scenario.redis.keys("*staged*") if scenario.redis.ttl(key) == -1] == []
        yield


def test_killed_write_is_stored_entirely_or_not_at_all(scenario):
    board, before = scenario.dense, scenario.scores.copy()
    plays = [{"id": player, "player": player, "score": 7, "played_at": PLAYED_AT} for player in before]
    plays += [{"id": f"new{n}", "player": f"new{n}", "score": 7, "played_at": PLAYED_AT} for n in range(100)]
    after = before.copy()
    after.update({play["player"]: 7 for play in plays})
    for _ in iter_kills(scenario, lambda: board("POST", "/plays", plays).expect_status(200)):
        scenario.expire_checks_and_leases()
        assert index_by_player(board.list_rows()) in (
            compute_ranks(before, dense=True),
            compute_ranks(after, dense=True),
        )
    assert index_by_player(board.list_rows()) == compute_ranks(after, dense=True)


@pytest.mark.usefixtures("sqlite_only")
@pytest.mark.parametrize("kind", ["dense", "trimmed"])
def test_killed_load_serves_no_partial_ranking(scenario, monkeypatch, kind):
    monkeypatch.setattr("rankings.engine.read.sources.INLINE_LOAD_LIMIT", 0)
    board = getattr(scenario, kind).snapshot
    maintenance.drop_rankings(board.uid, [board.list_rankings_at(0)[0].name])
    scenario.assert_boards_correct()  # enqueues the load
    for _ in iter_kills(scenario, lambda: JOBS["load_rankings"].run(board.id)):
        scenario.assert_boards_correct()
    scenario.run_jobs_and_verify()


@pytest.mark.usefixtures("sqlite_only")
def test_killed_merge_serves_the_old_or_the_new_result(scenario):
    scenario.record_round()
    scenario.plain("POST", "/merges/double/refresh").expect_status(202)
    for _ in iter_kills(scenario, lambda: JOBS["compute_merge"].run(Merge.objects.get().pk)):
        assert scenario.is_merge_of(scenario.merged_scores) or scenario.is_merge_of(scenario.scores)
    assert scenario.is_merge_of(scenario.scores)


@pytest.mark.usefixtures("sqlite_only")
def test_killed_trim_keeps_ranks_correct(scenario, monkeypatch):
    monkeypatch.setattr(maintenance, "TRIM_BATCH_SIZE", 5)
    scenario.record_round([f"new{number}" for number in range(100)])
    board = scenario.trimmed.snapshot
    [order_key] = scenario.redis.keys(f"*{board.uid}*:order:*")
    sizes = set()
    for _ in iter_kills(scenario, lambda: JOBS["trim_board"].run(board.id)):
        sizes.add(scenario.redis.zcard(order_key))
        scenario.assert_boards_correct()
    assert len(sizes) > 2 and scenario.redis.zcard(order_key) == 110
    assert list(verify.find_differences(board)) == []


def test_killed_rebuild_resumes_and_counts_concurrent_plays(scenario, monkeypatch):
    monkeypatch.setattr("rankings.engine.write.rebuild.INLINE_REBUILD_LIMIT", 0)
    monkeypatch.setattr("rankings.engine.write.batch_sizing.BatchSizer.get_batch_size", lambda *_: 20)
    board, scores = scenario.dense, scenario.scores
    board("PATCH", body={"order": "low"}).expect_status(200)

    def assert_low_order():
        values = sorted(set(scores.values()))
        assert index_by_player(board.list_rows()) == {
            p: (values.index(score) + 1, score) for p, score in scores.items()
        }

    for _ in iter_kills(scenario, lambda: JOBS["refold_board"].run(board.snapshot.id)):
        board.record_play("p1", 1)
        scores["p1"] += 1
        if not board.get("/entries").get("refolding"):
            assert_low_order()
    assert_low_order()
    assert list(verify.find_differences(board.snapshot)) == []
