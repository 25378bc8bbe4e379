"""Prefetching on PostgreSQL, so that a board's lock is held for less time.

For a few plays a round trip costs more than the rows, so the rows are read along with the lock. For many plays
the
rows cost more, so their pages are loaded into the cache before the lock is acquired.
"""

from collections.abc import Sequence

from msgspec import structs

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql import log
from rankings.engine.sql.board_writes import RANKINGS_BY_NAME, STANDINGS_BY_KEY, prefetch_standings
from rankings.engine.sql.bulk import SMALL_BATCH_SIZE, Lookups
from rankings.engine.sql.database import Database
from rankings.rules import clock
from rankings.rules.plays import ValidatedPlay


def warm_page_cache(board: BoardSnapshot, plays: Sequence[ValidatedPlay]) -> None:
    """Has PostgreSQL fetch the pages that many plays will need, while another process holds the board's lock."""
    database, now = Database(), clock.get_time()
    if database.is_postgres and len(plays) > SMALL_BATCH_SIZE:
        ranking_ids = [board.ranking_ids.get(ranking.name, 0) for ranking in board.list_rankings_at(now)]
        prefetch_standings(database, ranking_ids, {player for play in plays for player in play.players})


def get_prefetch_lookups(board: BoardSnapshot, plays: Sequence[ValidatedPlay]) -> Lookups:
    """Predicts, before the lock is acquired, the rows that `plays` will need. Any others are read afterwards."""
    if not 0 < len(plays) <= SMALL_BATCH_SIZE:
        return {}
    now = clock.get_time()
    timed_plays = [play if play.time_stated else structs.replace(play, played_at=now) for play in plays]
    standing_keys = [
        (ranking.name, play.player) for play in timed_plays for ranking in board.list_player_rankings(play)
    ]
    lookups: Lookups = {
        log.PLAYS_BY_ID: {(board.id, play.id) for play in plays},
        RANKINGS_BY_NAME: {(board.id, name) for name, _ in standing_keys},
        STANDINGS_BY_KEY: {(board.ranking_ids.get(name, 0), player) for name, player in standing_keys},
    }
    if not board.strategy.aggregates_plays:
        lookups = {**lookups, **board.strategy.get_prefetch_lookups(board.id, {name for name, _ in standing_keys})}
    for hook in board.latest.write_hooks:
        lookups = {**lookups, **hook.prefetch(board, plays)}
    return {lookup: keys for lookup, keys in lookups.items() if keys}
