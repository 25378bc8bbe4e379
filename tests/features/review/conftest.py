import base64
from urllib.parse import quote

import pytest

from tests.players import create_player_token


def encode_replay(replay):
    return base64.b64encode(replay).decode()


def create_reviewed_board(api, top=1, **rules):
    limits = {"review_top": top, "per_minute": 1000} | rules.pop("limits", {})
    return api.create_board(**{"operator": "best", "public": True, "keep_replays": 2, "client_plays": limits} | rules)


def list_review_queue(board):
    """Lists the queue's (player, score) pairs, most recently received first."""
    return [(play["player"], play["score"]) for play in board.get("/plays", held="true")["plays"]]


def get_held_play_path(board, score):
    (play,) = [play for play in board.get("/plays", held="true")["plays"] if play["score"] == score]
    return f"/plays/{quote(play['id'], safe='')}"


def list_held_scores(board):
    """Lists the scores of all held plays, including those that the queue does not show."""
    return sorted(play["score"] for play in board.get("/plays")["plays"] if play.get("held"))


def approve_play(board, score):
    return board("PATCH", get_held_play_path(board, score), {"held": False}).expect_status(200)


def reject_play(board, score):
    return board("PATCH", get_held_play_path(board, score), {"voided": True}).expect_status(200)


def set_hidden(api, player, hidden):
    api("PATCH", f"/players/{player}", {"hidden": hidden}).expect_status(200)


@pytest.fixture
def arcade(api):
    """A board with `review_top=1`, on which `champion` ranks first with a score of 100."""
    board = create_reviewed_board(api)
    board.record_play("champion", 100)
    return board


@pytest.fixture
def ana(api, arcade):
    return create_player_token(api, "ana")
