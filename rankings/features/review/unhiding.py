"""Screening the plays that a player's token sent while the player was hidden."""

from itertools import batched

from django.db.models import F

from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.review.holding import KEY_BATCH_SIZE, get_review_top
from rankings.features.review.screening import select_plays_to_hold
from rankings.models import Play
from rankings.models.fields import pack_id, unpack_sequence_number


def screen_deferred_plays(board_tx: BoardTransaction, player: str) -> None:
    """Holds those of `player`'s unscreened plays that need review. The caller then recomputes their standings.

    The queue's limits do not apply, since these plays have been acknowledged.
    """
    board = board_tx.board
    unscreened = Play.objects.filter(board_id=board.id, player_id=player, unscreened_at__isnull=False)
    if not (sequence_numbers := {unpack_sequence_number(key) for key in unscreened.values_list("pk", flat=True)}):
        return
    if get_review_top(board):
        plays = list(board.latest.open_log(board_tx.database).read_player_plays([player]))
        candidates = [play for play in plays if play.sequence_number in sequence_numbers]
        counted = [play for play in plays if play.sequence_number not in sequence_numbers]
        keys = [pack_id(board.id, play.sequence_number) for play in select_plays_to_hold(board, candidates, counted)]
        for batch in batched(keys, KEY_BATCH_SIZE, strict=False):
            Play.objects.filter(pk__in=batch).update(voided=True, held_at=F("unscreened_at"))
    unscreened.update(unscreened_at=None)
