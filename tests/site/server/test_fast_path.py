"""What the fast path answers, batches, and passes to Django. test_wsgi_parity.py compares their responses."""

import json

from rest_framework.permissions import IsAdminUser

from rankings.engine.redis.health import list_redis_clients
from rankings.features.leaderboards.api.reads import EntriesView
from tests.site.server.conftest import request_fast_path


def test_a_request_that_needs_sql_falls_back_to_django(api, run_requests, monkeypatch):
    board = api.create_board()
    board.record_play("ana", 1)
    entries = f"/boards/{board.slug}/entries"
    assert run_requests(request_fast_path("GET", entries, key=api.key))[0].status == 200
    deferred_requests = [
        request_fast_path("GET", entries, key="unknown"),
        request_fast_path("GET", entries, key=None),
        request_fast_path("GET", entries, key=api.key, include="metadata"),
        request_fast_path("GET", entries, key=api.key, period="2020-W01"),
        request_fast_path("GET", "/boards/unknown/entries", key=api.key),
        request_fast_path("GET", f"/boards/{board.slug}/periods", key=api.key),
    ]
    assert run_requests(*deferred_requests) == [None] * 6
    monkeypatch.setattr(EntriesView, "permission_classes", [IsAdminUser])
    assert run_requests(request_fast_path("GET", entries, key=api.key)) == [None]
    api("GET", entries).expect_status(403)


def test_concurrent_reads_share_one_script_call_and_get_their_own_replies(api, run_requests):
    def count_script_calls():
        return sum(c.info("commandstats").get("cmdstat_evalsha", {}).get("calls", 0) for c in list_redis_clients())

    board = api.create_board()
    board.record_plays((f"p{n}", -n) for n in range(50))
    board.get_entry("p0")
    before = count_script_calls()
    replies = run_requests(
        *(request_fast_path("GET", f"/boards/{board.slug}/players/p{n}", key=api.key) for n in range(50))
    )
    assert [json.loads(reply.encode_body())["entry"]["rank"] for reply in replies] == list(range(1, 51))
    assert count_script_calls() == before + 1

    for client in list_redis_clients():
        client.script_flush()
    replies = run_requests(
        *(request_fast_path("GET", f"/boards/{board.slug}/players/p{n}", key=api.key) for n in range(3))
    )
    assert [json.loads(reply.encode_body())["entry"]["rank"] for reply in replies] == [1, 2, 3]


def test_rate_limit_counts_a_fallback_once_and_a_304_never(served_api):
    board, client_headers = served_api.create_board(public=True), {"X-Forwarded-For": "203.0.113.9"}
    board.record_play("ana", 1)
    conditional_headers = client_headers | {"If-None-Match": board("GET", "/entries").headers["ETag"]}
    page = f"/boards/{board.slug}/?live=en"
    page_headers = client_headers | {"If-None-Match": served_api.client.get(page).headers["ETag"]}
    for _ in range(70):
        board("GET", "/entries", key=None, headers=conditional_headers).expect_status(304)
        assert served_api.client.get(page, headers=page_headers).status_code in (200, 304)
    sql_replies = [board("GET", "/entries", key=None, headers=client_headers, period="2020-W01") for _ in range(61)]
    # Each process renders the page once, and again if the minute changes, which uses up to 4 of the 60 requests.
    assert all(reply.status == 200 for reply in sql_replies[:56])
    assert "Retry-After" in sql_replies[-1].expect_status(429).headers["Access-Control-Expose-Headers"]
    spoofed_headers = client_headers | {"X_Forwarded_For": "203.0.113.10"}
    board("GET", "/entries", key=None, headers=spoofed_headers).expect_status(429)


def test_only_an_unexpected_exception_is_logged(api, run_requests, monkeypatch, caplog):
    board = api.create_board()
    path = f"/boards/{board.slug}/entries"
    assert run_requests(request_fast_path("GET", path, key="bz_needs_a_database_lookup")) == [None]
    assert not caplog.records
    board.get("/entries")
    monkeypatch.setattr(EntriesView, "run_operation", lambda *_: 1 / 0)
    assert run_requests(request_fast_path("GET", path, key=api.key)) == [None]
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]
