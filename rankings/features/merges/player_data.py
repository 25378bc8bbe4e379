"""The `PlayerData` of merge results. They are `Standing` rows, which the engine erases and purges."""

from typing import override

from rankings.engine.player_data import PlayerData
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.merges.result_updates import update_merge_results
from rankings.features.merges.service import request_merges
from rankings.models import Merge


class MergePlayerData(PlayerData):
    @override
    def merge_players(self, source_id: str, target_id: str, board_ids: list[int]) -> None:
        request_merges(Merge.objects.filter(board_id__in=board_ids))

    @override
    def update_visibility(self, board_tx: BoardTransaction, player_id: str, *, visible: bool) -> None:
        update_merge_results(board_tx, [player_id])
        if visible:
            request_merges(Merge.objects.filter(board_id=board_tx.board.id))


PLAYER_DATA = MergePlayerData()
