"""Voiding or restoring any play of a match applies to the whole match."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import override

from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.matches.rating import recompute_ratings_after
from rankings.features.matches.sql import find_secondary_keys
from rankings.features.matches.storage import get_match_position, read_matches_by_plays
from rankings.features.moderation.void_hook import VoidHook
from rankings.rules.matches import find_repeated_player


class MatchVoidHook(VoidHook):
    @override
    @contextmanager
    def wrap_update(self, board_tx: BoardTransaction, keys: Sequence[int], *, voided: bool) -> Iterator[Sequence[int]]:
        """A match that has the same player twice, as the result of a merge, stays voided."""
        if not board_tx.board.latest.rules.takes_matches:
            yield keys
            return
        positions = [
            get_match_position(board_tx, match)
            for match in read_matches_by_plays(board_tx, keys)
            if voided or not find_repeated_player(match.players)
        ]
        primary_keys = [position.key for position in positions]
        yield primary_keys + find_secondary_keys(board_tx.database, primary_keys)
        recompute_ratings_after(board_tx, positions)


VOID_HOOK = MatchVoidHook()
