import sqlite3
from contextlib import closing

import psycopg
import pytest
from django.db import connection

from leaderboard_site import health
from tests.faults.outages import disable_snapshots, exhaust_memory, make_replica
from tests.servers import wait_until

HEALTHY = {"sql": True, "redis": True}


@pytest.fixture
def readiness(client, transactional_db, monkeypatch):
    monkeypatch.setattr(health, "CACHE_SECONDS", 0)

    def get_readiness():
        reply = client.get("/readyz")
        assert reply.status_code == (200 if reply.json() == HEALTHY else 503)
        return reply.json()

    assert get_readiness() == HEALTHY
    yield get_readiness
    wait_until(lambda: get_readiness() == HEALTHY)


def test_probes_need_neither_an_allowed_host_nor_https(client, transactional_db, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/healthz", headers={"Host": "node-7"}).status_code == 200
    assert client.get("/readyz", headers={"Host": "node-7"}).json() == HEALTHY
    assert client.get("/admin/login/", headers={"Host": "node-7"}).status_code == 400


@pytest.mark.parametrize("outage", [exhaust_memory, make_replica, disable_snapshots])
def test_a_redis_that_rejects_writes_is_not_ready(readiness, redis_server, outage):
    with outage(redis_server):
        assert readiness() == {"sql": True, "redis": False}


@pytest.mark.slow
@pytest.mark.usefixtures("sqlite_only")
def test_a_locked_sqlite_is_not_ready(readiness):
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as session:
        session.execute("BEGIN IMMEDIATE")
        assert readiness() == {"sql": False, "redis": True}


@pytest.mark.slow
def test_a_paused_postgres_is_not_ready(postgres_server, readiness):
    postgres_server.pause()
    try:
        assert readiness() == {"sql": False, "redis": True}
    finally:
        postgres_server.resume()


def test_a_read_only_postgres_is_not_ready(postgres_server, readiness):
    database = connection.settings_dict["NAME"]
    with psycopg.connect(postgres_server.get_url(), autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
        try:
            assert readiness() == {"sql": False, "redis": True}
        finally:
            admin.execute(f"ALTER DATABASE {database} RESET ALL")
