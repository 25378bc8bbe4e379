"""The demo's league, with the seats and results that its past weeks would have had."""

from itertools import groupby
from operator import attrgetter

from django.db import transaction

from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.entrants import find_players
from rankings.features.awards.finalization import finalize_period
from rankings.features.boards.service import change_board
from rankings.features.leagues.cohort_assignment import assign_cohorts
from rankings.features.leagues.periods import settle_league
from rankings.models import Board, Play
from rankings.rules import clock

RULES = {
    "league": {"divisions": ["Makushita", "Juryo", "Makuuchi"], "size": 20, "promote": 5, "demote": 4},
    "tiers": [
        {"name": "Emperor's Cup", "top": 1, "for": "league", "division": "Makuuchi", "reward": {"gems": 1000}},
        {"name": "Yusho", "top": 1, "for": "league", "reward": {"gems": 200}},
        {"name": "Podium", "top": 3, "for": "league", "reward": {"gems": 50}},
    ],
}


def add_league(slug: str) -> None:
    """Gives a weekly board a league, and seats the players of its log as if it had always had one."""
    board = change_board(Board.objects.get(slug=slug), RULES)
    calendar = board.rules.calendar
    with open_board_transaction(board.pk, players=None) as board_tx:
        ids = set(Play.objects.filter(board=board).values_list("player_id", flat=True))
        players = find_players(board_tx.database, ids)
        plays = sorted(
            board_tx.board.open_log(board_tx.database).read_player_plays(players), key=attrgetter("played_at")
        )
        for week, played in groupby(plays, lambda play: calendar.get_period_by_time("week", play.played_at)):
            assign_cohorts(board_tx, list(played), players, now=week.starts_at or 0)
    settle_league(board.pk)
    last_week = calendar.get_previous_period(calendar.get_period_by_time("week", clock.get_time()))
    # Awards are read from a snapshot, which sees only what has been committed.
    transaction.on_commit(lambda: finalize_period(slug, last_week.name, "the demo"))
