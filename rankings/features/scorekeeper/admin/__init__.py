"""Registers the admin pages of scorekeeper links and result entry, and declares their contributions."""

from rankings.features.scorekeeper.admin import entry, links
from rankings.models import Board, ScorekeeperLink
from rankings.web.admin.contributions import MenuSection, ModelEntry, ObjectPage

__all__ = ["links"]

MODEL_ENTRIES = [ModelEntry(ScorekeeperLink, MenuSection.CONNECTIONS, 10, manager="view add change")]
OBJECT_PAGES = [
    ObjectPage(Board, "enter", 40, entry.run_entry_form),
    ObjectPage(Board, "players", 50, entry.serve_player_suggestions),
]
