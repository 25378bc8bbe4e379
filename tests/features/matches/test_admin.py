import re
from html import unescape

import pytest
from django.utils.html import strip_tags

from players.models import Player
from rankings.features.boards.admin.presets import PRESETS
from rankings.features.matches import rating
from rankings.models import Board, Play, ScorekeeperLink, Standing
from rankings.web.admin.display import build_admin_url
from rankings.web.admin.site import site
from tests.admin_client import get_board_path, get_play_path, get_player_path
from tests.features.imports.test_admin import upload_file
from tests.features.scorekeeper.forms import build_match_form, build_player_choices
from tests.features.scorekeeper.test_links import LinkClient


def record_match(board, match_id, *players, **fields):
    sides = [{"players": [player], "place": place} for place, player in enumerate(players, 1)]
    board("POST", "/matches", {"id": match_id, "sides": sides} | fields).expect_status(201)


@pytest.mark.slow
def test_the_form_sets_keeps_and_changes_each_kind_of_match_board(manager, api):
    for preset in ("ladder", "football-league", "race-series"):
        manager.run_action(f"rankings/board/add/?preset={preset}", name=preset, slug=preset)
        assert PRESETS[preset].rules.items() <= api("GET", f"/boards/{preset}").json.items()
    board = api.create_board(operator="rating", rating={"k": 16})
    page = get_board_path(board, "change")
    assert "Nothing had been edited" in manager.run_action(page)
    manager.run_action(page, {"rating.start": 1000})
    assert board.get("")["rating"] == {"system": "elo", "k": 16, "start": 1000}
    assert "above 0" in manager.get_form_errors(page, {"rating.k": 0})["rating.k"]
    assert "takes matches" in manager.get_form_errors(page, max_score=5)["max_score"]
    manager.run_action(page, operator="openskill")
    assert board.get("")["rating"] == {"system": "openskill"}
    assert "first place" in manager.get_form_errors(page, operator="places")["place_points"]
    assert "no comma" in manager.get_form_errors(page, operator="places", place_points="1,000, 500")["place_points"]
    manager.run_action(page, operator="places", place_points="9,6,4", countback=3, count_best=11)
    rules = board.snapshot.rules
    assert (rules.operator, rules.rating, rules.place_points, rules.count_best) == ("sum", None, (9, 6, 4), 11)
    manager.run_action(page, operator="sum")
    assert not board.snapshot.rules.takes_matches


def test_a_match_is_entered_listed_corrected_voided_and_restored_as_one(moderator, api):
    board = api.create_board(place_points=[3], draw_points=1)
    entered = moderator.run_action(
        get_board_path(board, "enter"), build_match_form("+Ana", "+Ben", by="points", points=[2, 1]), id="m1"
    )
    assert "Played Won Drawn Lost" in entered and "1 Ana 3 1 1 0 0" in entered
    for query in ({}, {"q": "Ben"}, {"q": "m1"}, {"board": board.slug, "player": "Ben"}):
        listing = moderator.read_page("rankings/play/", **query)
        assert "m1 Ana beat Ben" in listing and "2–1" in listing and listing.count("Void") == 1
    correct = get_play_path("m1", "correct")
    assert "Nothing differs" in moderator.get_form_errors(correct, reason="Typo")["__all__"]
    assert (
        "has not played"
        in moderator.get_form_errors(correct, build_player_choices("sides-2-player", "Cy"), reason="Typo")["sides"]
    )
    page_text = moderator.run_action(
        correct, build_player_choices("sides-2-player", "+Cy") | {"sides-2-points": 2}, reason="Typo"
    )
    assert "Ben (place 2, points 1) → Ana (place 1, points 2); Cy (place 1, points 2)" in page_text
    assert board.list_rows() == [(1, "Ana", 1), (2, "Cy", 1)]
    moderator.run_action(get_play_path("m1", "void"), reason="Fixed")
    assert board.list_rows() == []
    moderator.run_action(get_play_path("m1", "restore"), reason="Was not")
    assert "Voided 1 match." in moderator.run_action(
        f"{get_player_path('Cy', 'void')}?board={board.slug}", reason="Cheat"
    )
    assert board.list_rows() == []


def test_a_match_with_an_erased_player_is_shown_and_corrected(manager, api):
    board = api.create_board(operator="rating")
    record_match(board, "m1", "gone", "ben")
    manager.run_action(get_player_path("gone", "delete"), reason="Asked")
    assert "an erased player beat ben" in manager.read_page("rankings/play/")
    assert "erased-" not in manager.read_page("players/player/") + manager.read_page("rankings/standing/")
    assert "ben" in manager.read_page("rankings/standing/")
    manager.run_action(get_play_path("m1", "correct"), {"sides-1-place": 2, "sides-2-place": 1}, reason="Swapped")
    assert board.list_rows() == [(1, "ben", 1516)]


def test_the_log_marks_results_that_count_best_drops(manager, api):
    board = api.create_board(count_best=1, periods=["all", "month"])
    for score, month in [(9, 1), (5, 1), (7, 2)]:
        board.record_play("ana", score, at=f"2024-0{month}-02T00:00:00Z")
    states = [strip_tags(site.get_model_admin(Play).state(item)).strip() for item in Play.objects.order_by("pk")]
    assert states == ["Counts", "Dropped Not among their best 1", "Counts Dropped in: All time"]
    record_match(api.create_board(place_points=[3], count_best=2), "m1", "ana", "ben")
    assert "Counts Where it is among a player's best 2" in manager.read_page("rankings/play/")


def test_a_pending_recomputation_is_reported_until_it_finishes(manager, api, work, monkeypatch):
    monkeypatch.setattr(rating, "MAX_INLINE_RESULTS", 0)
    board = api.create_board(operator="rating")
    for match_id in ("m1", "m2"):
        record_match(board, match_id, "ana", "ben")
    assert "being rated again" in manager.run_action(get_play_path("m1", "void"), reason="Cheat")
    assert "wait to be rated again" in manager.read_page("") and "Rating again" in manager.read_page("rankings/board/")
    work()
    assert "rated again" not in manager.read_page("") and "Rating again" not in manager.read_page("rankings/board/")


def test_a_file_of_matches_is_previewed_imported_and_downloaded(manager, api, work):
    board = api.create_board(place_points=[3])
    path, preview = upload_file(manager, board, "Home,Away,FTHG,FTAG\nAjax,PSV,2,0\n")
    assert "Ajax (place 1, points 2); PSV (place 2, points 0)" in preview and "Round columns" not in preview
    manager.run_action(f"{path}/preview/", start="Import")
    work()
    assert board.list_rows() == [(1, "Ajax", 3), (2, "PSV", 0)]
    assert "Ajax" in manager.download_file(get_board_path(board, "download_plays"))[1]


@pytest.mark.slow
def test_every_page_works_on_a_board_of_matches(staff_login, admin_urls, api):
    root = staff_login("superuser")
    for rules in (
        {"operator": "rating"},
        {"place_points": [3, 1], "count_best": 1},
        {"place_points": [3], "teams": True},
    ):
        board = api.create_board(**rules)
        record_match(board, "m1", "ana", "ben", "cy")
        primary_play = Play.objects.get(board_id=board.snapshot.id, is_match=True)
        keys = {
            Board: board.snapshot.id,
            Play: primary_play.pk,
            Player: "ben",
            Standing: Standing.objects.latest("pk").pk,
        }
        for model, key in keys.items():
            for page in ("change", *site.get_model_admin(model).pages):
                response = root.client.get(build_admin_url(model, page, key, board=board.slug))
                assert response.getvalue() and response.status_code == 200, (rules, model, page)
            assert root.client.get(build_admin_url(model)).status_code == 200


def test_two_players_are_merged_unless_they_share_a_match(manager, api):
    board = api.create_board(place_points=[3])
    record_match(board, "m1", "Ana", "ben")
    record_match(board, "m2", "ana", "Ana")
    record_match(board, "m3", "ana", "ben")
    merge = get_player_path("Ana", "merge")
    assert [item["id"] for item in manager.get(get_player_path("Ana", "others")).json()["players"]] == ["ana"]
    assert "Pick a player" in manager.get_form_errors(merge, into="anna", reason="Same")["into"]
    assert "same player" in manager.get_form_errors(merge, into="Ana", reason="Same")["into"]
    assert "Both played in the match 'm2'" in manager.get_form_errors(merge, into="ana", reason="Same")["__all__"]
    manager.run_action(get_play_path("m2", "void"), reason="Against herself")
    assert "Merged ids Ana" in manager.run_action(merge, build_player_choices("into", "=ana"), reason="Same")
    assert board.list_rows() == [(1, "ana", 6), (2, "ben", 0)]


def test_a_link_is_shown_once_named_on_its_entries_and_revoked(manager, api):
    board = api.create_board(operator="rating")
    response = manager.submit_form(f"rankings/scorekeeperlink/add/?board={board.slug}", name="Front desk")
    phone = LinkClient(unescape(re.search(r'copyable">http://localhost(.*?)<', response.text)[1]))
    link = f"rankings/scorekeeperlink/{ScorekeeperLink.objects.get(board=Board.objects.get()).pk}"
    assert "<svg" in response.context["facts"]["Or scan it"]
    assert "token=" not in manager.get(f"{link}/change/").text
    phone.submit_form(build_match_form("+Ana", "+Ben"))
    assert "Ana beat Ben" in manager.read_page(f"{link}/entries/")
    entered = get_play_path(Play.objects.get(is_match=True).play_id, "change")
    manager.run_action(f"{link}/revoke/")
    assert "Entered through the link Front desk" in manager.read_page(entered)
    assert "does not work" in phone.submit_form(build_match_form("Ana", "Ben"), 404)
