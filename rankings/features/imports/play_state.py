"""Restoring what an export states besides results: hidden players, and held, undated and offline plays."""

from contextlib import nullcontext

from django.db import transaction
from msgspec import structs

from players.models import Player
from rankings.audit import Moderator
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.record import record_plays
from rankings.features.imports.file_plays import FilePlay
from rankings.features.players.service import update_player
from rankings.features.review.holding import KEY_BATCH_SIZE, restore_held_plays
from rankings.models import Import, Moderation, Play
from rankings.models.fields import pack_id
from rankings.rules.matches import is_anonymous
from rankings.rules.plays import ValidatedPlay


def find_players_to_hide(items: list[FilePlay]) -> set[str]:
    """Returns the players that `items` mark as hidden, except any who are hidden or whom a moderator has unhidden."""
    marked = {
        player
        for item in items
        for player in item.hidden_players
        if player in item.play.players and not is_anonymous(player)
    }
    if marked:
        marked.difference_update(Player.objects.filter(pk__in=marked, hidden=True).values_list("pk", flat=True))
        unhidden = Moderation.objects.filter(player__in=marked, action="show")
        marked.difference_update(unhidden.values_list("player", flat=True))
    return marked


def hide_marked_players(record: Import, items: list[FilePlay]) -> None:
    """Hides the players that `items` mark as hidden. Call it before their plays are recorded."""
    for player in sorted(find_players_to_hide(items)):
        update_player(player, Moderator(record.actor, f"Marked as hidden in import {record.pk}."), hidden=True)


def record_rows(board: BoardSnapshot, record: Import, items: list[FilePlay]) -> set[str]:
    """Records the plays of `items` with their review state, and returns the ids of those that were no duplicates."""
    plays = [_apply_flags(item) if item.voided or item.undated else item.play for item in items]
    in_review = {item.play.id: item for item in items if item.held_at or item.unscreened_at}
    # Only these rows need an enclosing transaction, which keeps the write path from retrying in a new one.
    with transaction.atomic() if in_review else nullcontext():
        outcome = record_plays(board, plays, historic=True, source=record.pk)
        if in_review:
            accepted = [play for _, play in outcome.accepted if play.id in in_review]
            _restore_review_state(
                board, {pack_id(board.id, play.sequence_number): in_review[play.id] for play in accepted}
            )
    return {play.id for _, play in outcome.accepted}


def _apply_flags(item: FilePlay) -> ValidatedPlay:
    # A voided row is logged as voided, so that it never counts.
    play = structs.replace(item.play, voided=item.voided)
    if item.undated and play.time_stated:
        play.time_stated, play.restored = False, True
    return play


def _restore_review_state(board: BoardSnapshot, items_by_key: dict[int, FilePlay]) -> None:
    with open_board_transaction(board.id) as board_tx:
        held_at = {key: item.held_at for key, item in items_by_key.items() if item.held_at and item.voided}
        restore_held_plays(board_tx, held_at)
        plays = [Play(pk=key, unscreened_at=item.unscreened_at) for key, item in items_by_key.items()]
        Play.objects.bulk_update(plays, ["unscreened_at"], KEY_BATCH_SIZE)
