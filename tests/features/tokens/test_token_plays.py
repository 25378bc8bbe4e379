import pytest

from rankings.features.tokens import hooks, rejections, runs
from rankings.models import PlayerToken, Run, TokenRefusal
from tests.fixtures import reset_process_state
from tests.players import create_guest, create_player_token


@pytest.mark.parametrize(
    ("rules", "field"),
    [
        ({"client_plays": {"review_top": 3}}, "client_plays.review_top"),
        ({"client_plays": {"max_per_second": 0}}, "client_plays.max_per_second"),
        ({"client_plays": {"max_per_second": "NaN"}}, "client_plays.max_per_second"),
        ({"client_plays": {"max_per_second": 1}, "order": "low"}, "client_plays.max_per_second"),
        ({"client_plays": {"per_minute": 0}}, "client_plays.per_minute"),
        ({"client_plays": {"allow": ["teams"]}}, "client_plays.allow[0]"),
    ],
)
def test_invalid_client_play_limits_are_rejected(api, rules, field):
    assert api("POST", "/boards", {"slug": "game"} | rules).expect_status(400).json["field"] == field


def test_a_token_play_with_extra_fields_is_rejected(game, guest):
    extra_fields = {"player": "ben", "name": "Ben", "played_at": "2026-01-01T00:00:00Z", "attempts": 0, "team": "red"}
    assert [
        guest.send_play(game, 1, **{name: extra_fields[name]}).expect_status(400).json["field"] for name in extra_fields
    ] == list(extra_fields)
    game("POST", "/plays", [{"id": "1", "score": 1}], key=guest.token).expect_status(400)
    assert game.list_rows() == []


@pytest.mark.parametrize(
    ("allowance", "play"),
    [
        ("metadata", {"facts": {"kills": 1}, "metadata": {"map": 2}}),
        ("tiebreaks", {"facts": {"kills": 1}, "tiebreaks": {"lives": 2}}),
        ("segments", {"facts": {"kills": 1}, "segments": {"country": "JP"}}),
        ("negative", {"facts": {"deaths": 1}}),
        ("negative", {"facts": {"deaths": -1}}),
    ],
)
def test_each_allow_value_permits_one_field(api, guest, allowance, play):
    others = sorted({"metadata", "tiebreaks", "segments", "negative", "claims"} - {allowance})
    rules = {"scoring": {"kills": 10, "deaths": -5}, "tiebreaks": [{"name": "lives"}], "segments": ["country"]}
    board = api.create_board(public=True, client_plays={"allow": others}, **rules)
    assert allowance in guest.send_play(board, **play).expect_status(403).json["detail"]
    board("PATCH", "", {"client_plays": {"allow": [allowance]}}).expect_status(200)
    guest.send_play(board, **play).expect_status(201)


def test_a_tokens_metadata_and_segment_values_are_bounded(api, guest, monkeypatch):
    monkeypatch.setattr(hooks, "MAX_SEGMENT_VALUES", 2)
    board = api.create_board(public=True, segments=["map"], client_plays={"allow": ["metadata", "segments"]})
    assert [guest.send_play(board, 1, metadata="x" * size).status for size in (1022, 1023)] == [201, 400]
    assert [guest.send_play(board, 1, segments={"map": value}).status for value in "abca"] == [201, 201, 400, 201]
    board.record_play("ben", 1, segments={"map": "c"})
    guest.send_play(board, 1, segments={"map": "c"}).expect_status(201)


def test_play_ids_are_scoped_to_the_player(api, game, guest):
    game.record_play("server", 1, id="1")
    for client in (guest, create_player_token(api, "ana")):
        assert client.send_play(game, 2, id=1).expect_status(201).json["id"] == "1"
    assert create_player_token(api, "ana").send_play(game, 2, id="1").expect_status(200).json["duplicate"]
    assert "'1' is taken" in guest.send_play(game, 3, id="1").expect_status(409).json["detail"]
    for logged in game.get("/plays")["plays"]:
        create_player_token(api, "cy").send_play(game, 1, id=logged["id"]).expect_status(201)
    assert [score for *_, score in game.list_rows()] == [3, 2, 2, 1]


def test_per_minute_limits_each_player_on_each_board_and_excludes_retries(api, guest):
    board, other = (api.create_board(public=True, client_plays={"per_minute": 2}) for _ in range(2))
    first, second = create_player_token(api, "ana"), create_player_token(api, "ana")
    assert [first.send_play(board, 1, id="1").status for _ in range(4)] == [201, 200, 200, 200]
    assert [second.send_play(board, 1).status for _ in range(2)] == [201, 429]
    assert first.send_play(other, 1).status == guest.send_play(board, 1).status == 201
    assert [board("POST", "/runs", key=first.token).status for _ in range(3)] == [201, 201, 429]


def test_a_hidden_guests_plays_count_nowhere_even_the_first(api, game, guest):
    api("PATCH", f"/players/{guest.player}", {"hidden": True}).expect_status(200)
    assert guest.send_play(game, 1).expect_status(201).json["results"][0]["rank"] is None
    assert game.list_rows() == []


def test_a_revoked_token_stores_nothing_while_it_is_still_cached(api, game, guest):
    api("GET", "/me", key=guest.token).expect_status(200)
    PlayerToken.objects.all().delete()
    guest.send_play(game, 1).expect_status(401)
    game("POST", "/runs", key=guest.token).expect_status(401)
    assert game.list_rows() == []


def test_a_run_limits_the_score_and_sets_the_play_time(api, guest, clock):
    board = api.create_board(public=True, periods=["all", "day"], decimals=1, client_plays={"max_per_second": "0.5"})
    other_board = api.create_board(public=True, client_plays={})
    clock.set_time("01-09T23:59")
    replaced, run = guest.start_run(board), guest.start_run(board)
    for invalid_run in (replaced, guest.start_run(other_board), create_guest(api).start_run(board), {"id": "mine"}):
        assert guest.send_play(board, 0, id=invalid_run["id"]).expect_status(400).json["code"] == "no_such_run"
    clock.set_time("01-10T00:09")
    reset_process_state()
    assert guest.send_play(board, 305, id=run["id"]).expect_status(400).json["code"] == "too_fast"
    results = guest.send_play(board, 295, id=run["id"]).expect_status(201).json["results"]
    assert [result["period"] for result in results] == ["all", "2090-01-09"]
    assert board.get_entry(guest.player)["achieved_at"] == run["started_at"]

    late = guest.start_run(board)
    clock.set_time("01-10T01:10")
    assert guest.send_play(board, 1, id=late["id"]).expect_status(400).json["code"] == "no_such_run"
    assert guest.send_play(board, 295, id=run["id"]).expect_status(200).json["duplicate"]
    runs.delete_old_runs()
    assert not Run.objects.exists()


def test_the_seed_is_shared_for_the_shortest_period(api, guest, clock):
    daily, other_daily = (
        api.create_board(public=True, periods=["all", "week", "day"], client_plays={}) for _ in range(2)
    )
    weekly = api.create_board(public=True, client_plays={})

    def get_seeds(client):
        return [client.start_run(board)["seed"] for board in (daily, other_daily, weekly)]

    monday = get_seeds(guest)
    clock.set_time("01-09T23:00")
    assert (
        get_seeds(create_guest(api)) == monday and len(set(monday)) == 3 and all(0 <= seed < 2**31 for seed in monday)
    )
    clock.set_time("01-10T01:00")
    assert [now == before for now, before in zip(get_seeds(guest), monday, strict=True)] == [False, False, True]
    between_seasons = api.create_board(public=True, periods=["season"], client_plays={})
    assert between_seasons("POST", "/runs", key=guest.token).expect_status(409).json["code"] == "no_period"


def test_rejections_are_counted_by_player_and_code_with_bounded_storage(api, guest, clock, monkeypatch):
    board, ben = api.create_board(public=True, max_score=10, client_plays={}), create_player_token(api, "ben")
    for _ in range(2):
        guest.send_play(board, 11).expect_status(400)
        guest.send_play(board, 1).expect_status(201)
        rejections.store_counts()
    board("POST", "/plays", b"{", key=guest.token).expect_status(400)
    ben.send_play(api.create_board(), 1).expect_status(403)
    board.send_play("cy", 11).expect_status(400)
    rejections.store_counts()
    assert rejections.get_rejection_counts([guest.player, "ben", "cy"]) == {guest.player: 3, "ben": 1}
    counts = [
        (rejection.code, rejection.count, rejection.board) for rejection in rejections.list_rejections(guest.player)
    ]
    assert counts == [("malformed_json", 1, board.slug), ("out_of_bounds", 2, board.slug)]

    monkeypatch.setattr(rejections, "MAX_STORED_COUNTS", 1)
    rejections.delete_old_rejections()
    assert [rejection.player for rejection in TokenRefusal.objects.all()] == ["ben"]
    clock.set_time("02-09T12:00")
    rejections.delete_old_rejections()
    assert not TokenRefusal.objects.exists()
