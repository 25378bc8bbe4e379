import time

import psycopg
import pytest
from django.db import DatabaseError, OperationalError, connection

from rankings.engine.sql import outages
from rankings.engine.sql.database import Database
from rankings.engine.sql.pipeline import Statement
from rankings.models import Board
from tests.servers import wait_until


def test_only_a_statement_that_fails_or_is_overdue_makes_an_outage(engine, monkeypatch):
    monkeypatch.setattr(outages, "OVERDUE_SECONDS", 0.01)
    monkeypatch.setattr(outages, "_unavailable_since", None)

    def execute_when_overdue(execute, *statement):
        wait_until(outages.is_sql_unavailable)
        return execute(*statement)

    with outages.monitor_sql():
        Board.objects.count()
        overdue_at = time.monotonic() + 2 * outages.OVERDUE_SECONDS
        wait_until(lambda: time.monotonic() > overdue_at)
        assert not outages.is_sql_unavailable()
        with connection.execute_wrapper(execute_when_overdue):
            Board.objects.count()
    assert not outages.is_sql_unavailable()

    with pytest.raises(DatabaseError), outages.monitor_sql(), connection.cursor() as cursor:
        cursor.execute("SELECT * FROM no_such_table")
    assert outages.should_serve_unchecked()


@pytest.fixture
def other_session(postgres_server, transactional_db):
    with psycopg.connect(postgres_server.get_url(), autocommit=True) as session:
        yield session
    connection.close()


def test_a_connection_lost_before_a_statement_is_prepared_is_an_outage(other_session):
    database = Database()
    other_session.execute("SELECT pg_terminate_backend(%s, 5000)", [database.fetch_value("SELECT pg_backend_pid()")])
    with pytest.raises(OperationalError):
        database.run_pipeline([Statement("SELECT 'never prepared'")])


def test_a_transaction_ended_for_being_idle_is_an_outage(other_session):
    database = Database()
    pid = database.fetch_value("SELECT pg_backend_pid()")
    with pytest.raises(OperationalError), database.read_snapshot():
        database.fetch_rows("SET LOCAL idle_in_transaction_session_timeout = '1ms'")
        wait_until(lambda: not other_session.execute("SELECT FROM pg_stat_activity WHERE pid = %s", [pid]).rowcount)
        database.fetch_rows("SELECT 1")


def test_a_write_to_a_read_only_postgres_is_a_503(other_session, api):
    board = api.create_board()
    Database().fetch_rows("SET default_transaction_read_only = on")
    try:
        reply = api("PATCH", f"/boards/{board.slug}", {"name": "Other"})
    finally:
        connection.close()
    assert reply.expect_status(503).json["code"] == "storage_unavailable"
