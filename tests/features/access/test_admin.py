import re

from django.contrib.admin.models import LogEntry

from players.models import ApiKey
from rankings.auth import keys
from rankings.models import ViewToken


def test_a_key_is_displayed_once_enforces_its_limits_and_can_be_revoked(manager, api, monkeypatch):
    monkeypatch.setattr(keys, "CACHE_SECONDS", 0)
    allowed_board, other_board = api.create_board(), api.create_board()
    values = {"name": "Game", "scope": "write", "boards": allowed_board.snapshot.id, "rate_limit": 500}
    assert (
        "passed" in manager.get_form_errors("players/apikey/add/", values, expires_at="2001-01-01T00:00")["expires_at"]
    )
    result = manager.submit_form("players/apikey/add/", values, expires_at="2999-01-01T00:00")
    assert "no-store" in result["Cache-Control"]
    secret = re.search(r'"copyable">(bz_[\w-]+)', result.text)[1]
    allowed_board.send_play("ana", 1, key=secret).expect_status(201)
    other_board.send_play("ana", 1, key=secret).expect_status(403)
    path = f"players/apikey/{ApiKey.objects.get(name='Game').pk}"
    details = manager.read_page(f"{path}/change/")
    assert re.search(r"Rate limit: Requests a minute[^:]* 500 ", details) and "2999-01-01 00:00 UTC" in details
    assert secret not in details + manager.read_page("players/apikey/") + str(list(LogEntry.objects.values()))
    assert "Revoked" in manager.run_action(f"{path}/revoke/")
    allowed_board.send_play("ana", 1, key=secret).expect_status(401)


def test_a_view_token_is_shown_once_as_a_link_and_is_revoked(manager, api):
    board = api.create_board()
    result = manager.run_action(f"rankings/viewtoken/add/?board={board.slug}", name="Lobby")
    secret = re.search(rf"http://localhost/boards/{board.slug}/\?view=([\w-]+)", result)[1]
    assert keys.is_valid_view_token(secret, board.snapshot.id)
    path = f"rankings/viewtoken/{ViewToken.objects.get().pk}"
    assert secret not in manager.read_page(f"{path}/change/")
    manager.run_action(f"{path}/revoke/")
    assert not keys.is_valid_view_token(secret, board.snapshot.id)
