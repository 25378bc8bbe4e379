import pytest

from rankings.auth.keys import create_key
from rankings.engine import board_cache
from rankings.engine.verify import find_differences
from rankings.engine.write.multi_board import record_multi_board_writes
from rankings.engine.write.record import Submission
from rankings.models import Board, Play
from rankings.rules.plays import SentPlay, check_play
from rankings.rules.scores import MAX_UNITS


def build_play(board, score, player="ana", **fields):
    return {"board": board.slug, "id": "m1", "player": player, "score": score} | fields


def test_each_play_gets_the_same_reply_as_a_single_request(api):
    points, times, control = (
        api.create_board(),
        api.create_board(operator="best", order="low", decimals=1),
        api.create_board(),
    )
    for board in (points, control):
        board.record_play("ben", 5)
    body = [build_play(times, 1.5), build_play(points, 9, name="Ana")]
    replies = api("POST", "/plays", body).expect_status(200).json["plays"]
    assert replies[1] == control.record_play("ana", 9, id="m1")
    assert (times.get_entry("ana")["name"], times.list_rows()) == ("Ana", [(1, "ana", 1.5)])
    retry_replies = (
        api("POST", "/plays", [*body, build_play(points, 1, id="m2"), build_play(points, 1, id="m2")])
        .expect_status(200)
        .json["plays"]
    )
    assert [reply["duplicate"] for reply in retry_replies] == [True, True, False, True]
    assert points.list_rows() == [(1, "ana", 10), (2, "ben", 5)]
    assert api("POST", "/plays", []).expect_status(200).json == {"plays": []}


@pytest.mark.parametrize(
    ("invalid_fields", "status", "code"),
    [
        ({"score": 1.5}, 400, "too_many_decimals"),
        ({"score": -1}, 400, "out_of_bounds"),
        ({"id": "old"}, 409, "id_conflict"),
        ({"id": "m0"}, 409, "id_conflict"),
        ({"player": "rich"}, 400, "out_of_range"),
        ({"board": "missing"}, 404, "no_such_board"),
        ({"board": None}, 400, "invalid"),
    ],
)
def test_rejected_play_rolls_back_the_request_and_reports_its_index(api, invalid_fields, status, code):
    points, kills = api.create_board(), api.create_board(min_score=0)
    kills.record_play("rich", MAX_UNITS, id="old")
    body = [
        build_play(points, 9, name="Ana"),
        build_play(kills, 2, "ben", id="m0"),
        build_play(kills, 1) | invalid_fields,
        build_play(points, 1, id=2),
    ]
    error = api("POST", "/plays", body).expect_status(status).json
    assert (error["code"], error["index"]) == (code, 2)
    assert (Play.objects.count(), points.list_rows(), len(kills.list_rows())) == (1, [], 1)
    api("GET", "/player-data/ana").expect_status(404)


def test_limits_and_keys(api):
    boards = [api.create_board(public=True) for _ in range(21)]
    assert api("POST", "/plays", [build_play(board, 1) for board in boards]).expect_status(400).json["index"] == 20
    api("POST", "/plays", [build_play(boards[0], 1, id=n) for n in range(101)]).expect_status(400)
    restricted_key = create_key("tied", "write", list(Board.objects.filter(slug=boards[0].slug)))[1]
    body = [build_play(board, 1) for board in boards[:20]]
    assert api("POST", "/plays", body, key=restricted_key).expect_status(403).json["index"] == 1
    api("POST", "/plays", body, key=create_key("reader", "read")[1]).expect_status(403)
    api("POST", "/plays", body, key=None).expect_status(401)
    assert not Play.objects.exists()
    assert len(api("POST", "/plays", body).expect_status(200).json["plays"]) == 20


def test_rejected_write_does_not_affect_others_in_its_group_commit(api):
    first, second = api.create_board(), api.create_board(max_score=5)

    def build_multi_board_write(player, score):
        play_input = SentPlay(player, player, score)
        return [
            Submission(b.snapshot, [check_play(b.snapshot.rules, play_input)], include_effects=True)
            for b in (first, second)
        ]

    ana, cheat, ben = record_multi_board_writes(
        [build_multi_board_write("ana", 2), build_multi_board_write("cheat", 9), build_multi_board_write("ben", 1)]
    )
    assert (len(ana), cheat.index, len(ben)) == (2, 1, 2)
    assert first.list_rows() == second.list_rows() == [(1, "ana", 2), (2, "ben", 1)]


def test_stale_cached_rules_are_reloaded(api):
    first, second = api.create_board(), api.create_board()
    for decimals, score in [(1, 3), (2, 1.25)]:
        stale = second.snapshot
        second("PATCH", "", {"decimals": decimals}).expect_status(200)
        board_cache._by_id[stale.id] = board_cache._by_slug[stale.slug] = stale
        api(
            "POST", "/plays", [build_play(first, 1, id=decimals), build_play(second, score, id=decimals)]
        ).expect_status(200)
    assert (first.list_rows(), second.list_rows()) == ([(1, "ana", 2)], [(1, "ana", 4.25)])


def test_team_name_is_not_applied_to_a_player_with_the_same_id(api):
    board = api.create_board(teams=True)
    board.record_play("ana", 1, team="wolf", team_name="The Wolves")
    body = [build_play(board, 1, id=1, team="wolf"), build_play(board, 1, id=2), build_play(board, 1, "wolf", id=3)]
    api("POST", "/plays", body).expect_status(200)
    assert (board.get_entry("wolf")["name"], list(find_differences(board.snapshot))) == ("wolf", [])
