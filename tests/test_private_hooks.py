"""One test for each private or unstable library interface in use, so that an upgrade that changes one fails here.

tests/site/test_worker.py covers the replacements of Celery's pool, consumer and scheduler.
"""

import fcntl
import inspect
import select
import socket
import sys
from contextlib import closing

import kombu
import pytest
import requests
from django.conf import settings
from django.db import connection
from django.db.utils import ConnectionHandler
from django.http import HttpResponse
from django.utils.log import log_response

from leaderboard_site import broker
from leaderboard_site.postgres.base import DatabaseWrapper as PostgresWrapper
from leaderboard_site.sqlite.base import DatabaseWrapper as SqliteWrapper
from rankings.features.webhooks.deadline import enforce_deadline
from rankings.web.api.replies import Reply, to_response
from tests.faults.outages import exhaust_memory
from tests.servers import Stack
from tests.site.peers import Receiver


@pytest.mark.parametrize(
    ("subclass", "method_name"),
    [
        (broker.Channel, "_put"),
        (broker.SentinelChannel, "_put"),
        (PostgresWrapper, "_configure_connection"),
        (SqliteWrapper, "_start_transaction_under_autocommit"),
        (SqliteWrapper, "_commit"),
        (SqliteWrapper, "_rollback"),
        (SqliteWrapper, "_close"),
    ],
)
def test_an_overridden_private_method_has_the_same_parameters_in_its_library(subclass, method_name):
    def list_parameter_names(owner):
        parameters = inspect.signature(getattr(owner, method_name)).parameters.values()
        return [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]

    assert list_parameter_names(subclass) == list_parameter_names(subclass.__bases__[-1])


def test_kombu_publishes_through_put_and_reads_what_it_stores(redis_server, monkeypatch):
    monkeypatch.setattr(broker, "MAX_QUEUED_MESSAGES", 2)
    with kombu.Connection(redis_server.url, transport_options=settings.CELERY_BROKER_TRANSPORT_OPTIONS) as client:
        channel = client.channel()
        with exhaust_memory(redis_server):
            for number in range(3):
                kombu.Producer(channel).publish(number, routing_key="test-queue")
        assert [channel.basic_get("test-queue", no_ack=True).payload for _ in range(2)] == [1, 2]


def test_urllib3_opens_its_sockets_through_new_conn():
    with Receiver() as receiver, requests.Session() as session:
        session.trust_env = False
        receiver.may_respond.clear()
        try:
            with pytest.raises(requests.Timeout) as raised, enforce_deadline(0.1, session):
                session.post(receiver.url, json={"type": "test"}, timeout=10)
        finally:
            receiver.may_respond.set()
    # Without the hook, `timeout` would raise the subclass ReadTimeout.
    assert raised.type is requests.Timeout


def test_redis_py_get_socket_returns_the_socket_that_receives_replies(redis_server):
    pool = redis_server.client.connection_pool
    redis_connection = pool.get_connection()
    try:
        descriptor = redis_connection._get_socket().fileno()
        redis_connection.send_command("PING")
        assert select.select([descriptor], [], [], 10)[0] == [descriptor]
        assert redis_connection.read_response() == b"PONG"
    finally:
        pool.release(redis_connection)


def test_django_does_not_log_a_response_with_has_been_logged(caplog):
    log_response("marked", response=to_response(Reply(None, 503)))
    log_response("unmarked", response=HttpResponse(status=503))
    assert caplog.messages == ["unmarked"]


@pytest.mark.parametrize("pool", [None, {"min_size": 1}], ids=["direct", "pooled"])
def test_django_calls_configure_connection_for_each_postgres_connection(postgres_server, db, pool):
    database = connection.settings_dict | {"CONN_MAX_AGE": 0, "SESSION_SETTINGS": {"lock_timeout": "7s"}}
    database["OPTIONS"] = database["OPTIONS"] | {"pool": pool}
    wrapper = ConnectionHandler({"default": {}, "other": database})["other"]
    try:
        with closing(wrapper), wrapper.cursor() as cursor:
            assert cursor.execute("SHOW lock_timeout").fetchone() == ("7s",)
    finally:
        wrapper.close_pool()


@pytest.mark.parametrize("method_name", ["commit", "rollback", "close"])
def test_django_calls_the_sqlite_hooks_at_both_ends_of_a_transaction(django_db_blocker, tmp_path, method_name):
    def is_writer_lock_held():
        with open(tmp_path / "database-turn", "ab") as lock_file:
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    database = {"ENGINE": "leaderboard_site.sqlite", "NAME": str(tmp_path / "database"), "OPTIONS": {"timeout": 1}}
    with django_db_blocker.unblock(), closing(ConnectionHandler({"default": database})["default"]) as wrapper:
        # `atomic` starts a transaction with this call.
        wrapper.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)
        assert is_writer_lock_held()
        getattr(wrapper, method_name)()
        assert not is_writer_lock_held()


class ShortKeepAliveServer(Stack):
    """The web process alone, with a keep-alive timeout of 1 s."""

    def spawn_process(self):
        script = (
            "from leaderboard_site.stack import granian_server; granian_server.KEEP_ALIVE_TIMEOUT_SECONDS = 1;"
            f"granian_server.run_server('127.0.0.1', {self.port}, 1, 1)"
        )
        environment = self.environment | {"DJANGO_SETTINGS_MODULE": "leaderboard_site.settings"}
        self._spawn(sys.executable, "-c", script, env=environment)

    def is_ready(self):
        return super().is_ready("/healthz")


@pytest.mark.slow
def test_granian_accepts_our_options_and_closes_idle_connections_after_header_read_timeout():
    # The socket's timeout is below granian's default of 30 s.
    with ShortKeepAliveServer() as server, socket.create_connection(("127.0.0.1", server.port), timeout=20) as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with client.makefile("rb") as reader:
            response = reader.read()
    assert response.startswith(b"HTTP/1.1 200") and b"connection: close" not in response.lower()
