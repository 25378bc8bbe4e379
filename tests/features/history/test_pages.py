import re

import pytest

from rankings.features.demo.service import create_demo

TIERS = [{"name": "gold", "top": 1}, {"name": "silver", "top": 3}]


def parse_chart_lines(page):
    """Returns the CSS classes and vertices of each line of the chart."""
    polylines = re.findall(r'<polyline class="([^"]*)" points="([^"]*)"', page.html)
    return [
        (css_class, [tuple(map(float, vertex.split(","))) for vertex in points.split()])
        for css_class, points in polylines
    ]


def get_movers_text(page):
    return page.text.partition("Since yesterday ")[2].partition(" Score distribution")[0]


def test_borders_are_charted_with_those_of_the_previous_period(public, get_page, clock, work):
    board = public(3, periods=["week"], tiers=TIERS, finalize_after=None)
    work()
    assert "Borders over time" not in get_page(board.url).text
    clock.set_time("01-16T00:01")
    work()
    clock.set_time("01-19T12:00")
    board.record_plays([("p1", 50), ("p2", 20)])
    work()
    page = get_page(board.url)
    assert "Dashed: Week 2, 2090, with its last borders gold 30 silver 10" in page.text
    assert parse_chart_lines(page) == [
        ("line past", [(7.1, 50), (100, 50)]),
        ("line", [(50, 0), (50, 0)]),
        ("line past", [(7.1, 100), (100, 100)]),
        ("line", [(50, 75), (50, 75)]),
    ]
    assert [css_class for css_class, _ in parse_chart_lines(get_page(board.url, period="2090-W02"))] == ["line", "line"]
    assert "ボーダーの推移" in get_page(board.url, lang="ja").text


def test_movers_compare_with_the_start_of_the_day_and_omit_hidden_players(api, public, get_page, clock, work):
    board = public(5, periods=["week"])
    work()
    board.record_play("p5", 100)
    assert get_movers_text(get_page(board.url)) == ""
    clock.set_time("01-10T00:00")
    work()
    clock.set_time("01-10T09:00")
    board.record_plays([("p4", 25), ("new", 1)])
    work()
    assert get_movers_text(get_page(board.url)) == "p4 #3 ▲ 2 new #6 New p2 #4 ▼ 1 p3 #5 ▼ 1"
    api("PATCH", "/players/p5", {"hidden": True}).expect_status(200)
    assert get_movers_text(get_page(board.url)) == "p4 #2 ▲ 2 new #5 New p2 #3 ▼ 1 p3 #4 ▼ 1"


def test_a_teams_page_lists_its_members_a_page_at_a_time(public, get_page):
    board = public(teams=True)
    board.record_plays(((f"p{n}", 100 - n) for n in range(1, 28)), team="wolves")
    board.record_play("p27", 500, team="bears")
    page = get_page(f"{board.url}players/wolves", of="teams", page=2)
    assert page.rows[-2:] == [("26", "p26", "74"), ("27", "p27", "73")]
    assert f"{board.url}players/p27" in page.links
    assert "Members" not in get_page(f"{board.url}players/p27").text


@pytest.mark.slow
def test_the_demo_has_a_chart_from_the_start(get_page):
    create_demo()
    assert [len(vertices) > 30 for _, vertices in parse_chart_lines(get_page("/boards/demo/"))] == [True] * 4
    page = get_page("/boards/demo/", period="week")
    assert max(len(vertices) for css_class, vertices in parse_chart_lines(page) if css_class == "line past") >= 20
