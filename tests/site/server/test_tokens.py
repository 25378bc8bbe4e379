"""Tokens on the event loop, and across processes."""

import time

import pytest

from rankings.auth import keys, token_cache
from rankings.engine.redis import revocations
from rankings.engine.sql import outages
from rankings.features.tokens import rejections
from rankings.models import PlayerToken, TokenChange
from rankings.rules import clock
from tests.players import create_guest, create_player_token
from tests.servers import wait_until
from tests.site.server.conftest import request_fast_path


@pytest.fixture
def get_statuses(run_requests):
    """Returns each request's status, or None for one that the fast path passes to Django."""
    token_cache.refresh_tokens()
    return lambda *requests: [reply and reply.status for reply in run_requests(*requests)]


@pytest.fixture
def read_rank(api, get_statuses):
    board = api.create_board(public=True, client_plays={"per_minute": 1})
    board.record_play("ana", 1)
    board.get_entry("ana")

    def send_reads(*players):
        return get_statuses(
            *[
                request_fast_path("GET", f"/boards/{board.slug}/players/ana", key=token_player.token)
                for token_player in players
            ]
        )

    send_reads.board = board
    return send_reads


def test_uncached_tokens_read_and_play_on_the_fast_path(api, get_statuses, read_rank):
    players = [create_guest(api), create_player_token(api, "ben"), create_player_token(api, "cy")]
    assert read_rank(*players, players[0], players[0]._replace(token="bzt_wrong")) == [200, 200, 200, 200, 401]
    path = f"/boards/{read_rank.board.slug}/plays"
    for play_id, status in (("1", 201), ("2", 429)):
        requests = [
            request_fast_path("POST", path, {"id": play_id, "score": 2}, token_player.token) for token_player in players
        ]
        assert get_statuses(*requests) == [status] * 3
    rejections.store_counts()
    assert rejections.get_rejection_counts(["ben"]) == {"ben": 1}


def test_the_fast_path_counts_tokens_against_their_address(api, read_rank, settings):
    ana = create_player_token(api, "ana")
    settings.KEYLESS_READS_PER_MINUTE = 3
    assert [read_rank(ana) for _ in range(5)] == [[200]] * 3 + [[429]] * 2


def test_a_cached_token_is_valid_until_a_token_change_invalidates_it(api, read_rank):
    ana, ben = create_player_token(api, "ana"), create_player_token(api, "ben")
    assert read_rank(ana, ben) == [200, 200]
    PlayerToken.objects.all().delete()
    TokenChange.objects.create(number=1, digests=token_cache.hash_token(ana.token).hex(), at=clock.get_time())
    token_cache.refresh_tokens()
    assert read_rank(ana, ben) == [401, 200]
    # After a gap in the change numbers, the process invalidates its whole cache.
    TokenChange.objects.update(number=5)
    token_cache.refresh_tokens()
    assert read_rank(ana, ben) == [401, 401]


def test_a_stale_token_cache_falls_back_to_django(api, read_rank, monkeypatch):
    guest = create_guest(api)
    assert read_rank(guest) == [200]
    monkeypatch.setattr(keys, "CACHE_SECONDS", 0)
    assert read_rank(guest) == [None]


def test_while_sql_is_unavailable_cached_tokens_read_unless_revoked_in_redis(api, read_rank, monkeypatch):
    cached, revoked, uncached = (create_player_token(api, player) for player in ("ana", "ben", "cy"))
    assert read_rank(cached, revoked) == [200, 200]
    monkeypatch.setattr(keys, "CACHE_SECONDS", 0)
    monkeypatch.setattr(outages, "_unavailable_since", time.monotonic() - 5)
    revocations.publish_revocation(token_cache.hash_token(revoked.token).hex())
    assert read_rank(cached, revoked, uncached) == [200, 401, 503]


def test_the_token_cache_is_bounded(api, read_rank, monkeypatch):
    monkeypatch.setattr(token_cache, "MAX_SHARD_SIZE", 1)
    players = [create_player_token(api, "ana") for _ in range(80)]
    assert read_rank(*players) == read_rank(*players) == [200] * 80
    assert max(map(len, token_cache._cache.shards)) == 1


@pytest.mark.slow
def test_revocation_applies_in_every_process_and_ends_only_that_players_streams(served_api, open_stream):
    board = served_api.create_board(client_plays={})
    ana, ben = create_player_token(served_api, "ana"), create_player_token(served_api, "ben")
    streams = {
        token_player: [open_stream(board, token_player.token, "203.0.113.77") for _ in range(6)]
        for token_player in (ana, ben)
    }
    assert [stream.read_event()["total"] for stream in streams[ana] + streams[ben]] == [0] * 12
    served_api("DELETE", "/tokens", player="ana").expect_status(204)
    assert [stream.read_event() for stream in streams[ana]] == [None] * 6
    assert open_stream(board, ana.token, "203.0.113.77").reply.status_code == 401

    ben.send_play(board, 1).expect_status(201)
    ben.send_play(board, -1).expect_status(403)
    assert [stream.read_event()["total"] for stream in streams[ben]] == [1] * 6
    wait_until(lambda: served_api("GET", "/player-data/ben").json["refused_plays"])
    board("PATCH", "", {"client_plays": None}).expect_status(200)
    assert [stream.read_event() for stream in streams[ben]] == [None] * 6
