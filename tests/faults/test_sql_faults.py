"""The database is unavailable, its disk is full, or it is restored from a backup."""

import resource
from contextlib import contextmanager

import pytest
from django.db import connection, transaction

from tests.faults.scenario import PLAYED_AT, compute_ranks, index_by_player


def test_writes_return_503_until_postgres_restarts(postgres_server, scenario, api, work):
    postgres_server.stop()
    try:
        for reply in (scenario.plain.send_play("p1", 5), api("PATCH", "/players/p1", {"hidden": True})):
            assert reply.expect_status(503).json["code"] == "storage_unavailable" and reply.headers["Retry-After"]
        work()
        scenario.expire_checks_and_leases()
        scenario.plain("GET", "/entries").expect_status(503)  # Redis cannot be checked against SQL.
    finally:
        postgres_server.start()
    scenario.record_play("p1", 500)
    scenario.run_jobs_and_verify()


@contextmanager
def restore_sql_on_exit():
    """Reverts the block's changes to SQL, but not those to Redis or to this process's caches."""
    tables = connection.introspection.django_table_names(only_existing=True)
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"CREATE TABLE saved_{table} AS SELECT * FROM {table}")
    yield
    with transaction.atomic(), connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"DELETE FROM {table}")
            cursor.execute(f"INSERT INTO {table} SELECT * FROM saved_{table}")
            cursor.execute(f"DROP TABLE saved_{table}")


@pytest.mark.parametrize("writes_since", [0, 1, 2, 3], ids=["read", "behind", "level", "ahead"])
def test_redis_reloads_after_sql_is_restored(scenario, api, writes_since):
    backup_scores = scenario.scores.copy()
    with restore_sql_on_exit():
        scenario.record_play("p1", 500)
        scenario.record_play("latecomer", 900)
        api.create_board(slug="late").record_play("ana", 1)
        scenario.run_jobs_and_verify()
    scenario.scores, scenario.merged_scores = backup_scores, backup_scores.copy()

    # These writes reuse journal numbers for different changes.
    for _ in range(writes_since):
        scenario.record_play("p2", 1)
    if not writes_since:
        scenario.expire_checks_and_leases()
    scenario.assert_consistent()
    scenario.run_jobs_and_verify()
    api("GET", "/boards/late/entries").expect_status(404)
    assert api.create_board(slug="late").list_rows() == []


@pytest.mark.usefixtures("sqlite_only")
def test_a_full_disk_rejects_writes_atomically_and_reads_continue(scenario):
    board, scores = scenario.dense, scenario.scores.copy()
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        statuses = []
        for number in range(15):
            plays = [{"id": f"{number}{p}", "player": p, "score": 1, "played_at": PLAYED_AT} for p in ("p1", "p2")]
            statuses.append(board("POST", "/plays", plays).status)
        assert set(statuses) == {200, 503}
        board.send_play("p1", 1).expect_status(503)
        scores.update(p1=statuses.count(200), p2=statuses.count(200))
        scenario.expire_checks_and_leases()
        assert index_by_player(board.list_rows()) == compute_ranks(scores, dense=True)
        scenario.redis.flushall()
        assert index_by_player(board.list_rows()) == compute_ranks(scores, dense=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert board("POST", "/plays", plays).expect_status(200).json == {"accepted": 2, "duplicates": 0}
    scores.update(p1=1, p2=1)
    assert index_by_player(board.list_rows()) == compute_ranks(scores, dense=True)
