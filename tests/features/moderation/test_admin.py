import json
from decimal import Decimal

from django.contrib.admin.models import LogEntry
from django.contrib.admin.utils import quote
from django.contrib.sessions.models import Session
from django.db import connection
from django.test.utils import CaptureQueriesContext

from players.models import Player
from rankings.models import Moderation, Play, Standing
from rankings.web.admin.display import build_admin_url
from tests.admin_client import NEW_PLAYER, extract_text, get_board_path, get_play_path, get_player_path


def test_a_score_sent_twice_counts_once(moderator, api):
    board = api.create_board(max_score=100, late_limit=60, timezone="Asia/Tokyo")
    enter = get_board_path(board, "enter")
    assert (
        "above the board's “Highest score”"
        in moderator.get_form_errors(enter, NEW_PLAYER, player="ana", score=101)["score"]
    )
    values = moderator.read_form(enter) | NEW_PLAYER | {"player": "ana", "score": 7, "played_at": "2024-01-01T09:00"}
    moderator.post(enter, values, follow=True)
    assert "already in" in moderator.run_action(enter, id=values["id"], player="ana", score=7)
    assert "another score" in moderator.get_form_errors(enter, values, score=8)["id"]
    (play,) = board.get("/plays")["plays"]
    assert (play["score"], play["played_at"]) == (7, "2024-01-01T00:00:00Z")
    assert play["metadata"] == {"entered_by": "moderator"}


def test_the_score_form_follows_the_boards_rules(moderator, api):
    rules = {"scoring": {"kills": 10}, "tiebreaks": [{"name": "laps"}], "segments": ["country"], "teams": True}
    board = api.create_board(operator="ratio", **rules)
    values = {"facts.kills": 6, "tiebreaks.laps": 2, "segments.country": "JP", "team": "red", "attempts": 3}
    moderator.run_action(get_board_path(board, "enter"), values | NEW_PLAYER, player="ana", id="first")
    assert board.list_rows(segment="country:JP") == [(1, "ana", 20)]
    assert "1 red 20 2 3" in moderator.read_page(get_board_path(board, "ranking"), of="teams")
    moderator.run_action(get_play_path("first", "correct"), {"facts.kills": 3}, reason="Miscounted")
    assert board.list_rows(of="teams") == [(1, "red", 10)]


def test_times_are_typed_and_read_as_durations(moderator, api):
    board = api.create_board(display="duration", decimals=3)
    assert "1:23.040" in moderator.run_action(get_board_path(board, "enter"), NEW_PLAYER, player="ana", score="1:23.04")
    assert board.list_rows() == [(1, "ana", Decimal("83.040"))]
    assert "score" in moderator.get_form_errors(get_board_path(board, "enter"), player="ana", score="1:xx")


def test_a_play_is_voided_restored_and_corrected_with_a_reason(moderator, api):
    board = api.create_board()
    board.record_play("ana", 5, id="one")
    assert "reason" in moderator.get_form_errors(get_play_path("one", "void"))
    moderator.run_action(get_play_path("one", "void"), reason="Cheated")
    assert board.list_rows() == []
    moderator.run_action(get_play_path("one", "restore"), reason="Did not")
    assert "decimal" in moderator.get_form_errors(get_play_path("one", "correct"), score="1.5", reason="Typo")["score"]
    assert "score: 5 → 8 Typo" in moderator.run_action(get_play_path("one", "correct"), score=8, reason="Typo")
    assert board.list_rows() == [(1, "ana", 8)]
    record = moderator.read_page("rankings/moderation/", q="ana")
    assert all(f"{action} by moderator" in record for action in ("void", "restore", "correct"))
    assert "Cheated" in moderator.read_page(f"rankings/moderation/{Moderation.objects.get(action='void').pk}/change/")


def test_moderating_from_a_rankings_row_returns_to_it(moderator, api):
    board = api.create_board()
    board.record_play("ana", 5, at="2024-01-02T00:00:00Z")
    board.record_play("ana", 3, at="2024-01-09T00:00:00Z")
    ranking = f"/admin/{get_board_path(board, 'ranking')}?period=2024-W01"
    void = build_admin_url(Player, "void", "ana", board=board.slug, period="2024-W01", next=ranking)
    assert void.replace("&", "&amp;") in moderator.client.get(ranking).text
    assert moderator.submit_form(void.removeprefix("/admin/"), reason="Bot").redirect_chain == [(ranking, 302)]
    assert board.list_rows() == [(1, "ana", 3)]
    external_redirect = moderator.submit_form(get_player_path("ana", "hide") + "?next=//example.com/", reason="Bot")
    assert external_redirect.redirect_chain == [(build_admin_url(Player, "change", "ana"), 302)]


def test_periods_are_selected_by_label(manager, api):
    board = api.create_board(periods=["all", "season"], tiers=[{"name": "Gold", "top": 1}], finalize_after=None)
    api.create_season(board, "2024-01-01T00:00:00Z", "2024-02-01T00:00:00Z", slug="cup-1", name="Winter Cup")
    board.record_play("ana", 5, at="2024-01-02T00:00:00Z")
    board.record_play("ana", 3, at="2024-03-02T00:00:00Z")
    option = '<option value="season:cup-1">Winter Cup</option>'
    assert option in manager.get(get_board_path(board, "ranking")).text
    assert "Winter Cup: 1 player" in manager.read_page(get_board_path(board, "ranking"), period="season")
    for path in ("rankings/awardlist/add/", get_player_path("ana", "void")):
        second_step = manager.submit_form(path, board=board.snapshot.id)
        assert option in second_step.text and "season:" not in extract_text(second_step)
    manager.run_action(f"{get_player_path('ana', 'void')}?board={board.slug}", period="season:cup-1", reason="Bot")
    assert board.list_rows() == [(1, "ana", 3)]


def test_a_ranking_is_paginated_searched_and_reports_an_invalid_period(moderator, api):
    board = api.create_board(keep_top=55)
    board.record_plays([(f"p{number}", 1000 - number) for number in range(1, 61)])
    board.record_play("p58", 0, name="Ｚed")
    ranking = get_board_path(board, "ranking")
    assert "51 p51 949" in moderator.read_page(ranking, start=51)
    around = moderator.read_page(ranking, find="p20")
    assert "15 p15" in around and "25 p25" in around and "p26" not in around
    assert "58 Ｚed p58 942" in moderator.read_page(ranking, find="ze")
    assert "names no period" in moderator.read_page(ranking, period="soon")
    assert "Nobody is ranked" in moderator.read_page(ranking, period="2001-W01")


def test_a_player_with_special_characters_in_the_id_is_renamed_hidden_and_exported(moderator, api):
    board, player = api.create_board(), "a/b_2F?<i>#%"
    board.record_play(player, 5)
    moderator.run_action(get_player_path(player, "rename"), name="<b>Ana", reason="Rude")
    assert board.get_entry(player)["name"] == "<b>Ana"
    for path in ("players/player/?q=<B>an", "rankings/play/", get_board_path(board, "ranking"), ""):
        page = moderator.get(path).text
        assert "&lt;" in page and "<b>Ana" not in page and "<i>" not in page
    assert "All time 1 of 1 5" in moderator.read_page(get_player_path(player, "change"))
    moderator.run_action(get_player_path(player, "hide"), reason="Bot")
    assert board.list_rows() == []
    assert player in moderator.read_page("players/player/", state="hidden")
    moderator.run_action(get_player_path(player, "unhide"), reason="Human")
    assert board.list_rows() == [(1, player, 5)]
    exported = json.loads(moderator.submit_form(get_player_path(player, "export"), reason="Asked").content)
    assert exported["boards"][0]["plays"][0]["score"] == 5
    assert Moderation.objects.filter(action="export", player=player, reason="Asked").exists()


def test_erasure_leaves_no_player_data_in_admin_logs_or_sessions(manager, api):
    board, player = api.create_board(), "erased-id"
    for page, values in [
        (
            get_board_path(board, "enter"),
            NEW_PLAYER | {"player": player, "name": "Erased Name", "score": 1, "id": f"{player}-1"},
        ),
        (get_player_path(player, "rename"), {"name": "Erased Again"}),
        (get_player_path(player, "hide"), {}),
        (get_player_path(player, "delete"), {}),
    ]:
        assert manager.post(page, values | {"reason": "Asked"}).status_code == 302
    assert manager.get(f"players/player/{quote(player)}/history/").status_code == 404
    sessions = [session.get_decoded() for session in Session.objects.all()]
    stored = [list(LogEntry.objects.values()), list(Moderation.objects.values()), sessions, manager.read_page("")]
    assert "The player was erased." in stored[-1]
    assert not any(trace in str(stored) for trace in (player, "Erased Name", "Erased Again"))
    assert not Player.objects.exists()


def test_large_lists_run_no_count_and_accept_no_other_filter_or_ordering(manager, api):
    board = api.create_board()
    board.record_plays([(f"p{number:02}", number) for number in range(60)])
    for path in ("players/player/", "rankings/play/", "rankings/standing/", "rankings/moderation/"):
        with CaptureQueriesContext(connection) as queries:
            first = manager.read_page(path)
            assert manager.read_page(path, o="2.3.4") == first
            manager.read_page(path, q="p07")
        assert not [query for query in queries if "COUNT(" in query["sql"]]
    assert "p55" not in manager.read_page("players/player/")
    assert "p55" in manager.read_page("players/player/", p=2)
    assert manager.get("rankings/play/", score__gt=5).status_code == 400
    for query in ({"q": "p07"}, {"q": Play.objects.get(player="p07").play_id}, {"player": "p07", "board": board.slug}):
        assert [play.player_id for play in manager.get("rankings/play/", **query).context["cl"].result_list] == ["p07"]
    standing = Standing.objects.get(entrant="p07", ranking__period="all")
    assert "Ranking all Score 7" in manager.read_page(f"rankings/standing/{standing.pk}/change/")


def test_a_search_matches_both_play_ids_and_player_ids(moderator, api):
    board = api.create_board()
    board.record_play("1001", 5, id="7", name="Ana")
    board.record_play("2002", 6, id="1001", name="Ben")
    board.record_play("3003", 7, id="8")
    page_text = moderator.read_page("rankings/play/", q="1001")
    assert "7 Ana 1001" in page_text and "1001 Ben 2002" in page_text and "3003" not in page_text


def test_correct_changes_attempts_and_tiebreaks_and_needs_a_fact(moderator, api):
    board = api.create_board(operator="ratio", scoring={"kills": 10}, tiebreaks=[{"name": "laps"}], teams=True)
    board.record_play("ana", None, id="one", facts={"kills": 6}, attempts=3, tiebreaks={"laps": 2}, team="red")
    correct = get_play_path("one", "correct")
    assert "at least one fact" in moderator.get_form_errors(correct, {"facts.kills": ""}, reason="Typo")["__all__"]
    assert "Nothing differs" in moderator.get_form_errors(correct, reason="Typo")["__all__"]
    page_text = moderator.run_action(correct, {"tiebreaks.laps": 5}, attempts=2, reason="Typo")
    assert "attempts: 3 → 2" in page_text and "tiebreaks: laps 2 → laps 5" in page_text
    entry = board.get_entry("ana")
    assert (entry["score"], entry["attempts"], entry["tiebreaks"]) == (30, 2, {"laps": 5})
    assert board.list_rows(of="teams") == [(1, "red", 30)]


def test_a_no_op_is_not_reported_as_a_success(manager, admin_urls):
    for page in ("player hide", "play void", "apikey revoke"):
        assert "Nothing was done" not in manager.run_action(admin_urls[page].removeprefix("/admin/"), reason="Bot")
    for page in ("player hide", "play void", "apikey revoke", "season end", "webhook test", "delivery redeliver"):
        response = manager.client.post(admin_urls[page], {"reason": "Bot"}, follow=True)
        assert "Nothing was done" in response.text and 'class="success"' not in response.text, page
    assert "Nothing had been edited" in manager.run_action(admin_urls["merge change"].removeprefix("/admin/"))
    assert "hidden: no → yes" in manager.read_page("rankings/moderation/")
