from itertools import count

import pytest

from rankings.engine import verify
from rankings.models.replays import Replay
from tests.features.review.conftest import encode_replay, get_held_play_path
from tests.fixtures import flush_redis


@pytest.fixture
def run_pruning(clock, work):
    """A function that advances the clock by a minute, runs the jobs, and returns the remaining replays."""
    minutes = count(1)

    def run_job(day="01-09"):
        clock.set_time(f"{day}T12:{next(minutes):02}")
        work()
        return {bytes(content).decode() for content in Replay.objects.values_list("content", flat=True)}

    return run_job


def record_with_replay(board, player, score, **fields):
    return board.record_play(player, score, replay=encode_replay(f"{player}{score}".encode()), **fields)


def test_replay_downloads_as_an_unmodified_attachment(api, http):
    board, page = api.create_board(public=True, keep_replays=1), b"<script>alert(1)</script>\x00\xff"
    board.record_play("a/b", 5, replay=encode_replay(page))
    reply = http.get(f"/api/v1/boards/{board.slug}/replays/a%2Fb?period=week", headers={"Accept": "text/html"})
    assert (reply.content, reply.headers["Content-Type"]) == (page, "application/octet-stream")
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    board.record_play("bare", 9)
    assert [board("GET", f"/replays/{player}").json["code"] for player in ("bare", "nobody")] == [
        "no_replay",
        "not_ranked",
    ]
    api("PATCH", "/players/a%2Fb", {"hidden": True}).expect_status(200)
    board("GET", "/replays/a%2Fb").expect_status(404)


def test_replay_must_be_enabled_within_the_size_limit_and_base64(api):
    board, largest = api.create_board(keep_replays=1), b"x" * 256 * 1024
    board.record_play("ana", 1, replay=encode_replay(largest))
    for target, replay in [
        (board, encode_replay(largest + b"x")),
        (board, "not base64"),
        (api.create_board(), encode_replay(b"x")),
    ]:
        assert target.send_play("ana", 1, replay=replay).expect_status(400).json["field"] == "replay"


def test_replays_outside_the_top_are_never_stored(api):
    board = api.create_board(operator="best", keep_replays=1)
    board.record_plays([(f"p{n}", 100 + n) for n in range(5)])
    record_with_replay(board, "ana", 1)
    record_with_replay(board, "p4", 2)
    assert not Replay.objects.exists()


def test_a_replay_stays_while_it_is_in_the_top_of_some_period(api, run_pruning):
    board = api.create_board(operator="best", periods=["all", "day"], keep_replays=2, ties="shared")
    for player, score in [("a", 1), ("b", 2), ("c", 2), ("d", 2), ("b", 4)]:
        record_with_replay(board, player, score)
    assert run_pruning() == {"b4", "c2"}
    assert run_pruning("01-10") == {"b4", "c2"}
    for player, score in [("b", 9), ("e", 8), ("f", 7)]:
        record_with_replay(board, player, score)
    flush_redis()
    assert run_pruning("01-10") == {"b4", "c2", "b9", "e8"}
    assert board("GET", "/replays/b", period="2090-01-09").text == "b4"
    board("PATCH", "", {"keep_replays": 1}).expect_status(200)
    assert run_pruning("01-10") == {"b4", "b9"}
    board("PATCH", "", {"periods": ["all"], "ties": "first"}).expect_status(200)
    assert run_pruning("01-10") == {"b9"}
    board("PATCH", "", {"keep_replays": 0}).expect_status(200)
    assert run_pruning("01-10") == set()


def test_held_plays_replay_requires_a_key_until_approval(run_pruning, arcade, ana):
    ana.send_play(arcade, 200, replay=encode_replay(b"ghost")).expect_status(202)
    path = get_held_play_path(arcade, 200)
    replay_path = path.replace("/plays/", "/play-replays/")
    assert run_pruning() == {"ghost"} and arcade("GET", replay_path).text == "ghost"
    arcade("GET", replay_path, key=None).expect_status(401)
    arcade("GET", "/replays/ana").expect_status(404)
    arcade("PATCH", path, {"held": False}).expect_status(200)
    assert run_pruning() == {"ghost"} and arcade("GET", "/replays/ana", key=None).text == "ghost"


def test_rejected_play_keeps_its_replay_for_seven_days(run_pruning, arcade, ana):
    paths = {}
    for score, content in [(200, b"restored"), (300, b"rejected")]:
        ana.send_play(arcade, score, replay=encode_replay(content)).expect_status(202)
        paths[score] = get_held_play_path(arcade, score)
        arcade("PATCH", paths[score], {"voided": True}).expect_status(200)
    arcade("PATCH", paths[200], {"voided": False, "reason": "Appeal"}).expect_status(200)
    assert run_pruning() == run_pruning("01-15") == {"restored", "rejected"}
    assert arcade("GET", paths[300].replace("/plays/", "/play-replays/")).text == "rejected"
    assert run_pruning("01-16") == {"restored"}


def test_export_erasure_and_deletion_include_replays(api):
    board = api.create_board(keep_replays=5)
    record_with_replay(board, "ana", 1, id="first")
    record_with_replay(board, "bo", 2)
    assert api("GET", "/player-data/ana").json["boards"][0]["replays"] == {"first": encode_replay(b"ana1")}
    api("DELETE", "/players/ana").expect_status(204)
    assert Replay.objects.count() == 1 and not list(verify.find_differences(board.snapshot))
    board("DELETE").expect_status(204)
    assert not Replay.objects.exists()
