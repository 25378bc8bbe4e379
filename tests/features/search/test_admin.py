from rankings.models import Board
from rankings.web.admin.display import build_admin_url


def read_search_results(moderator, board, text):
    return moderator.read_page(build_admin_url(Board, "ranking", board.snapshot.id).removeprefix("/admin/"), find=text)


def test_equal_names_on_another_board_do_not_displace_results(moderator, api):
    api.create_board().record_plays([(f"a{n}", 1) for n in range(110)], name="Alex")
    board = api.create_board()
    board.record_play("z", 7, name="Zoë Alex")
    assert "1 Zoë Alex z 7" in read_search_results(moderator, board, "alex")
    assert "Zoë Alex" in moderator.read_page("players/player/", q="alex zoe")


def test_a_truncated_search_is_reported(moderator, api):
    board = api.create_board()
    board.record_plays([(f"a{n}", 1) for n in range(21)], name="Alex")
    assert "There may be more matches" in read_search_results(moderator, board, "alex")
    assert "There may be more matches" not in read_search_results(moderator, board, "a7")
