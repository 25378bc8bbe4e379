from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.utils import timezone

from players.addresses import get_client_address
from players.keys import revoke_keys
from players.models import ApiKey
from rankings.auth import keys
from rankings.web.api import base
from tests.players import create_scoped_key


def test_lists_omit_what_a_caller_cannot_access(api):
    board, other = api.create_board(), api.create_board()
    api.create_season(board, "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z")
    restricted_key = create_scoped_key("admin", other)
    assert [serialized["slug"] for serialized in api("GET", "/boards", key=restricted_key).json["boards"]] == [
        other.slug
    ]
    assert (
        api("GET", "/boards", key=None).json["boards"]
        == api("GET", "/seasons", key=restricted_key).json["seasons"]
        == []
    )


def test_each_scope_includes_the_lower_scopes(api):
    board = api.create_board(public=True)
    board.record_play("a", 1)
    requests = [
        lambda key: board("GET", "/entries", key=key),
        lambda key: board("GET", "/entries", key=key, include="metadata"),
        lambda key: board("GET", "/plays", key=key),
        lambda key: board.send_play("a", 1, key=key),
        lambda key: api("PATCH", "/players/a", {"name": "Ana"}, key=key),
        lambda key: board("PATCH", "", {"name": "x"}, key=key),
        lambda key: api("PATCH", "/players/a", {"hidden": False}, key=key),
    ]
    keys = [
        None,
        create_scoped_key("read"),
        create_scoped_key("write", board),
        create_scoped_key("admin", board),
        create_scoped_key("admin"),
    ]
    assert [sum(request(key).status < 300 for request in requests) for key in keys] == [1, 3, 5, 6, 7]
    assert board("GET", "/entries", key=None).headers["Access-Control-Allow-Origin"] == "*"
    board("GET", "/entries", key="wrong").expect_status(401)


def test_a_key_whose_board_is_deleted_can_access_nothing(api):
    board = api.create_board()
    key = create_scoped_key("admin", board)
    board("DELETE").expect_status(204)
    api.create_board(slug=board.slug)("GET", "/entries", key=key).expect_status(403)


def test_expired_keys_revoked_keys_and_private_boards_return_401(api, clock, monkeypatch):
    monkeypatch.setattr(keys, "CACHE_SECONDS", 0)
    monkeypatch.setattr(base, "PUBLIC_SECONDS", 60)
    board = api.create_board(public=True)
    expiring, revoked = (
        create_scoped_key("read", expires_at=timezone.now() + timedelta(hours=1)),
        create_scoped_key("write"),
    )
    assert [board("GET", "/entries", key=key).status for key in (expiring, revoked, None)] == [200] * 3
    clock.set_time("01-09T13:01")
    revoke_keys(ApiKey.objects.filter(scope="write"))
    board("PATCH", "", {"public": False}).expect_status(200)
    assert [board("GET", "/entries", key=key).status for key in (expiring, revoked, None)] == [401] * 3
    assert revoked not in repr(list(ApiKey.objects.values()))


def test_rate_limits_ignore_an_untrusted_forwarded_address(api, settings):
    settings.KEYLESS_READS_PER_MINUTE = 3
    board, limited = api.create_board(public=True), create_scoped_key("read", rate_limit=2)
    replies = [board("GET", "/entries", key=None, headers={"X-Forwarded-For": f"198.51.100.{n}"}) for n in range(4)]
    assert [reply.status for reply in replies] == [200, 200, 200, 429]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
    assert [board("GET", "/entries", key=key).status for key in [limited] * 3 + [api.key]] == [200, 200, 429, 200]


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("198.51.100.7", "192.0.2.1", "198.51.100.7"),
        ("127.0.0.1", "192.0.2.1, 198.51.100.7, 127.0.0.2", "198.51.100.7"),
        ("::ffff:127.0.0.1", "2001:db8::1:2", "2001:db8::"),
        ("127.0.0.1", "junk", "127.0.0.1"),
    ],
)
def test_only_trusted_proxies_set_the_client_address(settings, peer, forwarded, client):
    settings.TRUSTED_PROXIES = [ip_network("127.0.0.0/8")]
    assert get_client_address({"REMOTE_ADDR": peer, "HTTP_X_FORWARDED_FOR": forwarded}) == client
