import pytest

from rankings.engine.read.selection import select_ranking
from rankings.features.search import queries as search_queries
from rankings.features.search.indexing import index_board
from rankings.models import SearchTerm


@pytest.fixture(params=["read whole", "through the index", "before the index"])
def prepare_search(request, monkeypatch):
    """Returns a function that prepares a board for one of the search strategies."""
    if request.param != "read whole":
        monkeypatch.setattr(search_queries, "FULL_SCAN_LIMIT", 0)
        monkeypatch.setattr(search_queries, "FALLBACK_SCAN_LIMIT", 0)
    return lambda board: request.param == "through the index" and index_board(board.snapshot.id)


@pytest.fixture
def board(api, public, prepare_search):
    board = public(teams=True)
    for score, (player, name) in enumerate([("u1", "Ana"), ("u2", "Anatole"), ("u3", "ＺＯË"), ("u/4", "100%")]):
        board.record_play(player, score, name=name, team=f"t{score}", team_name=f"Crew {score}")
    api.create_board().record_play("elsewhere", 1, name="Anastasia")
    prepare_search(board)
    return board


def test_an_unambiguous_result_redirects_to_its_row(board, get_page):
    for search_text, player in {"ana": "u1", " ANAT ": "u2", "zoë": "u3", "u/4": "u/4", "100%": "u/4"}.items():
        page = get_page(board.url, q=search_text)
        assert (page.focus, len(page.rows)) == (player, 4)
    assert get_page(board.url, q="crew 2", of="teams").focus == "t2"


def test_other_matches_are_listed_if_they_are_ranked_here(api, board, get_page):
    assert get_page(board.url, q="an").players == ["u2", "u1"]
    api("PATCH", "/players/u2", {"hidden": True}).expect_status(200)
    for search_text in ("anat", "u2", "anastasia", "elsewhere", "_"):
        assert "Nobody in this ranking matches" in get_page(board.url, q=search_text).text


def test_truncated_results_display_a_notice(board, get_page, monkeypatch):
    monkeypatch.setattr(search_queries, "MAX_RESULTS", 2)
    page = get_page(board.url, q="u")
    assert len(page.rows) == 2 and "There may be more" in page.text


NAMES = {
    "Zoë van der Berg": ["zoe", "BERG", "der be", "vanderberg", "berg zoe", "zoe berg"],
    "サクラ": ["さくら", "ｻｸﾗ", "くら"],
    "山田 太郎": ["山田太郎", "太郎", "太郎　山田"],
    "佐藤花子": ["佐藤 花子", "花子"],
    "xX_DarkKnight_Xx": ["knight", "dark knight"],
    "Søren O'Neil-Straße": ["soren", "oneil", "strasse"],
    "🔥Иван Петров": ["петров", "🔥"],
    "!!!": ["!!"],
}


def test_any_word_is_found_whatever_its_accents_kana_or_spacing(public, prepare_search):
    board = public()
    for number, name in enumerate(NAMES):
        board.record_play(f"u{number}", 1, name=name)
    prepare_search(board)
    for name, searches in NAMES.items():
        assert {text: search_names(board, text) for text in searches} == {text: [name] for text in searches}


def search_names(board, text, **ranking_options):
    return [
        entry.name
        for entry in search_queries.search_ranking(select_ranking(board.snapshot, **ranking_options), text).entries
    ]


def test_new_names_are_found_and_old_ones_are_not(api, board, prepare_search):
    api("PATCH", "/players/u1", {"name": "Bea Stone"}).expect_status(200)
    api.create_board().record_play("u2", 1, name="Carl Rock")
    board.record_play("u3", 1, team="t2", team_name="Night Owls")
    prepare_search(board)
    assert [search_names(board, text) for text in ("stone", "rock", "ana")] == [["Bea Stone"], ["Carl Rock"], []]
    assert [search_names(board, text, of="teams") for text in ("owls", "crew 2")] == [["Night Owls"], []]
    assert not SearchTerm.objects.filter(term__startswith="ana").exists()


def test_many_equal_names_do_not_displace_an_exact_match(api, public, prepare_search, monkeypatch):
    monkeypatch.setattr(search_queries, "FEW_CANDIDATES", 2)
    monkeypatch.setattr(search_queries, "MAX_CANDIDATES", 30)
    other_board, board = api.create_board(), public()
    other_board.record_plays([(f"a{n}", 1) for n in range(110)], name="Alex")
    board.record_plays([(f"b{n}", 2) for n in range(25)], name="Sam Alex")
    board.record_play("z", 1, name="Alex")
    for each in (other_board, board):
        prepare_search(each)
    assert search_names(board, "alex") == ["Sam Alex"] * 19 + ["Alex"]


def test_the_admin_finds_players_of_every_board_and_hidden_ones(api, board):
    api("PATCH", "/players/u2", {"hidden": True, "name": "Anatole France"}).expect_status(200)
    assert search_queries.search_players("ana", 10)[0] == "u1"
    assert sorted(search_queries.search_players("ana", 10)) == ["elsewhere", "u1", "u2"]
    assert search_queries.search_players("france", 10) == ["u2"]


def test_only_name_prefixes_match_while_the_index_lags_the_log(public, get_page, work, monkeypatch):
    for limit in ("FULL_SCAN_LIMIT", "FALLBACK_SCAN_LIMIT"):
        monkeypatch.setattr(search_queries, limit, 0)
    monkeypatch.setattr(search_queries, "MAX_UNINDEXED_PLAYS", 3)
    board = public()
    board.record_play("u1", 1, name="Ana Lima")
    board.record_plays((f"p{n}", 1) for n in range(5))
    assert search_names(board, "ana") == ["Ana Lima"]
    assert "There may be more" in get_page(board.url, q="lima").text
    work()
    assert get_page(board.url, q="lima").focus == "u1"
