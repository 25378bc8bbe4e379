import random

from rankings.engine.redis import maintenance
from rankings.engine.verify import find_differences
from tests.fixtures import flush_redis


def get_sorted_set_size(board):
    return maintenance.read_marker(board.snapshot.uid, "all|0|", board.snapshot.order).size


def test_ranks_stay_exact_through_trims_and_large_score_changes(api, work):
    board, rng = api.create_board(ties="shared", keep_top=10, periods=["all"]), random.Random(4)
    scores = {f"p{n}": rng.choice([rng.randint(-131_071, 131_071), rng.randint(-3, 3)]) for n in range(1500)}
    board.record_plays(scores.items())
    for _ in range(3):
        work()
        assert get_sorted_set_size(board) == 110
        order = sorted(scores, key=lambda player: -scores[player])
        for player in [*order[8:12], *order[108:112], *rng.sample(order, 15), order[-1]]:
            entry = board.get_entry(player)
            rank = 1 + sum(score > scores[player] for score in scores.values())
            assert (entry["rank"], entry["score"], entry["rank_exact"]) == (rank, scores[player], True)
        new_scores = {player: rng.randint(-131_071, 1000) for player in order[:70]} | {order[-1]: 131_071}
        board.record_plays((player, score - scores[player]) for player, score in new_scores.items())
        scores |= new_scores
    assert list(find_differences(board.snapshot)) == []


def test_rank_among_large_close_scores_is_marked_inexact(api, work):
    board = api.create_board(ties="shared", keep_top=1, periods=["all"])
    board.record_plays((f"p{n}", 2**40 + n) for n in range(120))
    work()
    entry = board.get_entry("p0")
    assert (entry["rank"], entry["score"], entry["rank_exact"]) == (102, 2**40, False)
    assert board.get("/rank", score=2**40)["rank_exact"] is False
    assert board.get("/rank", score=2**30) == {"rank": 121, "total": 120, "rank_exact": True}


def test_ranking_loads_trimmed_and_grows_when_keep_top_is_removed(api, work):
    board = api.create_board(keep_top=1, periods=["all"])
    board.record_plays((f"p{n}", n) for n in range(300))
    flush_redis()
    work()
    assert get_sorted_set_size(board) == 101
    board("PATCH", "", {"keep_top": None}).expect_status(200)
    assert (len(board.list_rows()), get_sorted_set_size(board)) == (300, 300)
