"""The `PlayerData` of replays and held plays. Both reference a play by its key, and have no player column."""

from collections.abc import Iterator
from typing import Any, override

from django.db.models import Exists, OuterRef

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.player_data import MAX_REPORTED_ERRORS, Erasure, PlayerData
from rankings.engine.sync.purging import delete_in_batches
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.review.replays import REPLAY_BATCH_SIZE, export_replays, get_player_replays
from rankings.features.review.unhiding import screen_deferred_plays
from rankings.models import Play
from rankings.models.log import get_held_plays
from rankings.models.replays import Replay


class ReviewPlayerData(PlayerData):
    @override
    def export_board(self, board: BoardSnapshot, player_id: str) -> dict[str, Any]:
        return {"replays": export_replays(board.id, player_id)}

    @override
    def erase_from_board(self, board_tx: BoardTransaction, erasure: Erasure) -> None:
        get_player_replays(board_tx.board.id, erasure.player.pk).delete()

    @override
    def prepare_unhiding(self, board_tx: BoardTransaction, player_id: str) -> None:
        """Screens the plays that the player's tokens submitted while the player was hidden. Held plays stay held."""
        screen_deferred_plays(board_tx, player_id)

    @override
    def purge_board(self, board_id: int) -> None:
        delete_in_batches(Replay.objects.filter(board_id=board_id), REPLAY_BATCH_SIZE)

    @override
    def verify_board(self, board: BoardSnapshot) -> Iterator[str]:
        counted_ids = get_held_plays(board.id).filter(voided=False).values_list("play_id", flat=True)
        for play_id in counted_ids[:MAX_REPORTED_ERRORS]:
            yield f"the play '{play_id}' waits for review, but is not voided"
        has_play = Exists(Play.objects.filter(pk=OuterRef("pk")))
        if orphan_count := Replay.objects.filter(~has_play, board_id=board.id).count():
            yield f"{orphan_count} replays belong to no play"


PLAYER_DATA = ReviewPlayerData()
