from datetime import UTC, datetime, timedelta

import pytest
import segno
import time_machine

from rankings.auth import keys
from rankings.engine.read import sources
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.leaderboards.pages import contexts
from rankings.models import Board, Rebuild
from tests.fixtures import reset_process_state

PAST = "2020-03-04T12:00:00Z"


def test_the_front_page_pages_through_public_boards(api, public, get_page, monkeypatch):
    monkeypatch.setattr(contexts, "BOARDS_PER_PAGE", 2)
    assert "No public boards yet" in get_page("/").text
    public(4, name="Alpha"), public(name="Beta"), public(name="Gamma"), api.create_board(name="Backstage")
    first = get_page("/").text
    assert "Alpha All time · 4 players 1 p1 40 2 p2 30 3 p3 20 This week Ends in" in first
    assert "Beta" in first and "Gamma" not in first and "Backstage" not in first
    assert "Gamma" in get_page("/", page=2).text
    assert "Alpha" not in get_page("/", q="gam").text


def test_page_and_rank_parameters_select_rows(public, get_page):
    board = public(60)
    assert get_page(board.url).players == [f"p{n}" for n in range(1, 26)]
    assert get_page(board.url, page=3).rows[0] == ("51", "p51", "100")
    assert get_page(board.url, page=99).players[-1] == "p60"
    around = get_page(board.url, rank=30)
    assert (around.focus, around.players[0], around.players[-1]) == ("p30", "p18", "p42")
    assert get_page(board.url, rank=5000).focus == "p60"


def test_a_dense_rank_is_not_a_position(public, get_page):
    board = public(ties="dense")
    board.record_plays([("a", 9), ("b", 9), ("c", 9), ("d", 5), ("e", 1)])
    assert get_page(board.url, rank=2).focus == "d"


@pytest.mark.parametrize(
    ("rules", "score", "expected"),
    [
        ({}, 1234567, "1,234,567"),
        ({"decimals": 2}, "-1234.5", "-1,234.50"),
        ({"decimals": 3, "display": "duration"}, "83.04", "1:23.040"),
        ({"display": "duration"}, 3725, "1:02:05"),
    ],
)
def test_scores_are_formatted(public, get_page, rules, score, expected):
    board = public(**rules)
    board.record_play("ana", score)
    assert get_page(board.url).rows == [("1", "ana", expected)]


def test_segments_teams_and_tiebreaks(public, get_page):
    board = public(segments=["country"], teams=True, tiebreaks=[{"name": "goal_difference"}])
    board.record_play(
        "ana", 5, segments={"country": "JP"}, team="red", team_name="Reds", tiebreaks={"goal_difference": 7}
    )
    board.record_play("bo", 9, segments={"country": "BR"}, team="red")
    assert '<option value="country:JP"' in get_page(board.url).html
    japan = get_page(board.url, segment="country:JP")
    assert japan.players == ["ana"] and "goal difference Score 1 ana 7 5" in japan.text
    assert f"{board.url}?segment=country:JP&period=week" in japan.links
    assert get_page(board.url, of="teams").rows == [("1", "red", "14")]
    assert "Reds" in get_page(f"{board.url}players/red", of="teams").text


def test_seasons_and_the_archive(api, public, get_page):
    board, now = public(), datetime.now(UTC)
    old = api.create_season(board, "2020-01-01T00:00:00Z", "2020-06-01T00:00:00Z", name="Spring")
    api.create_season(board, (now - timedelta(1)).isoformat(), (now + timedelta(2.1)).isoformat(), name="Now")
    board.record_play("ana", 1, at=PAST)
    running = get_page(board.url, period="season")
    assert "Ends in 2d 2h" in running.text and "Nobody is ranked yet" in running.text
    assert f"{board.url}?period={old}" in running.links
    assert "Spring 1 Jan 2020 – 31 May 2020 1 player" in get_page(f"{board.url}archive").text
    assert f"{board.url}?period=2020-W10" in get_page(f"{board.url}archive", kind="week").links
    ended = get_page(board.url, period="2020-W10")
    assert "Ended" in ended.text and ended.players == ["ana"]


def test_tiers_show_their_borders(public, get_page):
    tiers = [{"name": "Gold", "top": 2, "reward": {"gems": 1000}}, {"name": "Pass", "min_score": 55}]
    text = get_page(public(10, tiers=tiers).url).text
    assert "Gold Top 2 · gems 1,000 90" in text and "Pass 55 or better 60" in text


def test_ranks_and_borders_beyond_keep_top_are_marked_approximate(public, get_page):
    tiers = [{"name": "Half", "top_percent": 50}, {"name": "Pass", "min_score": 95}]
    board = public(40, keep_top=5, tiers=tiers)
    page = get_page(board.url, q="p30")
    assert page.focus == "p30" and "about 30 p30 outside the top 5" in page.text
    assert "Half Top 50% about 210" in page.text and "Pass 95 or better about 100" in page.text
    assert "The list ends at the top 5" in get_page(board.url).text


def test_a_merge_returns_503_until_computed_and_omits_hidden_players(api, public, get_page, work):
    board = public(3)
    board("POST", "/merges", {"slug": "form", "period": "week", "weights": [1.5]}).expect_status(201)
    waiting = get_page(board.url, 503, period="merge:form")
    assert "Counting the scores" in waiting.text and waiting.headers["Retry-After"]
    work()
    assert get_page(board.url, period="merge:form", q="p2").rows[1] == ("2", "p2", "30.0")
    api("PATCH", "/players/p1", {"hidden": True}).expect_status(200)
    assert get_page(board.url, period="merge:form").players == ["p2", "p3"]
    assert get_page(board.url, period="merge:form", q="p1").players == []


def test_a_rebuild_that_hides_the_board_returns_503(public, get_page):
    board = public(1)
    with open_board_transaction(board.snapshot.id) as board_tx:
        Rebuild.objects.create(board_id=board_tx.board.id, hides_board=True)
        board_tx.bump_revision()
    assert "Counting the scores" in get_page(board.url, 503).text
    assert "Counting the scores" in get_page("/").text


def test_a_large_ranking_missing_from_redis_displays_only_rows(public, get_page, work, monkeypatch):
    board = public(10)
    monkeypatch.setattr(sources, "INLINE_LOAD_LIMIT", 5)
    monkeypatch.setattr(sources, "SMALL_RANKING_LIMIT", 5)
    reset_process_state()
    page = get_page(board.url)
    assert len(page.rows) == 10 and "Score distribution" not in page.text
    assert "Loading the ranking" in get_page(board.url, 503, q="p3").text
    work()
    assert "Score distribution" in get_page(board.url).text


def test_invalid_urls_name_the_invalid_parameter(public, get_page):
    board = public(1)
    invalid_parameters = {
        "period": "soon",
        "page": "0",
        "rank": "x",
        "segment": "a:b",
        "of": "teams",
        "q": "\0",
        "player": "x" * 200,
    }
    for name, value in invalid_parameters.items():
        assert f"Check {name} in the address" in get_page(board.url, 400, **{name: value}).text
    assert "no such period" in get_page(board.url, 404, period="merge:none").text
    assert "Not on the sheet" in get_page("/nowhere", 404).text
    assert get_page(board.url, utm_source="chat", segment="").players == ["p1"]


def test_the_embed_and_the_wall_screen(public, get_page):
    board = public(15)
    assert get_page(f"{board.url}embed", limit=3).players == ["p1", "p2", "p3"]
    assert 'url=?page=2"' in get_page(f"{board.url}tv").html
    last = get_page(f"{board.url}tv", page=2)
    assert last.players[0] == "p11" and "url=?period=week&amp;cycle=1" in last.html
    assert 'url=?period=week"' in get_page(f"{board.url}tv", page=2, period="week").html


def test_the_embed_always_includes_the_requested_player(public, get_page):
    board, trimmed = public(15), public(15, keep_top=5)
    assert get_page(f"{board.url}embed", limit=4, player="p15").players == ["p12", "p13", "p14", "p15"]
    assert get_page(f"{board.url}embed", limit=4, player="p1").players == ["p1", "p2", "p3", "p4"]
    assert get_page(f"{trimmed.url}embed", limit=3, player="p12").players == ["p1", "p2", "p12"]
    assert get_page(f"{trimmed.url}embed", limit=3, player="nobody").players == ["p1", "p2", "p3"]


def test_japanese_by_header_or_by_link(public, get_page):
    board = public(2)
    assert "通算 2人" in get_page(board.url, headers={"Accept-Language": "ja"}).text
    page = get_page(board.url, lang="ja")
    assert page.headers["Content-Language"] == "ja" and f"{board.url}players/p1?lang=ja" in page.links
    assert "All time" in get_page(board.url, headers={"Accept-Language": "ja"}, lang="en").text


def test_the_wall_screen_skips_empty_periods(api, public, get_page):
    board = public(2, periods=["all", "season", "week"])
    api.create_season(board, "2020-01-01T00:00:00Z", "2020-06-01T00:00:00Z")
    assert "url=?period=week&amp;cycle=1" in get_page(f"{board.url}tv").html
    assert "url=?period=all&amp;cycle=1" in get_page(f"{board.url}tv", period="week", cycle=1).html
    assert 'url=?"' in get_page(f"{public().url}tv").html


@time_machine.travel("2030-01-16T09:30:00Z")
def test_a_merge_displays_its_time_and_weights(public, get_page, work):
    board = public(3)
    board("POST", "/merges", {"slug": "form", "period": "week", "weights": [10, 0.75]}).expect_status(201)
    work()
    for page in ("", "embed", "tv", "players/p1"):
        text = get_page(board.url + page, period="merge:form").text
        assert "As of 16 Jan 2030 09:30 UTC" in text and "Live" not in text
        assert "The sum of: Week 3, 2030 × 10 · Week 2, 2030 × 0.75" in text


def test_the_qr_code_is_only_for_public_boards_and_omits_the_view_token(public, get_page):
    board = public(2)
    token = keys.create_view_token(Board.objects.get(slug=board.slug), "lobby")[1]

    def render_qr_code(url):
        return segno.make_qr(url).svg_inline(dark="#000", light="#fff", omitsize=True)

    tv_url, url = f"{board.url}tv", f"http://localhost{board.url}"
    assert render_qr_code(url) in get_page(tv_url, view=token, theme="dark", period="week", cycle=1).html
    assert render_qr_code(f"{url}?period=week") in get_page(tv_url, period="week").html
    for host in ("a.localhost", "b.localhost"):
        assert render_qr_code(f"http://{host}{board.url}") in get_page(tv_url, headers={"Host": host}).html
    board("PATCH", body={"public": False}).expect_status(200)
    assert "<svg" not in get_page(tv_url, view=token).html
