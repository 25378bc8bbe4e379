"""The `PlayerData` of history samples."""

from typing import Any, override

from rankings.engine.player_data import Erasure, PlayerData
from rankings.engine.sync.purging import delete_in_batches
from rankings.models import Sample, SampledEntry
from rankings.rules.scores import to_number

# Deleting a sample cascades to its entries.
SAMPLE_BATCH_SIZE = 50


class HistoryPlayerData(PlayerData):
    player_columns = ("SampledEntry.player",)

    @override
    def export_player(self, player_id: str) -> dict[str, Any]:
        """Lists each sample that has the player in its top entries or at a tier's border."""
        entries = SampledEntry.objects.filter(player=player_id).exclude(sample__board__slug=None).order_by("pk")
        columns = ("sample__board__slug", "sample__period", "sample__at", "sample__decimals", "rank", "score", "tier")
        return {
            "history": [
                {
                    "board": slug,
                    "period": period,
                    "at": sampled_at,
                    "rank": rank,
                    "score": to_number(score, decimals),
                    "border": tier,
                }
                for slug, period, sampled_at, decimals, rank, score, tier in entries.values_list(*columns)
            ]
        }

    @override
    def erase_player(self, erasure: Erasure) -> None:
        # A sample that was taken during a merge contains the merged id.
        SampledEntry.objects.filter(player__in=erasure.player_ids).delete()

    @override
    def merge_players(self, source_id: str, target_id: str, board_ids: list[int]) -> None:
        SampledEntry.objects.filter(player=source_id).update(player=target_id)

    @override
    def purge_board(self, board_id: int) -> None:
        delete_in_batches(Sample.objects.filter(board_id=board_id), SAMPLE_BATCH_SIZE)


PLAYER_DATA = HistoryPlayerData()
