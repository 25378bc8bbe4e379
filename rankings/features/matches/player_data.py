"""The `PlayerData` of matches and ratings."""

from collections.abc import Iterable, Iterator
from typing import Any, override

from players.aliases import list_player_ids
from players.models import Player
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.player_data import Erasure, PlayerData, RedactedText
from rankings.engine.sync.purging import delete_in_batches
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.matches.erasure import erase_from_matches, preview_match_redactions
from rankings.features.matches.log import find_primary_plays, serialize_matches
from rankings.features.matches.rating import recompute_ratings_after
from rankings.features.matches.storage import get_match_position, get_play_key, read_player_matches, rename_in_sides
from rankings.features.matches.verification import find_rating_errors
from rankings.models import Play, RatingStep
from rankings.models.erasure import FormerPlayer
from rankings.models.fields import get_packed_range
from rankings.rules.problems import Conflict, truncate_text


class MatchPlayerData(PlayerData):
    player_columns = ("FormerPlayer.player", "Play.details", "RatingStep.before")

    @override
    def find_former_plays(self, player: Player) -> Iterable[int]:
        return FormerPlayer.objects.filter(player__in=list_player_ids(player.pk)).values_list("play_key", flat=True)

    @override
    def export_board(self, board: BoardSnapshot, player_id: str) -> dict[str, Any]:
        """Replaces the other players' ids with null, since they are not this player's data."""
        if not board.latest.rules.takes_matches:
            return {}
        plays = Play.objects.filter(board_id=board.id, player_id=player_id).order_by("pk")
        matches = serialize_matches(find_primary_plays(plays))
        for match in matches:
            for side in match.sides:
                side.hidden = side.hidden and side.players == [player_id]
                side.players = [member_id if member_id == player_id else None for member_id in side.players]
        return {"matches": matches}

    @override
    def preview_erasure(self, erasure: Erasure) -> Iterator[RedactedText]:
        for board_id in erasure.board_ids:
            if (board := board_cache.get_by_id(board_id)) and board.slug and board.latest.rules.takes_matches:
                yield from preview_match_redactions(board, erasure.player, erasure.former_keys[board_id])

    @override
    def erase_from_board(self, board_tx: BoardTransaction, erasure: Erasure) -> None:
        if board_tx.board.latest.rules.takes_matches:
            erase_from_matches(board_tx, erasure.player, erasure.former_keys[board_tx.board.id])

    @override
    def erase_player(self, erasure: Erasure) -> None:
        FormerPlayer.objects.filter(player__in=erasure.player_ids).delete()

    @override
    def merge_on_board(self, board_tx: BoardTransaction, source_id: str, target_id: str) -> None:
        """Raises `Conflict` if both players are in one match that is not voided."""
        board = board_tx.board
        if not board.latest.rules.takes_matches:
            return
        matches = read_player_matches(board_tx, source_id)
        shared_keys = [get_play_key(board_tx, match) for match in matches if target_id in match.players]
        if board.slug and (shared := Play.objects.filter(pk__in=shared_keys, voided=False).order_by("pk").first()):
            match_id = truncate_text(shared.play_id)
            detail = f"Both played in the match '{match_id}' on '{board.slug}'. Void or correct it first."
            raise Conflict(detail, code="played_each_other")
        rename_in_sides(board_tx, matches, {source_id: target_id})
        Play.objects.filter(board_id=board.id, player_id=source_id).update(player_id=target_id)
        if board.slug:
            recompute_ratings_after(board_tx, [get_match_position(board_tx, match) for match in matches])

    @override
    def purge_board(self, board_id: int) -> None:
        delete_in_batches(RatingStep.objects.filter(pk__range=get_packed_range(board_id)))
        delete_in_batches(FormerPlayer.objects.filter(board_id=board_id))

    @override
    def verify_board(self, board: BoardSnapshot) -> Iterable[str]:
        return find_rating_errors(board) if board.rules.operator == "rating" else ()


PLAYER_DATA = MatchPlayerData()
