"""A stalled lock, client or database does not block unrelated requests, and every wait has a timeout."""

import asyncio
import contextlib
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from leaderboard_site.server import requests, threads
from players.keys import hash_secret
from players.models import ApiKey
from rankings.auth import keys
from rankings.engine.redis import revocations
from rankings.rules.problems import Busy
from tests.fixtures import Api
from tests.servers import PostgresServer, RedisServer, Stack, wait_until


@contextlib.contextmanager
def lock_boards(stack):
    if url := stack.environment.get("DATABASE_URL"):
        with psycopg.connect(url) as session:
            session.execute("SELECT FROM rankings_head FOR UPDATE")
            yield
    else:
        with contextlib.closing(sqlite3.connect(stack.home / "banzuke.sqlite3", isolation_level=None)) as session:
            session.execute("BEGIN IMMEDIATE")
            yield


def test_writes_are_not_stored_after_a_lock_timeout_and_reads_continue(shared_stack, served_api):
    board = served_api.create_board(public=True)
    board.record_play("ana", 1)
    with ThreadPoolExecutor(70) as pool, lock_boards(shared_stack):
        futures = [pool.submit(board.send_play, f"p{n}", 1) for n in range(40)]
        futures += [pool.submit(board, "POST", "/plays", [{"id": n, "player": "x", "score": 1}]) for n in range(10)]
        futures += [pool.submit(board, "PATCH", "", {"name": "Other"}) for _ in range(2)]
        for _ in range(5):
            assert board.list_rows() == [(1, "ana", 1)] and board.get("/periods")["total"] == 2
            assert shared_stack.http.get(f"/boards/{board.slug}/").status_code == 200
        assert not any(reply.done() for reply in futures)
        assert {reply.result().expect_status(503).json["code"] for reply in futures} == {"busy"}
    board.record_play("ben", 2)
    assert (board.list_rows(), board.get("")["name"]) == ([(1, "ben", 2), (2, "ana", 1)], board.slug)


def test_incomplete_bodies_occupy_no_thread_and_a_chunked_body_is_read(shared_stack, served_api):
    board = served_api.create_board()
    with contextlib.ExitStack() as sockets:
        for path in ["/api/v1/boards", "/admin/login/"] * 50:
            partial_request = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{{"
            sockets.enter_context(socket.create_connection(("127.0.0.1", shared_stack.port))).sendall(
                partial_request.encode()
            )
        chunks = iter([b'{"name":', b" " * 300_000, b'"Chunked"}'])
        headers = {"Authorization": f"Bearer {served_api.key}"}
        response = shared_stack.http.patch(f"/api/v1/boards/{board.slug}", content=chunks, headers=headers)
        assert response.json()["name"] == "Chunked"


def test_a_body_over_the_limit_is_rejected_before_it_is_read(shared_stack):
    with socket.create_connection(("127.0.0.1", shared_stack.port), timeout=20) as connection:
        connection.sendall(b"POST /api/v1/boards HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("length", [99, 99_999])
def test_a_stalled_body_times_out(monkeypatch, length):
    class StalledProtocol:
        async def read(self):
            await asyncio.Event().wait()

        async def reader(self):
            yield b"{"
            await self.read()

    monkeypatch.setattr(requests, "STALL_SECONDS", 0.01)
    with pytest.raises(requests.BodyStalled):
        asyncio.run(requests.read_body(StalledProtocol(), {"CONTENT_LENGTH": str(length)}, authorize_upload=None))


def test_requests_over_the_queue_limit_are_rejected(monkeypatch):
    monkeypatch.setattr(threads, "MAX_QUEUED_REQUESTS", 2)
    pool, may_finish = threads._RequestPool("test", max_concurrency=1, timeout_seconds=60), threading.Event()

    async def submit_requests():
        tasks = [asyncio.create_task(pool.run(lambda _: may_finish.wait())) for _ in range(5)]
        await asyncio.wait(tasks[3:])
        may_finish.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert [type(outcome) for outcome in asyncio.run(submit_requests())] == [bool, bool, bool, Busy, Busy]


@pytest.mark.parametrize("outage", ["pause", "kill"])
def test_rankings_are_served_unchecked_while_the_database_is_unavailable(postgres_server, outage):
    with (
        PostgresServer(fsync="off") as postgres,
        RedisServer() as redis,
        Stack("--role=web", REDIS_URL=redis.url, DATABASE_URL=postgres.create_database()) as stack,
    ):
        api, reader = Api(stack.http, stack.create_key()), stack.create_key("read")
        public, private = api.create_board(public=True), api.create_board()
        for board in (public, private):
            board.record_play("ana", 1)
        assert "unchecked" not in private.get("/entries", key=reader)
        getattr(postgres, outage)()
        with ThreadPoolExecutor(30) as pool:
            play = pool.submit(public.send_play, "ben", 2)
            blocked_reads = [pool.submit(public, "GET", "/periods") for _ in range(20)]
            # When these have timed out, every cached key, board and check has expired.
            assert {reply.result().expect_status(503).json["code"] for reply in [play, *blocked_reads]} == {
                "storage_unavailable"
            }
        for board, key in ((public, None), (private, reader)):
            rank_reply = board.get("/players/ana", key=key)
            assert (rank_reply["entry"]["rank"], rank_reply["unchecked"]) == (1, True)
        if outage == "kill":  # A paused database blocks every thread, and a page needs one.
            page = stack.http.get(f"/boards/{public.slug}/").text
            assert 'data-entrant="ana"' in page and "last known ranking" in page
        assert [stack.http.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 503]

        # What `revoke_keys` does on a node that still reaches the database.
        redis.client.set(f"banzuke:revoked:{hash_secret(reader)}", 1)
        private("GET", "/entries", key=reader).expect_status(401)

        postgres.resume() if outage == "pause" else postgres.start()
        wait_until(lambda: "unchecked" not in public.get("/entries"))
        wait_until(lambda: public.send_play("cy", 9).status == 201)


def test_key_revocation_is_published_in_redis(engine):
    key, secret = keys.create_key("leaked", "read")
    assert not revocations.is_revoked(hash_secret(secret))
    keys.revoke_keys(ApiKey.objects.filter(pk=key.pk))
    assert revocations.is_revoked(hash_secret(secret))


def test_a_prepare_threshold_in_the_database_url_breaks_no_commit(postgres_server):
    url = f"{postgres_server.create_database()}?prepare_threshold=0"
    with RedisServer() as redis, Stack("--role=web", REDIS_URL=redis.url, DATABASE_URL=url) as stack:
        board = Api(stack.http, stack.create_key()).create_board()
        for _ in range(10):
            board.record_play("ana", 1)
            board("PATCH", "", {"slug": "rolled-back"}).expect_status(400)
        assert board.list_rows() == [(1, "ana", 10)]
