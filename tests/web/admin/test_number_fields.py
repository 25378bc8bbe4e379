"""Number fields in the admin's forms."""

from decimal import Decimal

from rankings.models import Merge, Season
from tests.admin_client import get_board_path, get_play_path
from tests.features.scorekeeper.forms import build_player_choices

TIME_TRIAL = {"operator": "best", "order": "low", "decimals": 3, "display": "duration"}


def build_tier_row(limit, by="min_score"):
    return {"tiers-name": "Sub-minute", "tiers-by": by, "tiers-limit": limit}


def test_board_form_parses_and_shows_durations(manager, api):
    board = api.create_board(**TIME_TRIAL)
    page = get_board_path(board, "change")
    manager.run_action(page, build_tier_row("1:00.000"), min_score="30.5", max_score="1:02:03")
    rules = board.snapshot.rules
    assert (rules.tiers[0].min_score, rules.min_score, rules.max_score) == (60, Decimal("30.5"), 3723)
    values = manager.read_form(page)
    assert [values[name][0] for name in ("tiers-limit", "min_score", "max_score")] == [
        "1:00.000",
        "0:30.500",
        "1:02:03.000",
    ]
    assert "Nothing had been edited" in manager.run_action(page)
    assert "Enter a number" in manager.get_form_errors(page, build_tier_row("1:00", by="top"))["tiers"]
    assert "Enter a time" in manager.get_form_errors(page, min_score="59,123")["min_score"]
    assert "whole number" in manager.get_form_errors(page, late_limit="1:00")["late_limit"]


def test_board_form_accepts_durations_only_with_the_duration_display(manager, api):
    board = api.create_board()
    page = get_board_path(board, "change")
    assert "Enter a number" in manager.get_form_errors(page, max_score="1:00")["max_score"]
    manager.run_action(page, max_score="1:00", display="duration")
    manager.run_action(page, display="number")
    assert manager.read_form(page)["max_score"] == ["60"]
    manager.run_action(page, max_score="1,000")
    assert board.snapshot.rules.max_score == 1000


def test_season_form_uses_the_score_format_of_its_boards(manager, api):
    values = build_tier_row("1:00.000") | {"starts_at": "2090-01-01T00:00", "ends_at": "2090-02-01T00:00"}
    values |= {"name": "Winter", "slug": "winter"}
    number_board, duration_board = (
        api.create_board(periods=["season"]),
        api.create_board(periods=["season"], **TIME_TRIAL),
    )
    assert (
        "Enter a number"
        in manager.get_form_errors("rankings/season/add/", values, boards=number_board.snapshot.id)["tiers"]
    )
    manager.run_action("rankings/season/add/", values, boards=duration_board.snapshot.id)
    assert api("GET", "/seasons/winter").json["tiers"][0]["min_score"] == 60
    assert manager.read_form(f"rankings/season/{Season.objects.get().pk}/change/")["tiers-limit"][0] == "1:00.000"


def test_merge_form_rejects_decimal_commas(manager, api):
    page = f"rankings/merge/add/?board={api.create_board().slug}"
    assert "with a point" in manager.get_form_errors(page, slug="form", weights="1,5, 1,25")["weights"]
    manager.run_action(page, slug="form", weights="1.5, 1.25")
    assert list(Merge.objects.get().spec.weights) == [1.5, 1.25]


def test_entry_and_correction_forms_parse_and_show_durations(moderator, api):
    board = api.create_board(tiebreaks=[{"name": "laps"}], **TIME_TRIAL)
    moderator.run_action(
        get_board_path(board, "enter"), build_player_choices("player", "+ana"), score="1:05.2", id="p1"
    )
    page = get_play_path("p1", "correct")
    assert moderator.read_form(page)["score"] == ["1:05.200"]
    assert (
        "whole number" in moderator.get_form_errors(page, {"tiebreaks.laps": "1:30"}, reason="Typo")["tiebreaks.laps"]
    )
    moderator.run_action(page, score="1:00.000", reason="Typo")
    assert board.list_rows() == [(1, "ana", 60)]


def test_board_form_clears_fields_of_nested_rules(manager, api):
    limits = {"per_minute": 3, "max_per_second": 5, "review_top": 2, "allow": ["metadata"]}
    board = api.create_board(operator="best", client_plays=limits)
    manager.run_action(get_board_path(board, "change"), {f"client_plays.{name}": [] for name in limits})
    assert board.get("")["client_plays"] == {"per_minute": 10, "max_per_second": None, "review_top": None, "allow": []}
    manager.run_action(get_board_path(board, "change"), client_plays=[])
    assert board.get("")["client_plays"] is None

    board = api.create_board(operator="rating", rating={"k": 16, "start": 1000})
    manager.run_action(get_board_path(board, "change"), {"rating.k": ""})
    assert board.get("")["rating"] == {"system": "elo", "k": 32, "start": 1000}

    board = api.create_board(league={"period": "week"})
    manager.run_action(get_board_path(board, "change"), {"league-period": ""})
    assert board.get("")["league"] is None


def test_log_names_no_winner_if_no_side_is_first(moderator, api):
    sides = [{"players": ["ash"], "place": 2}, {"players": ["elm"], "place": 3}]
    api.create_board(place_points=[3])("POST", "/matches", {"id": "m1", "sides": sides}).expect_status(201)
    listing = moderator.read_page("rankings/play/")
    assert "ash v elm" in listing and "No winner" in listing
