from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.site.server.test_stalls import lock_boards


def build_plays(boards, number, score=1):
    return [{"board": board.slug, "id": number, "player": f"p{number % 3}", "score": score} for board in boards]


def test_multi_board_writes_in_opposite_order_are_atomic_and_do_not_deadlock(served_api):
    boards = [served_api.create_board(), served_api.create_board(), served_api.create_board(max_score=1)]

    def send_plays(number):
        selected_boards = [boards, boards[::-1], boards[1:]][number % 3]
        return served_api(
            "POST", "/plays", build_plays(selected_boards, number, score=2 if number % 10 == 0 else 1)
        ).status

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(send_plays, range(90))) == ([400] + [200] * 9) * 9
    assert [sum(score for *_, score in board.list_rows()) for board in boards] == [54, 81, 81]


@pytest.mark.slow
def test_a_multi_board_write_is_not_stored_after_a_lock_timeout(shared_stack, served_api):
    boards = [served_api.create_board(), served_api.create_board()]
    served_api("POST", "/plays", build_plays(boards, 0)).expect_status(200)
    with lock_boards(shared_stack):
        assert served_api("POST", "/plays", build_plays(boards, 1)).expect_status(503).json["code"] == "busy"
    assert [board.list_rows() for board in boards] == [[(1, "p0", 1)]] * 2
