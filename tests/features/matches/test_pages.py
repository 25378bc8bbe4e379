import itertools
import re

import pytest
import time_machine

from rankings.engine.read.selection import select_ranking
from rankings.features.matches import rating, results, summaries

PAST = "2020-03-04T12:00:00Z"
_ids = itertools.count()


def record_match(board, *sides, at=None, **fields):
    """Records a match and returns its id. Each of `sides` is a dict, or space-separated players in finishing order."""
    sides = [
        side if isinstance(side, dict) else {"players": side.split(), "place": place}
        for place, side in enumerate(sides, 1)
    ]
    body = {"id": f"m{next(_ids)}", "sides": sides, "played_at": at} | fields
    return board("POST", "/matches", body).expect_status(201).json["id"]


def build_side(player, points):
    return {"players": [player], "points": points}


def void_match(board, match_id):
    return board("PATCH", f"/matches/{match_id}", {"voided": True, "reason": "test"}).expect_status(200).json


def strip_times(page):
    return re.sub(r" \d+ \w{3} \d{4} \d\d:\d\d UTC", "", page.text)


def read_results(board, player, *ranking):
    return results.read_player_results(select_ranking(board.snapshot, *ranking), player)


def test_a_league_table_with_its_rules_and_matches(public, get_page):
    board = public(place_points=[3, 0], draw_points=1, tiebreaks=[{"name": "difference"}], countback=2)
    record_match(board, build_side("ana", 0), build_side("bo", 2))
    record_match(board, build_side("ana", 1), build_side("cy", 1))
    text = strip_times(get_page(board.url))
    assert "Player P W D L Difference Points 1 bo 1 1 0 0 2 3 2 cy 1 0 1 0 0 1 3 ana 2 0 1 1 -2 1" in text
    assert "Recent matches 1 ana 1 1 cy 1 1 bo 2 2 ana 0" in text
    assert "down: 3 · 0. Other places score nothing. A draw gives each side 1." in text
    assert "settled by: Difference. Countback: a tie goes to more first places, then more seconds" in text
    text = strip_times(get_page(f"{board.url}players/ana"))
    assert "Matches Drawn 1–1 vs cy 1 Lost 0–2 vs bo 0" in text
    assert "試 勝 分 敗 得失点差 ポイント" in get_page(board.url, lang="ja").text


def test_teams_and_merges_have_no_record(public, get_page, work):
    board = public(place_points=[3], teams=True)
    record_match(board, {"players": ["ana"], "place": 1, "team": "red"}, "bo")
    board("POST", "/merges", {"slug": "form", "period": "week", "weights": [1]}).expect_status(201)
    work()
    for path, query in itertools.product(["", "tv"], [{"of": "teams"}, {"period": "merge:form"}]):
        assert "P W D L" not in get_page(board.url + path, **query).text
    assert "Matches" not in get_page(f"{board.url}players/ana", period="merge:form").text
    assert "1 ana 1 1 0 0 3" in get_page(f"{board.url}players/red", of="teams").text


def test_each_period_shows_its_own_ratings_and_changes(public, get_page):
    board = public(operator="rating")
    record_match(board, "ana", "bo", at=PAST)
    void_match(board, record_match(board, "bo", "ana"))
    record_match(board, "ana", "bo")
    text = strip_times(get_page(board.url))
    assert "Recent matches 1 ana +15 2 bo −15 1 ana +16 2 bo −16 How" in text
    assert "everyone starts at 1,500, and a match moves a rating by up to 32" in text
    for period in ("week", "2020-W10"):
        assert "Recent matches 1 ana +16 2 bo −16 How" in strip_times(get_page(board.url, period=period))
    page = get_page(f"{board.url}players/bo")
    assert "Matches Lost vs ana 1,469 −15 Lost vs ana 1,484 −16" in strip_times(page)
    assert "From 1,500 to 1,469" in page.html


def test_openskill_changes_add_up_to_the_rating(public, get_page):
    board = public(operator="rating", rating={"system": "openskill"}, decimals=2)
    for order in itertools.permutations(["ana bo", "cy", "di"]):
        record_match(board, *order)
    points = results.compute_rating_points(read_results(board, "ana"), "ana")
    assert (len(points), points[0].score, points[-1].score) == (7, 0, 100 * board.get_entry("ana")["score"])
    assert "#3 of 3 vs di , cy with bo" in get_page(f"{board.url}players/ana").text
    assert "OpenSkill" in get_page(board.url).text


def test_head_to_head_compares_places_and_excludes_partners(public, get_page):
    board = public(place_points=[3, 1])
    record_match(board, "cy", "ana bo", "di", {"players": ["ed"], "place": None})
    record_match(board, {"players": ["ana"], "place": None}, {"players": ["ed"], "place": None}, "di")
    record_match(board, "ana", "di")
    text = get_page(f"{board.url}players/ana").text
    assert "Opponent P W D L di 3 2 0 1 ed 2 1 1 0 cy 1 0 0 1 " in text and "Did not finish vs di , ed" in text


def test_a_large_match_names_only_its_first_players(public, get_page, monkeypatch):
    monkeypatch.setattr(results, "MATCH_BATCH_SIZE", 1)
    monkeypatch.setattr(results, "MAX_PLAYERS", 15)
    board = public(operator="rating")
    for _ in range(3):
        record_match(board, "a b c d e", *"fghijk")
    assert "and 2 more 2 f" in (text := get_page(board.url).text) and "and 3 more" in text
    text = get_page(f"{board.url}players/k").text
    assert "The last 2 of 3 #7 of 7 vs a , b , c and 7 more" in text and "In the last 2 matches" in text


def test_hidden_and_erased_opponents_are_not_named(api, public, get_page):
    board = public(operator="rating")
    record_match(board, "ana cheat", "leaver", names={"cheat": "Secret One", "leaver": "Secret Two"})
    record_match(board, "cheat", "ana")
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    api("DELETE", "/players/leaver").expect_status(200, 204)
    for page in (get_page(board.url), get_page(f"{board.url}players/ana")):
        assert not re.search("cheat|leaver|Secret|erased", page.html)
        assert page.text.count("Anonymous") == 3 and "+16" in page.text


def test_a_player_with_too_few_matches_sees_them(public, get_page):
    board = public(operator="rating", min_attempts=3)
    record_match(board, "ana", "bo")
    text = get_page(f"{board.url}players/ana").text
    assert "It takes 3 matches to be ranked." in text and "Won vs bo" in text
    assert "Nobody is ranked yet It takes 3 matches" in get_page(board.url).text
    record_match(board, "cy", "bo")
    assert "1 cy +15" in get_page(board.url).text


@time_machine.travel("2030-01-01T00:00:00Z")
@pytest.mark.parametrize("changes_ratings", [True, False])
def test_a_notice_is_displayed_while_ratings_await_recomputation(public, get_page, work, monkeypatch, changes_ratings):
    monkeypatch.setattr(rating, "MAX_INLINE_RESULTS", 1)
    board = public(operator="rating", periods=["all"])
    first = record_match(board, "ana", "bo")
    record_match(board, "ana", "bo")
    pages = [board.url + page for page in ("", "players/ana", "tv", "embed")]
    assert not any("worked out again" in get_page(page).text for page in pages)
    assert void_match(board, first)["pending"]
    if not changes_ratings:
        board("PATCH", f"/matches/{first}", {"voided": False, "reason": "test"}).expect_status(200)
    for page in map(get_page, pages):
        assert "worked out again" in page.text and "1,531" in page.text and "+1" not in page.text
    work()
    assert not any("worked out again" in get_page(page).text for page in pages)
    assert "1 ana +16" in get_page(board.url).text


def test_recent_matches_are_limited_and_sorted_by_time(public, monkeypatch):
    monkeypatch.setattr(summaries, "RECENT_MATCHES", 2)
    board = public(place_points=[1], periods=["all", "season"])
    for day in (3, 1, 4, 2):
        record_match(board, f"day{day}", "bo", at=f"2020-03-0{day}T12:00:00Z")
    recent = summaries.list_recent_matches(select_ranking(board.snapshot))
    assert [summary.sides[0].players for summary in recent] == [("day4",), ("day3",)]
    assert summaries.list_recent_matches(select_ranking(board.snapshot, "season")) == []


def test_dropped_results_are_marked_and_the_chart_follows_those_that_count(public, get_page):
    board = public(count_best=2)
    board.record_plays(("ana", score) for score in (5, 3, 9, 5, 1))
    assert "Results 1 Dropped 5 Dropped 9 3 Dropped 5 " in strip_times(get_page(f"{board.url}players/ana"))
    points = results.compute_counted_points(select_ranking(board.snapshot), read_results(board, "ana"))
    assert [point.score for point in points] == [5, 8, 14, 14, 14]
    assert "Only a player's best 2 results count." in get_page(board.url).text


def test_where_low_wins_the_chart_starts_with_the_rank(public, get_page):
    board = public(count_best=2, order="low")
    board.record_play("ana", 70)
    assert "It takes 2 results to be ranked." in get_page(f"{board.url}players/ana").text
    board.record_plays([("ana", 75), ("ana", 68)])
    assert "From 145 to 138" in get_page(f"{board.url}players/ana").html


def test_a_long_history_still_lists_every_result_that_counts(public, get_page, monkeypatch):
    monkeypatch.setattr(results, "MAX_RESULTS", 2)
    board = public(count_best=2)
    board.record_plays(("ana", score) for score in (9, 4, 3, 8, 1))
    page = get_page(f"{board.url}players/ana")
    assert "The last 2 of 5 1 Dropped 8 9 " in strip_times(page)
    assert "How the results that count add up" in page.text and "From 9 to 17" in page.html


@pytest.mark.parametrize("rules", [{"operator": "rating"}, {"place_points": [9, 6], "count_best": 1}])
def test_an_old_period_is_found_behind_many_later_matches(public, monkeypatch, rules):
    monkeypatch.setattr(results, "SCANNED_PLAYS", 6)
    board = public(**rules)
    for sides in (("ana", "bo"), ("bo", "ana"), ("bo", "ana")):
        record_match(board, *sides, at=PAST)
    for _ in range(7):
        record_match(board, "cy", "ana")
    player_results = read_results(board, "ana", "2020-W10")
    assert [results.find_player_side(result.match, "ana").place for result in player_results.latest] == [2, 2, 1]
