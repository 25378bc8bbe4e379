"""Exporting all stored data of one player."""

from typing import Any

from django.db.models import F

from players.aliases import list_player_ids
from players.models import Player
from players.names import list_player_names
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.core_player_data import list_player_data
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.features.players.service import find_player, has_feature_data
from rankings.models import Moderation


def export_player(player_id: str) -> dict[str, Any]:
    """Reads all data of `player_id` in one SQL snapshot."""
    with Database().read_snapshot() as database:
        player = _find_or_build_player(player_id)
        boards = [
            board
            for board_id in log.list_played_boards(database, player.pk)
            if (board := board_cache.get_by_id(board_id)) and board.slug
        ]
        fields: dict[str, Any] = {
            "player": player.pk,
            "merged_ids": list_player_ids(player.pk)[1:],
            "name": player.name,
            "earlier_names": sorted(list_player_names(player) - {player.name}),
            "name_locked": player.name_locked,
            "hidden": player.hidden,
            "boards": [_export_board(board, player.pk) for board in boards],
        }
        for player_data in list_player_data():
            fields |= player_data.export_player(player.pk)
        records = Moderation.objects.filter(player=player.pk).order_by("pk")
        fields["moderation"] = list(
            records.values("at", "actor", "action", "reason", "play_id", "before", "after", slug=F("board__slug"))
        )
        return fields


def _find_or_build_player(player_id: str) -> Player:
    """Returns an unsaved `Player` for an id that has data in a feature but no row."""
    if has_feature_data(player_id) and not Player.objects.filter(pk=player_id).exists():
        return Player(pk=player_id, name_locked=False)
    return find_player(player_id)


def _export_board(board: BoardSnapshot, player_id: str) -> dict[str, Any]:
    fields: dict[str, Any] = {"board": board.slug, "plays": []}
    for player_data in list_player_data():
        fields |= player_data.export_board(board, player_id)
    return fields
