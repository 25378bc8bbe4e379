import pytest
from django.apps import apps

from players.models import ApiKey, Player
from rankings.auth import keys
from rankings.features.tokens import rejections
from rankings.features.tokens import service as tokens_service
from rankings.models import Moderation, PlayerToken, TokenChange
from tests.fixtures import reset_process_state
from tests.players import create_guest, create_player_token, create_scoped_key

GAME_ORIGIN_HEADERS = {"Origin": "https://game.example"}


def get_me(api, client):
    return api("GET", "/me", key=client.token)


def dump_sql():
    return repr([list(model._base_manager.values()) for model in apps.get_models()])


def test_tokens_are_disabled_until_a_board_accepts_them(api):
    def get_statuses():
        return [api("POST", "/tokens", {}, key=None).status, api("POST", "/tokens", {"player": "ana"}).status]

    api.create_board(public=True)
    assert get_statuses() == [403, 403]
    board = api.create_board(client_plays={})
    assert get_statuses() == [403, 201]
    board("PATCH", "", {"public": True}).expect_status(200)
    assert get_statuses() == [201, 201]
    board("DELETE").expect_status(204)
    assert get_statuses() == [403, 403]


def test_a_guest_has_no_player_row_until_they_play(api, game, guest):
    api("PATCH", "/me", {"name": "Anna"}, key=guest.token).expect_status(200)
    assert get_me(api, guest).json == {"player": guest.player, "name": "Anna", "guest": True}
    guest.send_play(game, -1).expect_status(403)
    assert not Player.objects.exists()
    guest.send_play(game, 5).expect_status(201)
    assert game.get_entry(guest.player)["name"] == "Anna"
    assert guest.token not in dump_sql()


@pytest.mark.parametrize("name", ["Guest 1", ""])
def test_a_tokens_name_never_undoes_a_moderators(api, game, guest, name):
    guest.send_play(game, 5).expect_status(201)
    api("PATCH", f"/players/{guest.player}", {"name": name}).expect_status(200)
    guest.send_play(game, 5).expect_status(201)
    assert game.get_entry(guest.player)["name"] == get_me(api, guest).json["name"] == (name or guest.player)
    api("PATCH", f"/players/{guest.player}", {"name_locked": True}).expect_status(200)
    assert api("PATCH", "/me", {"name": "Ana"}, key=guest.token).expect_status(409).json["code"] == "name_locked"


def test_a_restricted_keys_token_cannot_read_or_set_the_name_of_another_games_player(api, game):
    api.create_board().record_play("ben", 1, name="Ben")
    client = create_player_token(api, "ben", create_scoped_key("write", game), name="Fool")
    assert get_me(api, client).json["name"] == "ben"
    api("PATCH", "/me", {"name": "Fool"}, key=client.token).expect_status(403)
    client.send_play(game, 1).expect_status(201)
    assert game.get_entry("ben")["name"] == "Ben"


def test_a_token_expires_and_is_revoked_with_its_key(api, game, clock, monkeypatch):
    monkeypatch.setattr(keys, "CACHE_SECONDS", 0)
    clients = [
        create_player_token(api, "ana", seconds=60),
        create_player_token(api, "ana", create_scoped_key("write")),
        create_player_token(api, "ana"),
    ]
    assert [get_me(api, client).status for client in clients] == [200, 200, 200]
    clock.set_time("01-09T12:02")
    keys.revoke_keys(ApiKey.objects.filter(scope="write"))
    assert [get_me(api, client).status for client in clients] == [401, 401, 200]
    clock.set_time("01-10T12:01")
    get_me(api, clients[2]).expect_status(401)


def test_a_restricted_key_revokes_only_its_own_tokens(api, game, guest):
    restricted_key = create_scoped_key("write", game)
    clients = [
        create_player_token(api, guest.player, restricted_key),
        create_player_token(api, guest.player),
        guest,
        create_player_token(api, "ben", restricted_key),
    ]
    assert [get_me(api, client).status for client in clients] == [200] * 4
    api("DELETE", "/tokens", key=restricted_key, player=guest.player).expect_status(204)
    assert [get_me(api, client).status for client in clients] == [401, 200, 200, 200]
    api("DELETE", "/tokens", player=guest.player).expect_status(204)
    assert [get_me(api, client).status for client in clients] == [401, 401, 401, 200]


def test_a_token_lists_the_boards_that_it_reads(api, game, guest):
    accessible, other, keys_only = (
        api.create_board(client_plays={}),
        api.create_board(client_plays={}),
        api.create_board(),
    )
    boards = {board.slug: board for board in (game, accessible, other, keys_only, api.create_board(public=True))}
    clients = [
        guest,
        create_player_token(api, "ana", create_scoped_key("write", accessible, keys_only)),
        create_player_token(api, "ana"),
    ]
    for client, count in zip(clients, (2, 3, 4), strict=True):
        listed = {serialized["slug"] for serialized in api("GET", "/boards", key=client.token).json["boards"]}
        assert listed == {slug for slug, board in boards.items() if board("GET", key=client.token).status == 200}
        assert len(listed) == count
    game("GET", "/entries", key=guest.token, include="metadata").expect_status(403)
    clients[1].send_play(game, 1).expect_status(403)


def test_only_guests_without_plays_expire(api, game, clock, settings):
    idle, played, short_lived = create_guest(api), create_guest(api), create_player_token(api, "ben")
    played.send_play(game, 1).expect_status(201)
    clock.set_time("01-16T11:00")
    tokens_service.delete_expired_tokens()
    assert [get_me(api, client).status for client in (idle, played, short_lived)] == [200, 200, 401]
    clock.set_time("01-16T13:00")
    tokens_service.delete_expired_tokens()
    get_me(api, idle).expect_status(401)
    settings.SECRET_KEY = "another"
    reset_process_state()
    played.send_play(game, 1).expect_status(201)
    assert list(PlayerToken.objects.values_list("player", "expires_at")) == [(played.player, None)]


def test_the_number_of_new_guests_is_bounded(api, game, guest, work, monkeypatch, settings):
    monkeypatch.setattr(tokens_service, "MAX_NEW_GUESTS", 3)
    monkeypatch.setattr(tokens_service, "BATCH_SIZE", 2)
    settings.GUESTS_PER_MINUTE = 9
    guest.send_play(game, 1).expect_status(201)
    new_guests = [create_guest(api) for _ in range(8)]
    api("POST", "/tokens", {}, key=None).expect_status(429)
    assert "sweep_old_rows" in work()
    assert {row.player for row in PlayerToken.objects.all()} == {client.player for client in [guest, *new_guests[-3:]]}


def test_old_changes_are_deleted_except_the_latest(api, game, clock):
    for _ in range(3):
        api("DELETE", "/me", key=create_guest(api).token).expect_status(204)
    clock.set_time("01-09T13:00")
    tokens_service.delete_expired_tokens()
    assert [change.number for change in TokenChange.objects.all()] == [3]
    assert not Moderation.objects.exists()


def test_token_requests_count_against_the_address_limit(api, game, settings):
    clients = [create_player_token(api, "ana"), create_player_token(api, "ben")]
    settings.KEYLESS_READS_PER_MINUTE = 200
    replies = [game("GET", "/entries", key=clients[number % 2].token) for number in range(210)]
    assert [reply.status for reply in replies] == [200] * 200 + [429] * 10
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60


@pytest.mark.parametrize("has_played", [True, False])
@pytest.mark.parametrize("by_admin", [True, False])
def test_export_and_erasure_cover_tokens_runs_and_rejections(api, game, has_played, by_admin):
    guest = create_guest(api, "Zebedee")
    guest.start_run(game)
    guest.send_play(game, -1).expect_status(403)
    rejections.store_counts()
    if has_played:
        guest.send_play(game, 1).expect_status(201)
    exported = api("GET", f"/player-data/{guest.player}").expect_status(200).json
    assert [(token["name"], token["made_by"]) for token in exported["tokens"]] == [("Zebedee", None)]
    assert [run["slug"] for run in exported["runs"]] == [game.slug]
    assert [(rejection["code"], rejection["count"]) for rejection in exported["refused_plays"]] == [("forbidden", 1)]

    guest.send_play(game, -1).expect_status(403)
    erasure = api("DELETE", f"/players/{guest.player}") if by_admin else api("DELETE", "/me", key=guest.token)
    erasure.expect_status(204)
    rejections.store_counts()
    guest.send_play(game, 1).expect_status(401)
    stored = dump_sql()
    assert guest.player not in stored and "Zebedee" not in stored


def test_a_guests_erasure_does_not_redact_their_name_in_other_records(api, game):
    api("PATCH", "/players/ben", {"hidden": True, "reason": "Caught cheating"}).expect_status(200)
    guest = create_guest(api, "cheating")
    guest.send_play(game, 1).expect_status(201)
    api("DELETE", "/me", key=guest.token).expect_status(204)
    assert Moderation.objects.get(player="ben").reason == "Caught cheating"


def test_a_merged_guests_token_resolves_to_the_account(api, game, guest):
    game.record_play("account", 4, name="Account")
    guest.send_play(game, 3, id="before").expect_status(201)
    guest.send_play(game, -1).expect_status(403)
    rejections.store_counts()
    api("POST", "/player-merges", {"player": guest.player, "into": "account"}).expect_status(200)
    assert guest.send_play(game, 3, id="before").expect_status(200).json["player"] == "account"
    guest.send_play(game, 5).expect_status(201)
    assert game.list_rows() == [(1, "account", 12)]
    assert get_me(api, guest).json == {"player": "account", "name": "Account", "guest": True}
    assert rejections.get_rejection_counts(["account", guest.player]) == {"account": 1}
    api("DELETE", "/me", key=guest.token).expect_status(403)
    api("DELETE", "/players/account").expect_status(204)
    get_me(api, guest).expect_status(401)


def test_a_token_lists_and_claims_only_its_own_awards(api, clock):
    tiers = [{"name": "gold", "top": 5}, {"name": "cup", "top": 5, "for": "teams"}]
    board, hidden = api.create_board(client_plays={}, teams=True, tiers=tiers), api.create_board(tiers=tiers[:1])
    for each in (board, hidden):
        each.record_plays([("ana", 2), ("ben", 1)], team="ana")
    clock.set_time("01-17T12:00")
    for each in (board, hidden):
        each("POST", "/awards/finalize", period="2090-W02").expect_status(200)
    token = create_player_token(api, "ana").token

    def claim_award(award):
        return api("POST", f"/awards/{award['id']}/claim", {"claim_id": "mine"}, key=token).status

    (own,) = api("GET", "/awards", key=token).expect_status(200).json["awards"]
    assert (own["board"], own["player"], claim_award(own)) == (board.slug, "ana", 403)
    assert [api("GET", "/awards", key=token, **query).status for query in ({"player": "ben"}, {"team": "ana"})] == [
        403
    ] * 2
    board("PATCH", "", {"client_plays": {"allow": ["claims"]}}).expect_status(200)
    queries = ({"player": "ana"}, {"player": "ben"}, {"team": "ana"})
    awards = [award for query in queries for award in api("GET", "/awards", **query).json["awards"]]
    assert len(awards) == 5
    assert [claim_award(award) for award in awards] == [200 if award["id"] == own["id"] else 403 for award in awards]


def test_a_key_writes_only_from_the_same_origin_and_a_token_from_any(api, game, guest):
    def get_status(**headers):
        return game("POST", "/plays", [], headers={name.replace("_", "-"): v for name, v in headers.items()}).status

    assert (
        get_status(Origin="http://localhost")
        == get_status(Origin="https://ranks.example", Sec_Fetch_Site="same-origin")
        == 200
    )
    for origin in ("https://game.example", "http://localhost:3000", "http://localhost.game.example", "null"):
        assert get_status(Origin=origin) == get_status(Origin=origin, Sec_Fetch_Site="same-site") == 403
    game("GET", "/entries", headers=GAME_ORIGIN_HEADERS).expect_status(200)
    game("POST", "/plays", {"id": "1", "score": 1}, key=guest.token, headers=GAME_ORIGIN_HEADERS).expect_status(201)
    allowed = api(
        "OPTIONS", "/me", key=None, headers=GAME_ORIGIN_HEADERS | {"Access-Control-Request-Method": "PATCH"}
    ).headers
    assert "PATCH" in allowed["Access-Control-Allow-Methods"]
    assert "Content-Type" in allowed["Access-Control-Allow-Headers"]
