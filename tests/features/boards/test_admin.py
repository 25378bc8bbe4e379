from decimal import Decimal

import pytest
from django.db import connection

from rankings.features.boards import service as board_setup
from rankings.features.boards.admin.form import BoardForm
from rankings.features.boards.admin.presets import PRESETS
from rankings.models import Board, Play, Rebuild
from rankings.rules.board import Rules
from rankings.web.admin.forms import MAX_LISTED_BOARDS
from tests.admin_client import get_board_path, get_form

EVERY_RULE = {
    "operator": "ratio",
    "order": "low",
    "ties": "shared",
    "decimals": 2,
    "rounding": "up",
    "display": "duration",
    "periods": ["month", "year", "all", "day"],
    "late_limit": 0,
    "timezone": "Asia/Tokyo",
    "day_starts_at": "04:30",
    "week_starts_on": "sunday",
    "min_score": -5,
    "max_score": 1000.25,
    "scoring": {"kills": 100, "deaths": -0.5},
    "min_attempts": 3,
    "tiebreaks": [{"name": "laps", "order": "low"}],
    "segments": ["country", "platform"],
    "teams": True,
    "tiers": [
        {"name": "<b>Gold", "top": 1, "reward": {"gems": 1.5, "title": "横綱"}},
        {"name": "Silver", "top_percent": 12.5, "reward": "A hat"},
        {"name": "Bronze", "min_score": 0, "reward": "100"},
        {"name": "Tin", "min_score": 9, "reward": 100},
    ],
    "finalize_after": None,
    "keep_top": 10,
}


def test_every_rule_has_a_field(rf):
    assert set(Rules.__struct_fields__) <= {name.partition(".")[0] for name in BoardForm(rf.get("/"), {}).fields}


@pytest.mark.slow
def test_each_preset_creates_a_board(manager, api):
    for preset in PRESETS:
        assert PRESETS[preset].title in manager.read_page("rankings/board/add/")
        manager.run_action(f"rankings/board/add/?preset={preset}", name=preset, slug=preset)
    trial = api("GET", "/boards/time-trial").json
    assert [trial[rule] for rule in ("operator", "order", "decimals", "display")] == ["best", "low", 3, "duration"]
    assert api("GET", "/boards/weekly-points").json["periods"] == ["week", "all"]
    assert api("GET", "/boards/win-rate").json["operator"] == "ratio"


def test_saving_or_copying_an_untouched_form_keeps_every_rule(manager, api):
    board = api.create_board(**EVERY_RULE)
    rules = board.snapshot.rules
    manager.run_action(get_board_path(board))
    assert (board.snapshot.rules, board.snapshot.generation) == (rules, 0)
    manager.run_action(get_board_path(board, "copy"), slug="twin")
    assert Board.objects.get(slug="twin").rules == rules


def test_lists_are_entered_as_rows(manager, api):
    rows = {
        "tiers-name": ["Gold", "", "Rest"],
        "tiers-by": ["top", "top", "top_percent"],
        "tiers-limit": ["3", "", "50.5"],
        "tiers-reward": ['{"gems": 5}', "", ""],
        "scoring-name": ["kills"],
        "scoring-points": ["10"],
    }
    manager.run_action("rankings/board/add/?preset=blank", rows, name="Rows", slug="rows")
    board_json = api("GET", "/boards/rows").json
    assert board_json["scoring"] == {"kills": 10}
    assert board_json["tiers"] == [
        {"name": "Gold", "top": 3, "reward": {"gems": 5}},
        {"name": "Rest", "top_percent": Decimal("50.5")},
    ]


@pytest.mark.slow
def test_an_error_is_reported_on_its_field_and_stores_nothing(manager, api):
    api.create_board(slug="taken")
    tier = {"tiers-name": "Gold", "tiers-limit": "1"}
    for values, field, expected_text in [
        ({"slug": "taken"}, "slug", "taken"),
        ({"slug": "No Spaces"}, "slug", "lower-case"),
        ({"ties": "dense", "keep_top": 5}, "keep_top", "dense"),
        ({"min_score": 2, "max_score": 1}, "min_score", "Highest score"),
        ({"max_score": "1e999"}, "max_score", "digits"),
        ({"timezone": "Mars/Olympus"}, "timezone", "IANA"),
        ({"segments-name": "score"}, "__all__", "taken by another field"),
        ({"segments-name": list("abcd")}, "segments", "at most 3"),
        ({"scoring-name": ["a", "a"], "scoring-points": [1, 2]}, "scoring", "twice"),
        (tier | {"tiers-limit": ""}, "tiers", "Row 1, Limit"),
        (tier | {"tiers-limit": "1.5"}, "tiers", "Row 1, “Top ranks”: must be a whole number."),
        (tier | {"tiers-reward": "{gems}"}, "tiers", "not valid JSON"),
        (tier | {"tiers-reward": "[" * 5000}, "tiers", "Row 1, Reward"),
    ]:
        errors = manager.get_form_errors("rankings/board/add/?preset=blank", {"name": "New", "slug": "new"} | values)
        assert expected_text in errors.get(field, ""), errors
        assert "`" not in str(errors)
    assert Board.objects.count() == 1


def test_new_rules_rebuild_the_board_outside_any_transaction(manager, api, monkeypatch):
    board = api.create_board()
    board.record_plays([("ana", 5), ("ana", 4), ("bo", 6)])
    in_transaction, continue_rebuild = [], board_setup.continue_rebuild
    monkeypatch.setattr(
        board_setup,
        "continue_rebuild",
        lambda board_tx: (in_transaction.append(connection.in_atomic_block), continue_rebuild(board_tx)),
    )
    manager.run_action(get_board_path(board), operator="best")
    assert board.list_rows() == [(1, "bo", 6), (2, "ana", 5)]
    assert in_transaction == [False]
    assert "Saved." in manager.read_page(get_board_path(board, "history"))


def test_a_rebuild_and_its_failure_are_displayed(manager, api):
    board = api.create_board()
    Rebuild.objects.create(board_id=board.snapshot.id, hides_board=True)
    assert "Rebuilding" in manager.read_page(get_board_path(board))
    Rebuild.objects.update(error="A total is too large.")
    for path in ("", "rankings/board/", get_board_path(board)):
        assert "A total is too large." in manager.read_page(path)


def test_deleting_asks_for_the_slug_and_lists_no_rows(manager, api):
    board = api.create_board()
    board.record_plays([("ana", 5), ("bo", 6)])
    delete = get_board_path(board, "delete")
    board("POST", "/voids", {"player": "bo", "period": "all", "reason": "Bot"}).expect_status(200)
    assert "2 plays" in manager.read_page(delete) and "1 moderation record" in manager.read_page(delete)
    assert "slug" in manager.get_form_errors(delete, slug="another")
    manager.run_action(delete, slug=board.slug)
    board("GET").expect_status(404)
    assert not Play.objects.exists()


def test_board_fields_use_autocomplete_with_many_boards(manager, api):
    last = [api.create_board(slug=f"many-{number:02}") for number in range(MAX_LISTED_BOARDS + 1)][-1]
    for path in ("rankings/season/add/", "rankings/merge/add/", "players/apikey/add/", "rankings/play/"):
        assert last.slug not in manager.get(path).text
    response = manager.get(
        "autocomplete/", app_label="rankings", model_name="season", field_name="boards", term=last.slug
    )
    assert response.json()["results"] == [{"id": str(last.snapshot.id), "text": last.slug}]
    manager.run_action(f"rankings/merge/add/?board={last.slug}", slug="form", weights="1")
    assert last.get("/merges/form")["weights"] == [1]


def test_weights_may_have_commas_between_them(manager, api):
    board = api.create_board()
    add = f"rankings/merge/add/?board={board.slug}"
    for slug, weights in {"tight": "1,0.75,0.5", "spaced": "1, 0.75, 0.5", "plain": "1 0.75 0.5"}.items():
        manager.run_action(add, slug=slug, weights=weights)
        assert board.get(f"/merges/{slug}")["weights"] == [1, Decimal("0.75"), Decimal("0.5")]
    assert "with a point" in manager.get_form_errors(add, slug="comma", weights="1,5 2,5")["weights"]
    assert "lower-case" in manager.get_form_errors(add, slug="No Slug", weights="1")["slug"]
    assert manager.get_form_errors(add, slug="long", weights="1 " * 61)["weights"] == "Can have at most 60."


def test_a_reward_that_only_starts_like_json_is_text(manager, api):
    board, rewards = api.create_board(), ["[VIP] badge", "[1st] prize", '"Best" hat', "[限定] 称号"]
    rows = {"tiers-name": list("ABCD"), "tiers-by": ["top"] * 4, "tiers-limit": [1, 2, 3, 4], "tiers-reward": rewards}
    manager.run_action(get_board_path(board), rows)
    assert [tier.reward for tier in board.snapshot.rules.tiers] == rewards
    assert "JSON" in manager.get_form_errors(get_board_path(board), rows | {"tiers-reward": ["[1, 2"]})["tiers"]


def test_the_form_collapses_sections_with_default_values(manager, api):
    def list_expanded_sections(path):
        return [
            part.name
            for part in get_form(manager.get(path)).build_admin_form()
            if part.name and not part.is_collapsible
        ]

    assert list_expanded_sections("rankings/board/add/?preset=high-score") == ["Ranking", "Periods"]
    assert list_expanded_sections("rankings/board/add/?preset=time-trial")[2:] == [
        "Decimals, times and limits of scores"
    ]
    assert list_expanded_sections(get_board_path(api.create_board(teams=True, keep_top=5)))[2:] == [
        "Segments and teams",
        "Size",
    ]
