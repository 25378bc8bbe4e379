import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.utils.translation import trans_real
from django.utils.translation.template import templatize

from leaderboard_site.logs import redact_secrets
from players.models import Player
from rankings.features.scorekeeper import links
from rankings.features.scorekeeper.pages.views import build_link_url
from rankings.features.search.player_choice import PlayerChoice, resolve_player_choice
from rankings.models import Board, LinkEntry, Moderation, Play, ScorekeeperLink
from tests.admin_client import extract_text
from tests.features.scorekeeper.forms import build_match_form, build_score_form
from tests.web.pages.test_translations import MESSAGE


class LinkClient:
    def __init__(self, url):
        self.url, self.client = url, Client(enforce_csrf_checks=True, headers={"host": "localhost"})
        self.page = self.client.get(url)

    def submit_form(self, values, status=200):
        self.page = self.client.post(self.url, values, follow=True)
        assert self.page.status_code == status, extract_text(self.page)
        return extract_text(self.page)

    def build_undo_form(self):
        return {"undo": re.search(r'name="undo" value="(.*?)"', self.page.text)[1]}

    def get_suggestions(self, text=""):
        suggestions = self.client.get(self.url.replace("?", "players?") + f"&q={text}").json()
        return [player["id"] for player in suggestions["players"]], suggestions["can_add"]


def create_link_client(board):
    return LinkClient(build_link_url(links.create_link(Board.objects.get(slug=board.slug), "Front desk")[1]))


def get_logged_sides(board):
    return [tuple(side.values()) for side in board.get("/matches")["matches"][0]["sides"]]


def test_a_match_is_entered_on_a_private_board_and_its_result_shown(api):
    board = api.create_board(operator="rating", periods=["all"])
    scorekeeper = create_link_client(board)
    page_text = scorekeeper.submit_form(build_match_form("+Ana", "+Ben"))
    assert "Ana Win No. 1 · 1,516 +16" in page_text and "Ben Loss No. 2 · 1,484 -16" in page_text
    assert board.list_rows() == [(1, "Ana", 1516), (2, "Ben", 1484)]
    assert scorekeeper.client.get(f"/boards/{board.slug}/?{scorekeeper.url.partition('?')[2]}").status_code == 404


def test_every_kind_of_result(api):
    board = api.create_board(place_points=[10, 6, 4], teams=True)
    scorekeeper = create_link_client(board)
    scorekeeper.submit_form(build_match_form("+a,+b", "+c,+d", winner="draw", team=["Red", "Blue"]))
    assert get_logged_sides(board) == [(["a", "b"], 1, "Red"), (["c", "d"], 1, "Blue")]
    assert "a Loss (0)" in scorekeeper.submit_form(
        build_match_form("a", "=c", by="points", points=[0, 2], team=["red", ""])
    )
    assert get_logged_sides(board) == [(["a"], 2, 0, "Red"), (["c"], 1, 2)]
    assert "a Did not finish" in scorekeeper.submit_form(
        build_match_form("d", "a", "b", by="places", retired=["", "on", ""])
    )
    assert get_logged_sides(board) == [(["d"], 1), (["a"], None), (["b"], 2)]
    scorekeeper.submit_form(build_match_form("a", "b", "c", by="places", place=[3, 1, 1]))
    assert get_logged_sides(board) == [(["a"], 3), (["b"], 1), (["c"], 1)]


def test_an_invalid_match_displays_an_error_and_stores_nothing(api):
    scorekeeper = create_link_client(api.create_board(operator="rating"))
    for values, reason in [
        (build_match_form("+a"), "at least two sides"),
        (build_match_form("+a", "+b", winner=""), "Say who won"),
        (build_match_form("+a", "+b", by="points", points=[1, ""]), "every side its points"),
        (build_match_form("+a", "+b", by="points", points=[1, "NaN"]), "Enter a number"),
        (build_match_form("+a", "+b", by="places", place=[2, ""]), "every finisher a place"),
        (build_match_form("+a", "+b", " ", by="points", points=[1, 2, 3]), "a result and no player"),
        (build_match_form("+Cy", "+cy"), "“cy” is in the match twice"),
        (build_match_form("+a", "b"), "“b” has not played here"),
        (build_match_form("+a", "+b\x00"), "control characters"),
        (build_match_form("+a", ",".join(f"+p{number}" for number in range(200))), "up to 200 players"),
    ]:
        assert reason in scorekeeper.submit_form(values, 400)
    assert not Play.objects.exists() and not Player.objects.exists()


def test_a_score_follows_its_boards_rules(api):
    board = api.create_board(display="duration", decimals=3, operator="best", order="low", min_score=1)
    scorekeeper = create_link_client(board)
    assert "ana 1:23.040 No. 1" in scorekeeper.submit_form(build_score_form("+ana", "1:23.04"))
    assert "outside this board's limits" in scorekeeper.submit_form(build_score_form("ana", "0.5"), 400)
    assert board.list_rows() == [(1, "ana", Decimal("83.040"))]


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_variant_spelling_resolves_to_the_existing_player(api, work, is_indexed):
    board = api.create_board()
    board.record_play("ana", 1)
    board.record_play("77", 1, name="Zoë van Berg")
    api.create_board().record_play("anabel", 1)
    if is_indexed:
        work()
    scorekeeper = create_link_client(board)
    assert scorekeeper.get_suggestions() == (["ana", "77"], False)
    assert [scorekeeper.get_suggestions(text) for text in ("Ana", "Anab", "berg")] == [
        (["ana"], False),
        ([], True),
        (["77"], True),
    ]
    for typed in ("Ana", "+ANA", "+ａｎａ ", "+zoe vanberg"):
        scorekeeper.submit_form(build_score_form(typed, 1))
    assert [(entry["name"], entry["score"]) for entry in board.get("/entries")["entries"]] == [
        ("ana", 4),
        ("Zoë van Berg", 2),
    ]
    assert Player.objects.count() == 3


def test_ambiguous_foreign_and_hidden_players_are_rejected(api):
    board, other = api.create_board(), api.create_board()
    board.record_plays([("1", 1), ("2", 1)], name="Alex")
    board.record_play("cheat", 1)
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    other.record_play("1001", 1, name="Marta")
    other.record_play("ben", 1)
    scorekeeper = create_link_client(board)
    assert "Several players" in scorekeeper.submit_form(build_score_form("+alex", 1), 400)
    assert scorekeeper.get_suggestions("che") == ([], True) and "cannot be entered" in scorekeeper.submit_form(
        build_score_form("+Cheat", 1), 400
    )
    assert "has not played here" in scorekeeper.submit_form(build_score_form("=1001", 1), 400)
    assert "is taken" in scorekeeper.submit_form(build_score_form("+1001", 1), 400)
    for player in ("=2", "+Ben", "+Marta"):
        scorekeeper.submit_form(build_score_form(player, 5))
    assert [player for _, player, _ in board.list_rows()] == ["2", "ben", "Marta", "1"]


def test_a_merged_id_leads_only_to_a_player_of_the_links_board(api):
    board, other = api.create_board(), api.create_board()
    board.record_plays([("benn", 1), ("ben", 1)])
    other.record_plays([("1001", 1), ("2002", 1)], name="Marta")
    for player, into in [("benn", "ben"), ("1001", "2002")]:
        api("POST", "/player-merges", {"player": player, "into": into}).expect_status(200)
    scorekeeper = create_link_client(board)
    page_text = scorekeeper.submit_form(build_score_form("+1001", 1), 400)
    assert "is taken" in page_text and "Marta" not in page_text
    scorekeeper.submit_form(build_score_form("+benn", 1))
    assert board.list_rows() == [(1, "ben", 3)]


def test_two_spellings_that_are_added_at_once_make_one_player(api):
    board = api.create_board()
    choices = [PlayerChoice(text, is_new=True) for text in ("Ana", "ana", "Anna")]
    # None of them has been entered yet.
    assert [resolve_player_choice(board.snapshot, choice, by_admin=False) for choice in choices] == [
        "Ana",
        "Ana",
        "Anna",
    ]


def test_duplicate_submissions_count_once(api):
    board = api.create_board(place_points=[3])
    scorekeeper, values = create_link_client(board), build_match_form("+Ana", "+Ben")

    def post_form(_):
        try:
            return LinkClient(scorekeeper.url).client.post(scorekeeper.url, values).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(post_form, range(4))) == {303}
    assert board.list_rows() == [(1, "Ana", 3), (2, "Ben", 0)]
    changed = values | {"sides-winner": "2"}
    assert "sent before" in scorekeeper.submit_form(changed, 409)
    scorekeeper.submit_form(changed | {"form_id": re.search(r'name="form_id" value="(.*?)"', scorekeeper.page.text)[1]})
    assert board.list_rows() == [(1, "Ana", 3), (2, "Ben", 3)]


def test_undo_is_limited_to_the_devices_last_entry_idempotent_and_logged(api):
    board = api.create_board(operator="rating", periods=["all"])
    scorekeeper = create_link_client(board)
    other_device = LinkClient(scorekeeper.url)
    scorekeeper.submit_form(build_match_form("+Ana", "+Ben"))
    first = scorekeeper.build_undo_form()
    scorekeeper.submit_form(build_match_form("+Anna", "Ben"))
    last = scorekeeper.build_undo_form()
    other_device.submit_form(build_match_form("+Cy", "+Di"))
    assert "Only your last entry" in other_device.submit_form(last, 409)
    for _ in range(2):
        assert "Undone" in scorekeeper.submit_form(last)
    assert "Only your last entry" in scorekeeper.submit_form(first, 409)
    assert board.get_entry("Ben")["score"] == 1484 and scorekeeper.get_suggestions("An")[0] == ["Ana"]
    assert list(Moderation.objects.values_list("actor", "action")) == [("link Front desk", "void match")]


def test_undo_is_rejected_for_moderated_and_old_entries(api, clock):
    board = api.create_board()
    scorekeeper = create_link_client(board)

    def enter_and_moderate(*changes, undone_first=False):
        scorekeeper.submit_form(build_score_form("+ana", 1))
        undo = scorekeeper.build_undo_form()
        if undone_first:
            scorekeeper.submit_form(undo)
        for change in changes:
            board("PATCH", f"/plays/{undo['undo']}", change | {"reason": "Checked"}).expect_status(200)
        return undo

    for changes in ([{"score": 10}], [{"voided": True}, {"voided": False}]):
        assert "Only the organiser" in scorekeeper.submit_form(enter_and_moderate(*changes), 409)
    assert "Only the organiser" in scorekeeper.submit_form(
        enter_and_moderate({"voided": False}, undone_first=True), 409
    )
    undo = enter_and_moderate()
    clock.set_time("01-10T13:00")
    assert "Only the organiser" in scorekeeper.submit_form(undo, 409)
    assert board.list_rows() == [(1, "ana", 13)]


def test_the_secret_stays_out_of_referers_caches_logs_and_tables(api):
    scorekeeper = create_link_client(api.create_board())
    secret = scorekeeper.url.partition("=")[2]
    assert (scorekeeper.page["Referrer-Policy"], scorekeeper.page["Cache-Control"]) == ("no-referrer", "no-store")
    assert secret not in redact_secrets(f"GET {scorekeeper.url}") + str(ScorekeeperLink.objects.values())


def test_a_link_has_a_rate_limit(api, monkeypatch):
    monkeypatch.setattr(links, "CHANGES_PER_MINUTE", 1)
    scorekeeper = create_link_client(api.create_board())
    # Of three, two fall in one minute.
    statuses = [scorekeeper.client.post(scorekeeper.url, build_score_form("+ana", 1)).status_code for _ in range(3)]
    assert 429 in statuses and Play.objects.count() == statuses.count(303)


def test_merging_erasing_and_deleting_cover_what_a_link_stores(api):
    board = api.create_board(operator="rating")
    scorekeeper = create_link_client(board)
    scorekeeper.submit_form(build_match_form("+Lin", "+Benn"))
    api("POST", "/player-merges", {"player": "Benn", "into": "Ben"}).expect_status(200)
    api("DELETE", "/players/Lin").expect_status(204)
    page_text = extract_text(scorekeeper.client.get(scorekeeper.url))
    assert "— Win" in page_text and "Ben Loss" in page_text and "Lin" not in page_text
    assert LinkEntry.objects.get().play_id == Play.objects.get(is_match=True).play_id
    board("DELETE").expect_status(204)
    assert "This link does not work" in scorekeeper.submit_form(build_match_form("+a", "+b"), 404)
    assert not ScorekeeperLink.objects.exists() and not LinkEntry.objects.exists()


def test_every_message_has_a_japanese_translation(api):
    root = Path(__file__).parents[3]
    sources = [templatize(path.read_text()) for path in root.glob("templates/scorekeeper/*.html")]
    for pattern in ("features/scorekeeper/**/*.py", "features/search/player_choice.py", "web/inputs.py"):
        sources += [path.read_text() for path in root.glob(f"rankings/{pattern}")]
    messages = {message_match[2] for source in sources for message_match in MESSAGE.finditer(source)}
    assert len(messages) > 50
    assert {message for message in messages if message not in trans_real.translation("ja")._catalog} == set()
    scorekeeper = LinkClient(create_link_client(api.create_board()).url + "&lang=ja")
    assert "「ana」はこのボードにいません" in scorekeeper.submit_form(build_score_form("ana", 1), 400)
