"""A duplicate's reply repeats the `previous_score` of the first reply."""

from decimal import Decimal

import pytest

from rankings.models import Play

MATCH_BOARDS = [{"operator": "rating"}, {"operator": "sum", "place_points": [3, 1]}]


def get_previous_scores(reply):
    return [result["previous_score"] for result in reply["results"]]


def get_previous_scores_by_player(reply):
    return {each["player"]: get_previous_scores(each) for each in reply["players"]}


def build_match(match_id, winner, loser):
    return {"id": match_id, "sides": [{"players": [winner], "place": 1}, {"players": [loser], "place": 2}]}


@pytest.mark.parametrize("operator", ["best", "sum", "last", "ratio"])
def test_duplicate_repeats_previous_score_after_later_changes(api, clock, operator):
    board = api.create_board(operator=operator, periods=["all", "day"], decimals=1)
    board.record_play("ana", "1.5", "2090-01-01T00:00:00Z", id="first")
    board.record_play("ana", 3, id="second")
    board.record_play("ana", 9)
    board("PATCH", "/plays/first", {"voided": True, "reason": "test"}).expect_status(200)
    board("PATCH", "/plays/second", {"score": 4, "reason": "test"}).expect_status(200)

    duplicate = board.send_play("ana", 3, id="second").expect_status(200).json
    assert get_previous_scores(duplicate) == [Decimal("1.5"), None]
    assert duplicate["results"][0]["score"] == board.get_entry("ana")["score"]


@pytest.mark.parametrize("operator", ["best", "sum", "last", "ratio"])
def test_list_records_the_same_previous_scores_as_single_plays(api, clock, operator):
    singles, listed = (api.create_board(operator=operator, periods=["all", "day"], decimals=1) for _ in range(2))
    plays = [
        {"id": index, "player": "ana", "score": score, "played_at": f"2090-01-0{day}T0{hour}:00:00Z"}
        for index, (score, day, hour) in enumerate([(4, 2, 5), (8, 2, 6), (1, 2, 1), (6, 3, 1), (2, 1, 1), (5, 2, 9)])
    ]
    expected = [get_previous_scores(singles("POST", "/plays", play).expect_status(201).json) for play in plays]
    listed("POST", "/plays", plays).expect_status(200)

    assert [get_previous_scores(listed("POST", "/plays", play).expect_status(200).json) for play in plays] == expected


def test_multi_board_request_repeats_previous_scores(api):
    first, second = (api.create_board(operator="sum", periods=["all"]) for _ in range(2))
    body = [
        {"board": board.slug, "id": index, "player": "ana", "score": 5}
        for index, board in enumerate([first, second, first, first])
    ]
    for _ in range(2):
        replies = api("POST", "/plays", [*body, body[2]]).expect_status(200).json["plays"]
        assert [get_previous_scores(reply) for reply in replies] == [[None], [None], [5], [10], [5]]


def test_previous_score_survives_a_change_of_decimals_and_periods(api, work):
    board = api.create_board(operator="sum", periods=["all"])
    board.record_play("ana", 2)
    board.record_play("ana", 3, id="second")
    board("PATCH", "", {"decimals": 2, "periods": ["year", "all"]}).expect_status(200, 202)
    work()

    # The first reply had no result for the year, which therefore reports the current score.
    assert get_previous_scores(board.send_play("ana", 3, id="second").expect_status(200).json) == [5, 2]


def test_play_without_a_record_reports_the_current_score(api):
    board = api.create_board(periods=["all"])
    board.record_play("ana", 2, id="old")
    Play.objects.update(previous_scores=None)

    assert get_previous_scores(board.send_play("ana", 2, id="old").expect_status(200).json) == [2]


@pytest.mark.parametrize("rules", MATCH_BOARDS)
def test_duplicate_match_repeats_previous_scores(api, rules):
    board = api.create_board(periods=["all"], **rules)
    board("POST", "/matches", build_match("m1", "ana", "bo")).expect_status(201)
    match = build_match("m2", "bo", "ana")
    expected = get_previous_scores_by_player(board("POST", "/matches", match).expect_status(201).json)
    assert expected["ana"][0] > expected["bo"][0]
    board("PATCH", "/matches/m1", {"voided": True, "reason": "test"}).expect_status(200)

    for sides in (match["sides"], match["sides"][::-1]):
        duplicate = board("POST", "/matches", match | {"sides": sides}).expect_status(200).json
        assert get_previous_scores_by_player(duplicate) == expected
    board("PATCH", "/matches/m2", {"sides": build_match("", "ana", "bo")["sides"], "reason": "test"}).expect_status(200)
    assert get_previous_scores_by_player(board("POST", "/matches", match).expect_status(200).json) == expected


@pytest.mark.parametrize("rules", MATCH_BOARDS)
def test_match_list_records_the_same_previous_scores_as_single_matches(api, rules):
    singles, listed = (api.create_board(periods=["all"], **rules) for _ in range(2))
    matches = [build_match("m1", "ana", "bo"), build_match("m2", "cy", "ana"), build_match("m3", "ana", "bo")]
    expected = [get_previous_scores_by_player(singles("POST", "/matches", match).json) for match in matches]
    listed("POST", "/matches", matches).expect_status(200)

    assert [get_previous_scores_by_player(listed("POST", "/matches", match).json) for match in matches] == expected
