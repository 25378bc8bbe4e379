import re
from ipaddress import ip_network

import psycopg
import pytest
from django.db import connection

from leaderboard_site.checks import check_database, check_proxies, check_redis
from tests.servers import PostgresServer, wait_until


@pytest.mark.parametrize(
    ("name", "dangerous", "safe"),
    [("maxmemory-policy", "allkeys-lru", "noeviction"), ("lazyfree-lazy-expire", "no", "yes")],
)
def test_a_dangerous_redis_setting_is_reported_with_its_fix(redis_server, name, dangerous, safe):
    assert check_redis() == []
    redis_server.client.config_set(name, dangerous)
    try:
        [warning] = check_redis()
    finally:
        redis_server.client.config_set(name, safe)
    assert f"{name} {safe}" in warning.hint


@pytest.mark.usefixtures("postgres_server", "db")
def test_a_dangerous_postgres_setting_is_reported_with_its_fix():
    before = check_database()
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL synchronous_commit = off")
    [warning] = [warning for warning in check_database() if warning not in before]
    assert "synchronous_commit = on" in warning.hint


def test_trusting_no_proxy_for_https_or_every_proxy_is_reported(settings):
    settings.SECURE_SSL_REDIRECT = True
    assert [warning.id for warning in check_proxies()] == ["banzuke.W020"]
    settings.TRUSTED_PROXIES = [ip_network("0.0.0.0/0")]
    assert [warning.id for warning in check_proxies()] == ["banzuke.W021"]


@pytest.mark.usefixtures("sqlite_only")
def test_the_documented_deployment_has_no_warnings(new_stack):
    stack = new_stack(BANZUKE_ALLOWED_HOSTS="ranks.example.com", BANZUKE_TRUSTED_PROXIES="127.0.0.1", BANZUKE_HTTPS="1")
    assert "no issues" in stack.run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_a_redis_user_without_info_is_no_outage(redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-info", "-config")
    try:
        assert check_redis() == []
    finally:
        redis_server.client.execute_command("ACL", "SETUSER", "default", "+@all")


def test_check_and_serve_report_the_postgres_warnings(postgres_server, new_stack):
    options = {"fsync": "off", "full_page_writes": "off", "synchronous_commit": "off"}
    with PostgresServer(**options, default_transaction_isolation="repeatable read") as postgres:
        with psycopg.connect(postgres.get_url(), autocommit=True) as admin_connection:
            admin_connection.execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
        stack = new_stack(DATABASE_URL=postgres.get_url("latin"))
        expected_ids = [f"banzuke.W0{number}" for number in range(11, 16)]
        assert sorted(re.findall(r"banzuke\.W\d+", stack.run("check").stderr)) == expected_ids
        stack.spawn_process()
        wait_until(lambda: "Ctrl-C" in stack.log or not stack.running)
        assert re.findall(r"banzuke\.W\d+", stack.log) == expected_ids
        stack.kill()
    assert "banzuke.W010" in stack.run("check").stderr
