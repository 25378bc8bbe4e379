"""What a decision does to the player's other held plays, and which rankings review covers."""

import pytest

from rankings.engine import verify
from tests.features.review.conftest import (
    approve_play,
    create_reviewed_board,
    get_held_play_path,
    list_held_scores,
    list_review_queue,
    reject_play,
)
from tests.players import create_player_token

COUNTRY_TIERS = [{"name": "gold", "top": 1, "for": "segment:country"}]


def list_records(api):
    return [(record["action"], record["reason"]) for record in api("GET", "/moderation").json["records"]]


def create_segmented_board(api, **rules):
    board = create_reviewed_board(api, segments=["country", "device"], limits={"allow": ["segments"]}, **rules)
    board.record_play("champion", 100, segments={"country": "US"})
    return board


def test_rejecting_shows_the_next_best_and_approving_releases_the_rest(api, arcade, ana):
    for score in (150, 190, 120, 150):
        ana.send_play(arcade, score).expect_status(202)
    reject_play(arcade, 190)
    assert (list_review_queue(arcade), list_held_scores(arcade)) == ([("ana", 150)], [120, 150, 150])
    approve_play(arcade, 150)
    assert [play["score"] for play in arcade.get("/plays")["plays"] if play["voided"] or "held" in play] == [190]
    assert arcade.list_rows()[0] == (1, "ana", 150)
    assert [action for action, _ in list_records(api)] == ["release", "release", "approve", "reject"]
    assert not list(verify.find_differences(arcade.snapshot))


def test_approving_a_lower_play_leaves_the_better_one_held(arcade, ana):
    ana.send_play(arcade, 150).expect_status(202)
    path = get_held_play_path(arcade, 150)
    ana.send_play(arcade, 9999).expect_status(202)
    arcade("PATCH", path, {"held": False}).expect_status(200)
    assert (arcade.list_rows()[0], list_review_queue(arcade)) == ((1, "ana", 150), [("ana", 9999)])


def test_approving_releases_a_play_that_no_longer_reaches_the_top(api, clock):
    board = create_reviewed_board(api, periods=["all", "day"])
    ana = create_player_token(api, "ana")
    ana.send_play(board, 300).expect_status(202)
    clock.set_time("01-10T12:00")
    ana.send_play(board, 100).expect_status(202)
    board.record_play("bo", 200)
    approve_play(board, 300)
    assert (list_review_queue(board), board.list_rows(period="day")) == ([], [(1, "bo", 200), (2, "ana", 100)])


@pytest.mark.parametrize("body", [{"voided": True}, {"held": False, "voided": True, "reason": "Too late"}])
def test_rejecting_an_approved_or_released_play_is_a_conflict(arcade, ana, body):
    paths = []
    for score in (150, 190):
        ana.send_play(arcade, score).expect_status(202)
        paths.append(get_held_play_path(arcade, score))
    approve_play(arcade, 190)
    assert [arcade("PATCH", path, body).expect_status(409).json["code"] for path in paths] == ["not_held"] * 2
    assert arcade.list_rows()[0] == (1, "ana", 190)
    arcade("PATCH", paths[1], {"voided": True, "reason": "A cheat after all"}).expect_status(200)
    assert arcade.list_rows()[0] == (1, "ana", 150)


@pytest.mark.parametrize(("body", "action"), [({"held": False}, "approve"), ({"voided": True}, "reject")])
def test_decision_records_its_reason_once(api, arcade, ana, body, action):
    ana.send_play(arcade, 200).expect_status(202)
    path = get_held_play_path(arcade, 200)
    for _ in range(2):
        arcade("PATCH", path, body | {"reason": "Checked the replay"}).expect_status(200)
    assert list_records(api) == [(action, "Checked the replay")]


def test_review_covers_only_segments_that_have_tiers(api):
    board = create_segmented_board(api, tiers=COUNTRY_TIERS)
    ana = create_player_token(api, "ana")
    ana.send_play(board, 60, segments={"country": "US", "device": "phone"}).expect_status(201)
    for score, country in [(50, "JP"), (40, "JP"), (30, "FR")]:
        ana.send_play(board, score, segments={"country": country}).expect_status(202)
    assert (list_review_queue(board), board.list_rows(segment="country:JP")) == ([("ana", 30), ("ana", 50)], [])
    approve_play(board, 50)
    assert (list_held_scores(board), board.list_rows(segment="country:JP")) == ([30], [(1, "ana", 50)])
    ana.send_play(board, 45, segments={"country": "JP"}).expect_status(201)


def test_review_covers_the_segment_tiers_of_a_season(api, clock):
    board = create_segmented_board(api, periods=["all", "season"])
    ana = create_player_token(api, "ana")
    ana.send_play(board, 10, segments={"country": "JP"}).expect_status(201)
    dates = {"starts_at": "2090-01-01T00:00:00Z", "ends_at": "2090-02-01T00:00:00Z"}
    api("POST", "/seasons", {"slug": "cup", "boards": [board.slug], "tiers": COUNTRY_TIERS} | dates).expect_status(201)
    ana.send_play(board, 20, segments={"country": "JP"}).expect_status(202)


def test_offline_play_is_not_held_for_a_period_that_it_misses(api):
    board = create_reviewed_board(api, periods=["all", "day"])
    board.record_play("champion", 100, played_at="2020-01-01T00:00:00Z")
    ana = create_player_token(api, "ana")
    ana.send_play(board, 60, age_seconds=2 * 86_400).expect_status(201)
    ana.send_play(board, 50).expect_status(202)


@pytest.mark.parametrize("client_plays", [None, {"review_top": None}])
def test_held_plays_stay_approvable_when_review_is_turned_off(arcade, ana, client_plays):
    for score in (120, 150):
        ana.send_play(arcade, score).expect_status(202)
    path = get_held_play_path(arcade, 150)
    ana.send_play(arcade, 9999, id="best").expect_status(202)
    arcade("PATCH", "", {"client_plays": client_plays}).expect_status(200)
    if client_plays:
        ana.send_play(arcade, 9999, id="best").expect_status(202)
    arcade("PATCH", path, {"held": False}).expect_status(200)
    assert (arcade.list_rows()[0], list_review_queue(arcade)) == ((1, "ana", 150), [("ana", 9999)])
    assert list_held_scores(arcade) == [9999]


def test_queue_follows_rule_changes(arcade, ana):
    for score in (120, 150, 190):
        ana.send_play(arcade, score).expect_status(202)
    arcade("PATCH", "", {"order": "low"}).expect_status(200)
    assert list_review_queue(arcade) == [("ana", 120)]
    arcade("PATCH", "", {"periods": ["season"]}).expect_status(200)
    assert len(list_review_queue(arcade)) == 3
    arcade("PATCH", "", {"periods": ["all"], "operator": "sum", "client_plays": None}).expect_status(200)
    approve_play(arcade, 120)
    assert list_review_queue(arcade) == [("ana", 190), ("ana", 150)]


def test_merging_players_keeps_the_held_plays_of_both(api, arcade, ana):
    create_player_token(api, "old").send_play(arcade, 190).expect_status(202)
    ana.send_play(arcade, 150).expect_status(202)
    api("POST", "/player-merges", {"player": "old", "into": "ana"}).expect_status(200)
    reject_play(arcade, 190)
    approve_play(arcade, 150)
    assert arcade.list_rows()[0] == (1, "ana", 150)
