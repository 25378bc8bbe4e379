"""The `PlayerData` of the search index."""

from typing import override

from rankings.engine.player_data import Erasure, PlayerData
from rankings.engine.sql.database import Database
from rankings.engine.sync.purging import delete_in_batches
from rankings.features.search.indexing import reindex_players
from rankings.models import SearchTerm
from rankings.rules.scopes import TEAMS


class SearchPlayerData(PlayerData):
    player_columns = ("SearchTerm.entrant", "SearchTerm.term")

    @override
    def erase_player(self, erasure: Erasure) -> None:
        SearchTerm.objects.filter(entrant=erasure.player.pk).exclude(scope=TEAMS.text).delete()

    @override
    def merge_players(self, source_id: str, target_id: str, board_ids: list[int]) -> None:
        terms = SearchTerm.objects.exclude(scope=TEAMS.text)
        target_board_ids = set(terms.filter(entrant=target_id).values_list("board_id", flat=True))
        # With a filter on board_id, SQLite would use the index that starts with it and read all of the boards' terms.
        source_terms = terms.filter(entrant=source_id).values_list("pk", "board_id")
        duplicate_keys = [pk for pk, board_id in source_terms if board_id in target_board_ids]
        SearchTerm.objects.filter(pk__in=duplicate_keys).delete()
        terms.filter(entrant=source_id).update(entrant=target_id)
        reindex_players(Database(), [target_id])

    @override
    def purge_board(self, board_id: int) -> None:
        delete_in_batches(SearchTerm.objects.filter(board_id=board_id))


PLAYER_DATA = SearchPlayerData()
