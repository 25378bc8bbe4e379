"""Which tiers a ranking shows, and which a board may have."""

import csv
import io

import pytest

from rankings.engine.read.selection import select_ranking
from rankings.features.exports.service import export_award_list, export_ranking
from rankings.models import AwardList
from tests.features.awards.conftest import GOLD, THEN, WEEK, finalize_period, list_awards, list_winners

BRONZE_FIRST = [{"name": "bronze", "min_score": 100}, {"name": "gold", "min_score": 1000}]


def parse_csv_rows(stream):
    return list(csv.DictReader(io.StringIO(b"".join(stream).decode("utf-8-sig"))))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, [("a", "gold")]),
        ({"of": "teams"}, [("a", "banner")]),
        ({"segment": "country:KR"}, [("b", "gold")]),
        ({"segment": "device:pc"}, []),
    ],
)
def test_list_borders_page_export_and_awards_agree(nations, http, query, expected):
    finalize_period(nations)
    entries = nations.get("/entries", period=WEEK, **query)["entries"]
    assert [(entry["player"], entry["tier"]) for entry in entries if entry["tier"]] == expected
    exported = parse_csv_rows(export_ranking(select_ranking(nations.snapshot, WEEK, **query)))
    assert [(row["player"], row["tier"]) for row in exported if row["tier"]] == expected
    assert list_winners(nations, **query) == expected
    names = [tier for _, tier in expected]
    assert [border["tier"] for border in nations.get("/borders", period=WEEK, **query)["borders"]] == names
    page = http.get(f"/boards/{nations.slug}/", params={"period": WEEK} | query).raise_for_status().text
    assert [name for name in ("gold", "banner") if f">{name}<" in page] == names


def test_a_merge_shows_no_tier(api, work):
    board = api.create_board(tiers=[GOLD])
    board.record_play("a", 1, THEN)
    board("POST", "/merges", {"slug": "m", "period": "week", "weights": [1], "until": WEEK}).expect_status(201)
    work()
    assert (board.get_entry("a", period="merge:m")["tier"], board.get("/borders", period="merge:m")["borders"]) == (
        None,
        [],
    )


def test_segment_without_a_value_lists_awards_of_all_values(nations):
    assert finalize_period(nations)["total"] == 4
    for segment in ("country", "country:", ""):
        reply = nations.get("/awards", period=WEEK, segment=segment)
        actual = [(award["for"], award["segment"], award["rank"], award["player"]) for award in reply["awards"]]
        assert actual == [("segment:country", "country:JP", 1, "a"), ("segment:country", "country:KR", 1, "b")]
        assert reply["total"] == 2
    assert list_awards(nations, segment="country:FR") == []
    for query in ({"segment": "city"}, {"segment": "country", "of": "teams"}, {"of": "league"}):
        nations("GET", "/awards", period=WEEK, **query).expect_status(400)


def test_the_export_of_a_list_names_each_ranking(nations):
    finalize_period(nations)
    rows = parse_csv_rows(export_award_list(AwardList.objects.get()))
    assert [(row["for"], row["segment"], row["player"]) for row in rows] == [
        ("players", "", "a"),
        ("teams", "", "a"),
        ("segment:country", "country:JP", "a"),
        ("segment:country", "country:KR", "b"),
    ]
    assert len({row["id"] for row in rows}) == 4


def test_finalized_period_displays_its_award_lists_tiers(api, podium):
    season = api.create_season(podium, THEN, "2026-02-01T00:00:00Z", slug="s")
    finalize_period(podium, season)
    api("PATCH", "/seasons/s", {"tiers": [{"name": "cup", "top": 3}]}).expect_status(200)
    assert podium.get_entry("bo", period=season)["tier"] == "silver"
    podium("PATCH", "", {"tiers": [{"name": "jade", "top": 3}]}).expect_status(200)
    assert [podium.get_entry("bo", period=period)["tier"] for period in (WEEK, "all")] == ["silver", "jade"]
    finalize_period(podium, tiers="current")
    assert podium.get_entry("bo", period=WEEK)["tier"] == "jade"


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"tiers": BRONZE_FIRST}, "Nobody can reach 'gold'"),
        ({"tiers": BRONZE_FIRST[::-1], "order": "low"}, "Nobody can reach 'bronze'"),
        ({"tiers": [{"name": "a", "min_score": 5}, GOLD, {"name": "b", "min_score": "5.0"}]}, "Nobody can reach 'b'"),
        ({"tiers": [{"name": "all", "top_percent": 100}, BRONZE_FIRST[0]]}, "Nobody can reach 'bronze'"),
        ({"tiers": [GOLD | {"for": "league"}]}, "is for league"),
        ({"tiers": [GOLD | {"for": "country"}]}, "segment:NAME"),
        ({"tiers": [GOLD | {"for": "teams"}]}, "only these are ranked: players."),
        ({"tiers": [GOLD | {"for": "segment:contry"}], "segments": ["country"]}, "players, segment:country"),
    ],
)
def test_unreachable_tier_is_rejected_on_boards_and_seasons(api, fields, expected_text):
    assert expected_text in api("POST", "/boards", {"slug": "x"} | fields).expect_status(400).json["detail"]
    board = api.create_board(**fields | {"tiers": []})
    season = {"slug": "s", "starts_at": THEN, "ends_at": "2026-02-01T00:00:00Z", "boards": [board.slug]}
    assert (
        expected_text in api("POST", "/seasons", season | {"tiers": fields["tiers"]}).expect_status(400).json["detail"]
    )


def test_tiers_for_different_rankings_do_not_shadow_each_other(api):
    board = api.create_board(teams=True, tiers=[BRONZE_FIRST[0], BRONZE_FIRST[1] | {"for": "teams"}])
    board.record_play("a", 1000, team="t")
    assert (board.get_entry("a")["tier"], board.get_entry("t", of="teams")["tier"]) == ("bronze", "gold")
