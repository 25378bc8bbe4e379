from tests.features.leagues.conftest import FIRST, IN_SECOND, LEAGUE

WIN = {"name": "Winner", "top": 1, "for": "league", "reward": {"gems": 50}}


def test_a_cohort_page_displays_zones_and_past_seats(public, get_page, clock):
    board = public(9, league=LEAGUE, tiers=[WIN])
    clock.set_time(IN_SECOND)
    assert "Their first play joins a cohort in silver." in get_page(f"{board.url}league/p4").text
    board.record_plays([("p1", 1), ("p4", 5), ("p7", 9)])
    page = get_page(f"{board.url}league/p4")
    assert (page.rows, page.focus) == ([("1", "p7", "9"), ("2", "p4", "5"), ("3", "p1", "1")], "p4")
    assert "Up to gold 1 p7 Winner 9 Staying in silver 2 p4 5 ▼ Down to bronze 3 p1 1" in page.text
    assert "Week 2, 2090 · #1 in bronze ▲ Promoted to silver" in page.text and "Ends in 6d 12h" in page.text
    assert "gold 0 players silver 3 players bronze 0 players" in page.text
    assert f"{board.url}league/p4?period={FIRST}" in page.links
    assert get_page(f"{board.url}league/p4", period=FIRST).players == ["p4", "p5", "p6"]
    assert "silverに昇格" in get_page(f"{board.url}league/p4", lang="ja").text


def test_board_and_player_pages_link_to_the_league(public, get_page, clock):
    board = public(12, league=LEAGUE, tiers=[WIN])
    assert f"{board.url}league" in get_page(board.url, period="all").links
    assert f"{board.url}league/p2" in get_page(f"{board.url}players/p2").links
    assert "bronze Winner Top 1 · gems 50 12 players" in get_page(f"{board.url}league").text
    assert get_page(f"{board.url}league", q="p5").focus == "p5"
    assert f"{board.url}league/p11" in get_page(f"{board.url}league", q="p").links
    assert "Nobody in this ranking matches" in get_page(f"{board.url}league", q="<b>").text


def test_a_division_omits_tiers_that_its_own_tiers_override(public, get_page, clock):
    cup = {"name": "Cup", "top": 1, "for": "league", "division": "bronze"}
    board = public(3, league=LEAGUE, tiers=[cup, WIN, {"name": "Second", "top": 2, "for": "league"}])
    cohort = get_page(f"{board.url}league/p1").text
    assert "Cup Top 1" in cohort and "Second Top 2" in cohort and "Winner" not in cohort
    assert get_page(f"{board.url}league").text.count("Winner Top 1") == 2  # in silver and in gold


def test_league_pages_omit_hidden_players_and_private_boards(api, public, get_page, clock):
    board = public(3, league=LEAGUE)
    api("PATCH", "/players/p1", {"hidden": True}).expect_status(200)
    assert get_page(f"{board.url}league/p2").players == ["p2", "p3"]
    for path in (f"{board.url}league/p1", f"{board.url}league/stranger", f"{public().url}league"):
        get_page(path, 404)
    get_page(f"/boards/{api.create_board(league=LEAGUE).slug}/league", 404)
    get_page(f"{board.url}league", 400, period="all")
