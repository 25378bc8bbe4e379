import random

import pytest

from tests.fixtures import flush_redis


def send_and_get_movement(board, player, score, **fields):
    play = {"id": f"{player}{score}", "player": player, "score": score} | fields
    result = board("POST", "/plays", play, include="movement").expect_status(200, 201).json["results"][0]
    return result["previous_rank"], result["rank"], result["passed"]


def test_passed_lists_the_nearest_ten_and_is_empty_on_retry(api):
    board = api.create_board()
    board.record_plays((f"p{n}", 100 - n) for n in range(1, 16))
    assert send_and_get_movement(board, "p14", 13) == (14, 2, [f"p{n}" for n in range(2, 12)])
    assert send_and_get_movement(board, "p14", 13) == (2, 2, [])
    assert send_and_get_movement(board, "p14", -2) == (2, 4, [])
    assert send_and_get_movement(board, "new", 87) == (None, 15, ["p15"])
    assert board.record_play("p1", 1)["results"][0].keys() == {"period", "rank", "score", "previous_score"}


def test_hidden_players_neither_move_nor_are_passed(api):
    board = api.create_board()
    board.record_plays([("ana", 3), ("cheat", 2), ("ben", 1)])
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    assert send_and_get_movement(board, "cheat", 9) == (None, None, [])
    assert send_and_get_movement(board, "ben", 9) == (2, 1, ["ana"])


def test_passed_lists_only_players_within_keep_top(api):
    board = api.create_board(keep_top=3)
    board.record_plays((f"p{n}", 100 - 10 * n) for n in range(1, 9))
    assert send_and_get_movement(board, "p3", 15) == (3, 2, ["p2"])
    assert send_and_get_movement(board, "p8", 15) == (8, 7, [])
    assert send_and_get_movement(board, "p7", 57) == (8, 2, ["p3"])


def compute_ranks(scores, ties):
    """Maps `scores`, {player: (score, sequence number)}, to {player: rank} in rank order."""
    listed, values = sorted(scores, key=lambda p: (-scores[p][0], scores[p][1])), [s for s, _ in scores.values()]
    compared_scores = set(values) if ties == "dense" else values
    shared = {player: 1 + sum(other_score > scores[player][0] for other_score in compared_scores) for player in listed}
    return {player: n for n, player in enumerate(listed, 1)} if ties == "first" else shared


@pytest.mark.parametrize("ties", ["first", "shared", "dense"])
def test_movement_is_the_difference_between_rankings_before_and_after(api, ties):
    """Each request has three plays of one player, whose results must equal those of separate requests."""
    board, rng, scores = api.create_board(ties=ties, periods=["all"]), random.Random(ties), {}
    for batch_start in range(0, 90, 3):
        player, body, expected = rng.choice("abcdefgh"), [], []
        for n in range(batch_start, batch_start + 3):
            gain, before = rng.choice([-2, -1, 1, 1, 2, 3]), compute_ranks(scores, ties)
            scores[player] = (scores.get(player, [0])[0] + gain, n)
            after = compute_ranks(scores, ties)
            lower_ranked = [other for other in after if after[other] > after[player]]
            passed = [other for other in lower_ranked if player not in before or before[other] <= before[player]]
            body.append({"board": board.slug, "id": n, "player": player, "score": gain})
            expected.append((before.get(player), after[player], passed))
        if batch_start % 30 == 15:
            flush_redis()
        replies = api("POST", "/plays", body, include="movement").expect_status(200).json["plays"]
        assert [(r["previous_rank"], r["rank"], r["passed"]) for reply in replies for r in reply["results"]] == expected
