import pytest
from django.db import connection

from rankings.engine.sync import job_queue
from tests.admin_client import NEW_PLAYER
from tests.fixtures import reset_process_state


def test_the_home_page_shows_activity(manager, api):
    assert "no boards yet" in manager.read_page("")
    api.create_board(name="Arena").record_plays([("ana", 1), ("bo", 2)])
    assert "Arena 2 just now" in manager.read_page("")


def test_it_distinguishes_a_stopped_beat_from_a_stopped_worker(manager, work):
    assert "Beat Down" in manager.read_page("")
    job_queue.enqueue_job("sweep_old_rows")
    assert "Worker Down 1 job waiting" in manager.read_page("")
    work()
    home = manager.read_page("")
    assert all(f"{part} Well" in home for part in ("SQL", "Redis", "Worker", "Beat"))


def test_it_reports_an_unsafe_redis_setting(manager, redis_server):
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    try:
        assert "maxmemory-policy noeviction" in manager.read_page("")
    finally:
        redis_server.client.config_set("maxmemory-policy", "noeviction")


def test_the_admin_works_while_redis_is_down(manager, api, redis_server):
    board = api.create_board()
    enter = f"rankings/board/{board.snapshot.id}/enter/"
    redis_server.stop()
    try:
        assert "Redis Down" in manager.read_page("")
        assert "1 ana 5" in manager.run_action(enter, NEW_PLAYER, player="ana", score=5)
    finally:
        redis_server.start()
        reset_process_state()


@pytest.mark.usefixtures("postgres_server")
def test_it_reports_an_unsafe_postgres_setting(manager):
    with connection.cursor() as cursor:
        cursor.execute("SET synchronous_commit = off")
        try:
            assert "synchronous_commit = on" in manager.read_page("")
        finally:
            cursor.execute("RESET synchronous_commit")
