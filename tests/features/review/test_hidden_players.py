"""Review of the plays that a player sent before and while they were hidden."""

from django.db import connection
from django.db.migrations import RunPython
from django.db.migrations.loader import MigrationLoader

from rankings.engine import verify
from rankings.models import Play
from rankings.models.replays import Replay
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


def test_held_plays_leave_the_queue_only_while_their_player_is_hidden(api, arcade, ana):
    ana.send_play(arcade, 500, replay=encode_replay(b"ghost")).expect_status(202)
    set_hidden(api, "ana", True)
    assert list_review_queue(arcade) == []
    set_hidden(api, "ana", False)
    approve_play(arcade, 500)
    assert arcade("GET", "/replays/ana").text == "ghost"


def test_awards_do_not_wait_for_a_hidden_players_play(api, clock, work):
    board = create_reviewed_board(api, periods=["day"], tiers=[{"name": "gold", "top": 1}], finalize_after=0)
    board.record_play("champion", 100)
    create_player_token(api, "ana").send_play(board, 200).expect_status(202)
    set_hidden(api, "ana", True)
    clock.set_time("01-10T00:01")
    work()
    assert [award["player"] for award in board.get("/awards", period="2090-01-09")["awards"]] == ["champion"]


def test_unhiding_holds_only_the_token_plays_that_need_review(api, arcade, ana):
    set_hidden(api, "ana", True)
    for score in (9999, 50, *range(201, 212)):
        assert ana.send_play(arcade, score).expect_status(201).json["results"][0]["score"] == 9999
    flush_redis()
    set_hidden(api, "ana", False)
    assert arcade.list_rows() == [(1, "champion", 100), (2, "ana", 50)]
    assert (list_review_queue(arcade), list_held_scores(arcade)) == ([("ana", 9999)], [*range(201, 212), 9999])
    reject_play(arcade, 9999)
    approve_play(arcade, 211)
    for hidden in (True, False):
        set_hidden(api, "ana", hidden)
    assert (arcade.list_rows()[0], list_held_scores(arcade)) == ((1, "ana", 211), [])
    assert not list(verify.find_differences(arcade.snapshot))


def test_unhiding_holds_neither_key_plays_nor_plays_that_they_beat(api, arcade, ana):
    set_hidden(api, "ana", True)
    ana.send_play(arcade, 200).expect_status(201)
    arcade.record_play("ana", 300)
    set_hidden(api, "ana", False)
    assert (arcade.list_rows()[0], list_held_scores(arcade)) == ((1, "ana", 300), [])


def test_unhiding_screens_under_the_current_rules_and_after_a_merge(api):
    reviewed_later, never_reviewed = (api.create_board(operator="best", client_plays={}) for _ in range(2))
    guest = create_player_token(api, "guest")
    set_hidden(api, "guest", True)
    for board in (reviewed_later, never_reviewed):
        guest.send_play(board, 9999).expect_status(201)
    reviewed_later("PATCH", "", {"client_plays": {"review_top": 1}}).expect_status(200)
    api("POST", "/player-merges", {"player": "guest", "into": "ana"}).expect_status(200)
    set_hidden(api, "ana", False)
    assert (reviewed_later.list_rows(), list_review_queue(reviewed_later)) == ([], [("ana", 9999)])
    assert never_reviewed.list_rows() == [(1, "ana", 9999)]


def test_hidden_player_keeps_their_ten_best_replays_for_review(api, arcade, ana, work):
    set_hidden(api, "ana", True)
    for score in (9999, 5, *range(201, 212)):
        ana.send_play(arcade, score, replay=encode_replay(str(score).encode())).expect_status(201)
    work()
    assert sorted(int(bytes(replay.content)) for replay in Replay.objects.all()) == [*range(203, 212), 9999]
    set_hidden(api, "ana", False)
    assert arcade("GET", get_held_play_path(arcade, 9999).replace("/plays/", "/play-replays/")).text == "9999"


def test_run_duration_excludes_the_time_until_unhiding(api, clock):
    board = create_reviewed_board(api, limits={"max_per_second": 10})
    ana = create_player_token(api, "ana")
    set_hidden(api, "ana", True)
    run = ana.start_run(board)
    clock.set_time("01-09T12:02")
    ana.send_play(board, 600, id=run["id"]).expect_status(201)
    clock.set_time("01-09T15:00")
    set_hidden(api, "ana", False)
    assert [round(play["run_seconds"] / 60) for play in board.get("/plays", held="true")["plays"]] == [2]


def test_migration_marks_the_token_plays_sent_since_hiding(api, arcade, ana):
    ana.send_play(arcade, 50).expect_status(201)
    create_player_token(api, "bo").send_play(arcade, 60).expect_status(201)
    set_hidden(api, "ana", True)
    ana.send_play(arcade, 9999).expect_status(201)
    arcade.record_play("ana", 70)
    Play.objects.update(unscreened_at=None)

    loader = MigrationLoader(connection)
    (migrate,) = [
        operation.code
        for migration in loader.disk_migrations.values()
        for operation in migration.operations
        if isinstance(operation, RunPython) and operation.code.__name__ == "mark_unscreened_plays"
    ]
    migrate(loader.project_state().apps, connection.schema_editor())
    assert [play.score for play in Play.objects.exclude(unscreened_at=None)] == [9999]
