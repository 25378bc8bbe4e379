"""Replacing the ids in a file's rows that a player merge or an erasure has changed."""

from players.models import Player
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.entrants import find_players, map_merged_ids
from rankings.features.imports.file_plays import FilePlay
from rankings.features.imports.references import find_imported
from rankings.features.imports.sql import open_index_snapshot
from rankings.features.matches.log import derive_redacted_match_id
from rankings.rules.matches import hash_sides, replace_player_ids


def apply_redacted_match_ids(board: BoardSnapshot, batch: list[FilePlay]) -> None:
    """Gives a match the id that an erasure has put in place of its own."""
    if not (board.has_erasures and board.rules.takes_matches):
        return
    new_ids = [derive_redacted_match_id(board, item.play.id) for item in batch]
    with open_index_snapshot(board.id) as database:
        renamed = find_imported(database, board.id, new_ids)
    for item, new_id in zip(batch, new_ids, strict=True):
        if new_id in renamed:
            item.play.id = new_id


def replace_merged_ids(board_id: int, batch: list[FilePlay]) -> None:
    """Replaces merged player ids in `batch`. Play ids are derived before this, so a repeated file keeps its ids."""
    if not Player.objects.filter(merged_into__isnull=False).exists():
        return
    with open_index_snapshot(board_id) as database:
        new_ids = map_merged_ids(find_players(database, {player for item in batch for player in item.play.players}))
    for item in batch:
        if not new_ids.keys().isdisjoint(item.play.players):
            item.play.original_digest = hash_sides(item.play.sides) if item.play.sides else None
            item.play = replace_player_ids(item.play, new_ids)
