import pytest
from django.core.management import call_command

from rankings.engine import verify
from rankings.engine.write.record import Submission, record_submissions
from rankings.features.exports.service import export_plays
from rankings.models import JournalEntry, Play
from rankings.models.replays import Replay
from rankings.rules.plays import ValidatedPlay
from tests.features.review.conftest import (
    approve_play,
    create_reviewed_board,
    encode_replay,
    get_held_play_path,
    list_held_scores,
    list_review_queue,
    reject_play,
    set_hidden,
)
from tests.fixtures import flush_redis
from tests.players import create_player_token

GOLD = [{"name": "gold", "top": 1}]


def test_top_play_is_held_and_counts_at_its_own_time_after_approval(api, arcade, ana):
    ana.send_play(arcade, 50).expect_status(201)
    held = ana.send_play(arcade, 200, id="record").expect_status(202).json
    assert held["held"] and [(result["rank"], result["score"]) for result in held["results"]] == [(2, 50)] * 2
    retry = ana.send_play(arcade, 200, id="record").expect_status(202).json
    assert retry["held"] and retry["duplicate"]
    (listed,) = arcade.get("/plays", held="true")["plays"]
    assert (listed["held"], listed["voided"]) == (True, False)
    arcade.record_play("rival", 200)
    assert arcade.list_rows() == [(1, "rival", 200), (2, "champion", 100), (3, "ana", 50)]

    path = get_held_play_path(arcade, 200)
    for _ in range(2):
        assert "held" not in arcade("PATCH", path, {"held": False}).expect_status(200).json
    assert arcade.list_rows(period="week") == [(1, "ana", 200), (2, "rival", 200), (3, "champion", 100)]
    assert "held" not in ana.send_play(arcade, 200, id="record").expect_status(200).json
    assert [entry["action"] for entry in api("GET", "/moderation").json["records"]] == ["approve"]
    assert not list(verify.find_differences(arcade.snapshot))


def test_only_a_play_that_improves_a_top_standing_is_held(api):
    board = create_reviewed_board(api, top=2, order="low")
    board.record_plays([("ana", 10), ("bo", 20)])
    ana, cy = create_player_token(api, "ana"), create_player_token(api, "cy")
    assert [cy.send_play(board, score).status for score in (30, 20, 19)] == [201, 201, 202]
    assert [ana.send_play(board, score).status for score in (15, 10, 9)] == [201, 201, 202]
    flush_redis()
    assert [cy.send_play(board, score).status for score in (25, 18)] == [201, 202]


def test_rejection_is_reversed_only_by_an_explicit_restore(arcade, ana):
    ana.send_play(arcade, 200).expect_status(202)
    path = get_held_play_path(arcade, 200)
    arcade("PATCH", path, {"held": True}).expect_status(400)
    assert arcade("PATCH", path, {"voided": False, "score": 150, "reason": "Typo"}).expect_status(200).json["held"]
    for _ in range(2):
        assert arcade("PATCH", path, {"voided": True}).expect_status(200).json["voided"]
    assert arcade("PATCH", path, {"held": False}).expect_status(409).json["code"] == "not_held"
    assert (list_review_queue(arcade), arcade.list_rows()) == ([], [(1, "champion", 100)])
    arcade("PATCH", path, {"voided": False, "reason": "On second thoughts"}).expect_status(200)
    assert arcade("PATCH", path, {"voided": True}).expect_status(400).json["field"] == "reason"
    assert arcade.list_rows()[0] == (1, "ana", 150)


def test_queue_shows_the_best_held_play_of_each_period(api, clock):
    board = create_reviewed_board(api, periods=["all", "day"])
    clock.set_time("01-09T23:00")
    ana = create_player_token(api, "ana")
    for score in (200, 300, 250):
        ana.send_play(board, score, replay=encode_replay(b"ghost")).expect_status(202)
    assert list_review_queue(board) == [("ana", 300)]
    clock.set_time("01-10T01:00")
    for score in (100, 120):
        ana.send_play(board, score, replay=encode_replay(b"ghost")).expect_status(202)
    assert (list_review_queue(board), Replay.objects.count(), board.list_rows()) == (
        [("ana", 120), ("ana", 300)],
        5,
        [],
    )
    first_page = board.get("/plays", held="true", limit=1)
    last_page = board.get("/plays", held="true", limit=1, cursor=first_page["next_cursor"])
    assert ([play["score"] for play in last_page["plays"]], last_page["next_cursor"]) == ([300], None)

    approve_play(board, 300)
    assert (list_held_scores(board), list_review_queue(board)) == ([100, 120], [("ana", 120)])


def test_queue_limit_counts_visible_players(api, arcade, ana, monkeypatch):
    monkeypatch.setattr("rankings.features.review.holding.MAX_QUEUED_PLAYERS", 2)
    bo, cy, di = (create_player_token(api, player) for player in ("bo", "cy", "di"))
    for token, score in [(ana, 200), (ana, 210), (bo, 220), (ana, 230)]:
        token.send_play(arcade, score).expect_status(202)
    rejected = cy.send_play(arcade, 300, id="again").expect_status(429)
    assert rejected.json["code"] == "review_queue_full" and rejected.headers["Retry-After"]
    cy.send_play(arcade, 5).expect_status(201)
    reject_play(arcade, 220)
    cy.send_play(arcade, 300, id="again").expect_status(202)
    di.send_play(arcade, 400).expect_status(429)
    set_hidden(api, "ana", True)
    di.send_play(arcade, 400).expect_status(202)


def test_player_may_have_ten_held_plays(api, arcade, ana):
    for score in range(201, 211):
        ana.send_play(arcade, score, id=score).expect_status(202)
    assert ana.send_play(arcade, 999, id="eleventh").expect_status(429).json["code"] == "review_queue_full"
    assert ana.send_play(arcade, 201, id=201).expect_status(202).json["duplicate"]
    create_player_token(api, "bo").send_play(arcade, 300).expect_status(202)
    reject_play(arcade, 210)
    assert not ana.send_play(arcade, 999, id="eleventh").expect_status(202).json["duplicate"]


def test_limits_count_the_plays_of_one_transaction(api, arcade, ana, monkeypatch):
    monkeypatch.setattr("rankings.features.review.holding.MAX_QUEUED_PLAYERS", 2)
    board = arcade.snapshot
    players = ["ana"] * 11 + ["bo", "cy"]
    plays = [
        ValidatedPlay(f"play-{index}", player, 200 + index, 0, time_stated=False, outside_top=frozenset())
        for index, player in enumerate(players)
    ]
    outcomes = record_submissions(board.id, [Submission(board, [play]) for play in plays])
    assert [index for index, outcome in enumerate(outcomes) if outcome.error] == [10, 12]


@pytest.mark.parametrize("is_single_play", [True, False])
def test_voiding_with_a_reason_rejects_too(arcade, ana, is_single_play):
    ana.send_play(arcade, 500, replay=encode_replay(b"ghost")).expect_status(202)
    if is_single_play:
        arcade("PATCH", get_held_play_path(arcade, 500), {"voided": True, "reason": "Cheat"}).expect_status(200)
    else:
        assert arcade("POST", "/voids", {"player": "ana", "period": "week", "reason": "Cheat"}).json == {"voided": 1}
    assert (list_review_queue(arcade), Replay.objects.count(), len(arcade.list_rows())) == ([], 1, 1)


def test_held_play_does_not_count_in_rebuilds_imports_or_pages(api, http, arcade, ana, load, work):
    ana.send_play(arcade, 98765).expect_status(202)
    flush_redis()
    call_command("rebuild", arcade.slug)
    arcade("PATCH", "", {"ties": "shared"}).expect_status(200)
    exported, copy = b"".join(export_plays(arcade.snapshot)), api.create_board(operator="best")
    for board in (copy, arcade):
        load(board, exported)
        assert board.list_rows() == [(1, "champion", 100)]
    assert not any(b"ana" in bytes(entry.changes) for entry in JournalEntry.objects.all())  # not even transiently
    work()
    for page in ("", "?q=ana", "players/ana"):
        assert "98,765" not in http.get(f"/boards/{arcade.slug}/{page}", follow_redirects=True).text
    assert "champion" in http.get(f"/boards/{arcade.slug}/", follow_redirects=True).text
    assert list_review_queue(arcade) == [("ana", 98765)]
    assert not list(verify.find_differences(arcade.snapshot))
    Play.objects.update(voided=False)
    assert any("waits for review" in difference for difference in verify.find_differences(arcade.snapshot))


def test_held_play_reports_its_run_duration(api, clock):
    board = create_reviewed_board(api, limits={"max_per_second": 10})
    ana = create_player_token(api, "ana")
    run = board("POST", "/runs", key=ana.token).expect_status(201).json
    clock.set_time("01-09T12:02")
    ana.send_play(board, 600, id=run["id"]).expect_status(202)
    (held,) = board.get("/plays", held="true")["plays"]
    assert (round(held["run_seconds"] / 60), held["played_at"]) == (2, run["started_at"])


@pytest.mark.parametrize(("approves", "winner"), [(True, "ana"), (False, "champion")])
def test_awards_wait_up_to_72_hours_for_a_held_play(api, clock, work, approves, winner):
    board = create_reviewed_board(api, periods=["day"], tiers=GOLD, finalize_after=0)
    create_player_token(api, "ana").send_play(board, 200).expect_status(202)
    if not approves:
        board.record_play("champion", 100)
    clock.set_time("01-12T23:00")
    work()
    board("GET", "/awards", period="2090-01-09").expect_status(404)
    if approves:
        board("PATCH", get_held_play_path(board, 200), {"held": False}).expect_status(200)
    clock.set_time("01-12T23:01" if approves else "01-13T00:01")
    work()
    assert [award["player"] for award in board.get("/awards", period="2090-01-09")["awards"]] == [winner]
