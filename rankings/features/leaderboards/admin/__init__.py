"""Registers the admin pages of rankings and standings, and declares their contributions."""

from rankings.features.leaderboards.admin import ranking, standings
from rankings.models import Board, Standing
from rankings.web.admin.contributions import MenuSection, ModelEntry, ObjectPage

__all__ = ["standings"]

MODEL_ENTRIES = [ModelEntry(Standing, MenuSection.PLAYERS, 40, viewer="view")]
OBJECT_PAGES = [ObjectPage(Board, "ranking", 10, ranking.render_ranking_page)]
