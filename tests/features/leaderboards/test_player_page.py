import pytest

from rankings.engine.read.selection import select_ranking
from rankings.features.history import career


def list_progress_scores(board, player, *ranking):
    return [point.score for point in career.compute_progress(select_ranking(board.snapshot, *ranking), player)]


def test_rank_percentile_and_gaps(public, get_page):
    board = public(10, tiers=[{"name": "Gold", "top": 1}, {"name": "Silver", "top": 3}])
    page = get_page(f"{board.url}players/p6")
    assert "Rank 6 Top 60% Score 50 Gap to rank 5 11 Gap to Silver 31" in page.text
    assert page.players == ["p4", "p5", "p6", "p7", "p8"]
    assert "Gap to" not in get_page(f"{board.url}players/p1").text


@pytest.mark.parametrize(
    ("rules", "gap"),
    [
        ({"ties": "first"}, "11"),
        ({"ties": "first", "decimals": 2}, "10.01"),
        ({"ties": "shared"}, "10"),
        ({"ties": "dense"}, "10"),
        ({"ties": "shared", "tiebreaks": [{"name": "goals"}]}, "11"),
    ],
)
def test_scoring_the_gap_wins_the_nearest_tier(public, get_page, rules, gap):
    board = public(tiers=[{"name": "Gold", "top": 3}, {"name": "Finisher", "min_score": 1000}], **rules)
    goals = {"tiebreaks": {"goals": 1}} if "tiebreaks" in rules else {}
    board.record_plays([("a", 500), ("b", 400), ("c", 300)], **goals)
    board.record_play("d", 290)
    assert f"Gap to rank 3 {gap} Gap to Gold {gap} " in get_page(f"{board.url}players/d").text
    board.record_play("d", float(gap))
    entry = board.get("/players/d")["entry"]
    assert (entry["rank"], entry["tier"]) == (3, "Gold")


def test_the_next_rank_skips_tied_entries(public, get_page):
    board = public(ties="shared", order="low")
    board.record_plays([("a", 1), ("b", 1), ("c", 4), ("d", 4)])
    assert "Gap to rank 1 3" in get_page(f"{board.url}players/d").text


def test_outside_the_top_the_gap_is_to_its_last_rank(public, get_page):
    text = get_page(f"{public(10, keep_top=3, ties='shared').url}players/p8").text
    assert "Rank 8 Top 80% · outside the top 3 Score 30 Gap to rank 3 50" in text


def test_any_id_has_a_page(public, get_page):
    board, ids = public(), ["a/b", "x/../y/", "50% ?#&+", "横綱", '"><b>']
    board.record_plays((player, 1) for player in ids)
    links = dict.fromkeys(link for link in get_page(board.url).links if "/players/" in link)
    assert [get_page(link).focus for link in links] == ids


def test_hidden_players_and_those_of_other_boards_return_404(api, public, get_page):
    board = public(2)
    api.create_board().record_play("stranger", 1, name="Secret Name")
    api("PATCH", "/players/p1", {"hidden": True}).expect_status(200)
    for player in ("p1", "stranger", "nobody"):
        assert "Nobody with this id" in get_page(f"{board.url}players/{player}", 404).text


def test_past_periods_and_the_latest_awards(public, get_page):
    board = public(tiers=[{"name": "Gold", "top": 1, "reward": "cup"}, {"name": "Tin", "top": 9}])
    board.record_play("ana", 5, at="2020-03-04T12:00:00Z")
    board("POST", "/awards/finalize", period="2020-W10").expect_status(200)
    assert "Gold Week 10, 2020 · cup #1" in get_page(f"{board.url}players/ana").text
    board.record_play("bo", 7, at="2020-03-04T12:00:00Z")
    board("POST", "/awards/finalize", period="2020-W10").expect_status(200)
    text = get_page(f"{board.url}players/ana", period="week").text
    assert "Not ranked in this period" in text and "Week 10, 2020 #2 of 2 5" in text
    assert "Tin Week 10, 2020 #2" in text and "Gold" not in text


def test_progress_is_computed_from_a_bounded_number_of_plays(public, get_page, monkeypatch):
    monkeypatch.setattr(career, "RECENT_PLAYS", 4)
    board = public(segments=["mode"])
    board.record_plays([("ana", 1), ("ana", 2)], at="2020-03-04T12:00:00Z")
    board.record_plays([("ana", 10), ("aaa", 5), ("ana", 20), ("bo", 5)])
    board.record_play("ana", 30, segments={"mode": "hard"})
    board("PATCH", f"/plays/{board.record_play('ana', 999)['id']}", {"voided": True, "reason": "test"}).expect_status(
        200
    )
    assert list_progress_scores(board, "ana") == [13, 33, 63]
    assert list_progress_scores(board, "ana", "2020-W10") == [1, 3]
    assert list_progress_scores(board, "ana", "all", "mode:hard") == [30]
    assert "From 13 to 63" in get_page(f"{board.url}players/ana").html


def test_progress_of_a_ratio_and_of_single_scores(public):
    ratio, best = public(operator="ratio", decimals=2), public(operator="best")
    for board in (ratio, best):
        board.record_plays([("ana", 1), ("ana", 0), ("ana", 1)])
    assert list_progress_scores(ratio, "ana") == [100, 50, 67]
    assert list_progress_scores(best, "ana") == [1, 0, 1]


def test_a_team_keeps_its_name_in_an_empty_week_and_has_no_merge(public, get_page):
    board = public(teams=True)
    board.record_play("red", 5, at="2020-03-04T12:00:00Z", team="red", team_name="The Reds")
    board("POST", "/merges", {"slug": "form", "period": "week", "weights": [1]}).expect_status(201)
    team = get_page(f"{board.url}players/red", of="teams", period="week")
    assert "<h1><bdi>The Reds</bdi></h1>" in team.html and "Not ranked in this period" in team.text
    assert not any("merge:" in link for link in team.links)
    assert f"{board.url}players/red?period=merge:form" in get_page(f"{board.url}players/red").links
    get_page(f"{board.url}players/blue", 404, of="teams")
