"""Seeds a league in which every player has a seat in the current season. Runs with an instance's settings."""

from datetime import UTC, datetime, timedelta

from benchmarks import seeding
from benchmarks.leagues import LEAGUE, TIERS
from leaderboard_site.schema import migrate_if_needed
from rankings.engine.purge import purge_board
from rankings.features.boards.service import create_board, delete_board
from rankings.features.seasons.service import create_season
from rankings.models import Board, Season


def main(players):
    migrate_if_needed()
    for previous_board in Board.objects.filter(slug="league"):
        delete_board(previous_board)
        purge_board(previous_board.pk)
    Season.objects.all().delete()
    now = datetime.now(UTC)
    create_board({"slug": "league", "periods": ["season"], "league": LEAGUE, "tiers": TIERS, "finalize_after": 0})
    create_season({"slug": "first", "boards": ["league"], "starts_at": now, "ends_at": now + timedelta(days=1)})
    seeding.fill_board("league", int(players), seeding.build_default_play)
    seeding.main("plain", 0)
