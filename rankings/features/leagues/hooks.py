"""Assigns cohorts in the transaction of the plays."""

from collections.abc import Sequence

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.hooks import WriteHook
from rankings.engine.sql.bulk import Lookups
from rankings.engine.sql.database import Row
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.entrants import Players
from rankings.features.leagues import sql
from rankings.features.leagues.cohort_assignment import assign_cohorts
from rankings.rules.board import Rules
from rankings.rules.plays import ValidatedPlay


class CohortHook(WriteHook):
    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        return rules.league is not None

    @classmethod
    def prefetch(cls, board: BoardSnapshot, plays: Sequence[ValidatedPlay]) -> Lookups:
        keys: set[Row] = {(board.id, play.player) for play in plays}
        return {sql.LATEST_PERIODS: {(board.id,)}, sql.LAST_SEATS: keys, sql.DIVISION_MOVES: keys}

    def after_append(self, board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players) -> None:
        assign_cohorts(board_tx, plays, players, board_tx.now)


WRITE_HOOKS = [CohortHook]
