import re
from html import unescape

import pytest

from rankings.features.tokens import rejections
from tests.admin_client import extract_text
from tests.features.review.conftest import create_reviewed_board, encode_replay, list_review_queue
from tests.players import create_player_token

QUEUE = "rankings/heldplay/"


@pytest.fixture
def board(api, clock):
    """A reviewed board on which ana has one rejected play, and one held play from a two-minute run."""
    board = create_reviewed_board(api, limits={"max_per_second": 10})
    board.record_plays([("champion", 100), ("ana", 41), ("ana", 42)])
    ana = create_player_token(api, "ana")
    run = board("POST", "/runs", key=ana.token).json
    ana.send_play(board, 9999, id=run["id"]).expect_status(400)
    rejections.store_counts()
    clock.set_time("01-09T12:02")
    ana.send_play(board, 600, replay=encode_replay(b"<html>ghost"), id=run["id"]).expect_status(202)
    return board


def find_action_path(admin_client, name):
    return unescape(re.search(rf'"/admin/({QUEUE}\d+/{name}/[^"]*)"', admin_client.get(QUEUE).text)[1])


def test_the_queue_displays_the_context_of_a_held_play(board, moderator):
    assert "1 play waits for review." in moderator.read_page("")
    page = moderator.read_page(QUEUE, board=board.slug)
    for expected in ("600 by ana", "the leader has 100", "Earlier scores 42 · 41", "Refused plays 1", "too_fast"):
        assert expected in page
    assert re.search(r"The run took 1[12]\d\.\d s", page)
    assert moderator.download_file(find_action_path(moderator, "replay")) == ["<html>ghost"]
    assert "Waits for review" in moderator.read_page("rankings/play/")


@pytest.mark.parametrize(
    ("verdict", "expected_rows"),
    [
        ("approve", [(1, "ana", 600), (2, "champion", 100)]),
        ("reject", [(1, "champion", 100), (2, "ana", 42)]),
        ("hide", [(1, "champion", 100)]),
    ],
)
def test_a_verdict_applies_once_and_later_verdicts_are_no_ops(api, board, moderator, verdict, expected_rows):
    paths = {name: find_action_path(moderator, name) for name in ("approve", "reject", "hide")}
    assert moderator.get(paths[verdict]).status_code == 405
    assert "Nothing waits" in extract_text(moderator.post(paths[verdict], follow=True))
    for path in paths.values():
        assert "no longer waits" in moderator.post(path, follow=True).text
    assert (board.list_rows(), list_review_queue(board)) == (expected_rows, [])
    assert [(r["action"], r["actor"]) for r in api("GET", "/moderation").json["records"]] == [(verdict, "moderator")]
    assert "for review" not in moderator.read_page("")


def test_queue_shows_one_item_for_a_player_and_records_the_reason(api, moderator):
    board = create_reviewed_board(api)
    ana = create_player_token(api, "ana")
    for score in (50, 90, 70):
        ana.send_play(board, score).expect_status(202)
    page = moderator.read_page(QUEUE)
    assert re.findall(r"\d+ by ana", page) == ["90 by ana"] and "Also waiting 70 · 50" in page
    assert moderator.post(find_action_path(moderator, "reject"), {"reason": "x" * 1001}).status_code == 400
    page = extract_text(moderator.post(find_action_path(moderator, "reject"), {"reason": "Speed hack"}, follow=True))
    assert re.findall(r"\d+ by ana", page) == ["70 by ana"]
    assert [(r["action"], r["reason"]) for r in api("GET", "/moderation").json["records"]] == [("reject", "Speed hack")]


def test_a_viewer_can_read_the_queue_but_not_submit_a_verdict(board, moderator, staff_login):
    viewer, nobody = staff_login("viewer"), staff_login("nobody")
    assert "600 by ana" in viewer.read_page(QUEUE) and "Approve" not in viewer.read_page(QUEUE)
    assert {viewer.post(find_action_path(moderator, name)).status_code for name in ("approve", "reject", "hide")} == {
        403
    }
    assert {nobody.get(path).status_code for path in (QUEUE, find_action_path(moderator, "replay"))} == {403}


def test_a_merged_id_resolves_to_its_player(api, moderator):
    api.create_board().record_play("old", 1)
    api("POST", "/player-merges", {"player": "old", "into": "new"}).expect_status(200)
    assert "Merged into new" in moderator.read_page("players/player/")
    assert "Merged ids old" in moderator.read_page("players/player/old/change/")
