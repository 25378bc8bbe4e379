"""Registers the admin pages of boards, and declares their contributions."""

from rankings.features.boards.admin import boards, home
from rankings.models import Board
from rankings.web.admin.contributions import HomeItem, MenuSection, ModelEntry
from rankings.web.admin.display import Tool, build_admin_url

__all__ = ["boards"]

MODEL_ENTRIES = [ModelEntry(Board, MenuSection.COMPETITIONS, 10, viewer="view", manager="add change delete")]
HOME_ALERTS = [
    HomeItem(20, "rankings.view_board", home.iter_failed_rebuild_alerts),
]
HOME_TABLES = [HomeItem(10, "rankings.view_board", home.build_activity_table)]
HOME_TOOLS = [HomeItem(10, "rankings.add_board", lambda: Tool("Add board", build_admin_url(Board, "add")))]
