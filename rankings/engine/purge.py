"""Deleting a board's retired rankings, and all data of a deleted board."""

from contextlib import suppress

from rankings.engine import board_cache
from rankings.engine.core_player_data import list_player_data
from rankings.engine.redis import journal, maintenance
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sync.purging import delete_in_batches
from rankings.models import Board, Ranking, Standing

RANKING_BATCH_SIZE = 500


def purge_board(board_id: int) -> None:
    """Is idempotent. If Redis is unavailable it returns early, and the next scheduled run continues."""
    if not (board := board_cache.get_by_id(board_id)):
        return
    with suppress(RedisUnavailableError):
        retired_rankings = Ranking.objects.filter(board_id=board_id, retired=True)
        while names_by_id := dict(retired_rankings.values_list("pk", "name")[:RANKING_BATCH_SIZE]):
            maintenance.drop_rankings(board.uid, names_by_id.values())
            delete_in_batches(Standing.objects.filter(ranking_id__in=names_by_id))
            Ranking.objects.filter(pk__in=names_by_id).delete()
        if board.slug:
            return
        for player_data in list_player_data():
            player_data.purge_board(board_id)
        journal.delete_board_state(board.uid)
        Board.with_deleted.filter(pk=board_id).delete()
        board_cache.invalidate_board(board)
