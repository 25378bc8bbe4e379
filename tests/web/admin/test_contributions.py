"""What features contribute to the admin site through the registry."""

import re
from types import SimpleNamespace

from django.http import HttpResponse

from rankings import registry
from rankings.models import Board
from rankings.web.admin.base import define_page
from rankings.web.admin.contributions import Alert, HomeItem, ObjectPage, list_contributions
from rankings.web.admin.display import Table, Tool
from rankings.web.admin.site import site
from tests.admin_client import get_board_path


def register_feature(monkeypatch, **attributes):
    """Appends a feature whose admin module has `attributes` to the registry."""
    import_modules = registry.import_feature_modules
    feature = SimpleNamespace(**attributes)
    monkeypatch.setattr(registry, "import_feature_modules", lambda name: (*import_modules(name), feature))


def test_each_registered_model_has_one_entry():
    labels = [entry.model._meta.label for entry in list_contributions("MODEL_ENTRIES")]
    assert sorted(labels) == sorted(model._meta.label for model in site._registry)


def test_the_menu_is_ordered_by_section_and_position(staff_login):
    sections = staff_login("superuser").get("").context["app_list"]
    assert [
        (section["name"], " ".join(model["object_name"] for model in section["models"])) for section in sections
    ] == [
        ("Competitions", "Board Season Merge AwardList"),
        ("Players and plays", "Player Play HeldPlay Standing Import Moderation BlockedWord"),
        ("Connections", "ScorekeeperLink ApiKey ViewToken Webhook Delivery"),
        ("Colleagues", "User Group AccessAttempt"),
    ]


def test_a_new_feature_adds_home_items_for_users_with_the_permission(manager, moderator, monkeypatch):
    register_feature(
        monkeypatch,
        HOME_ALERTS=[HomeItem(5, "rankings.add_board", lambda: [Alert("A quest failed.", "Retry it.")])],
        HOME_TABLES=[HomeItem(5, "rankings.add_board", lambda: Table("Open quests", [], []))],
        HOME_TOOLS=[HomeItem(15, "rankings.add_board", lambda: Tool("Add quest", "/"))],
    )
    page_text = manager.read_page("")
    for expected in ("Add board Add quest Enter a result", "A quest failed. Retry it.", "quests None yet. Activity"):
        assert expected in page_text
    assert not re.search(r"\bquest", moderator.read_page(""))


def test_a_new_feature_adds_a_page_to_boards(monkeypatch):
    view = define_page("Quests", "rankings.view_board")(lambda model_admin, request, board: HttpResponse())
    register_feature(monkeypatch, OBJECT_PAGES=[ObjectPage(Board, "quests", 15, view)])
    board_admin = type(site.get_model_admin(Board))(Board, site)
    labels = [page.label for page in board_admin.pages.values() if page.label]
    assert labels == ["Ranking", "Quests", "League", "Enter a result", "Download plays", "Copy", "Delete"]
    assert "rankings_board_quests" in [pattern.name for pattern in board_admin.get_urls()]


def test_a_board_links_to_each_list_with_a_board_filter_that_the_user_can_view(manager, moderator, api):
    path = get_board_path(api.create_board())
    links = "See its plays · seasons · merges · award lists · imports · moderation"
    assert links in manager.read_page(path) and "view tokens" in manager.read_page(path)
    assert links in moderator.read_page(path) and "view tokens" not in moderator.read_page(path)
