"""Voiding, restoring and correcting a match. A change updates every period and later rating, and is audited."""

from collections.abc import Sequence
from typing import Any

import msgspec

from rankings.audit import Moderator
from rankings.engine.board_cache import BoardSnapshot, StaleBoardError
from rankings.engine.sql import log
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.entrants import find_players, get_or_create_players, map_merged_ids
from rankings.features.matches.former_players import record_former_players
from rankings.features.matches.log import find_match, get_sides, serialize_sides
from rankings.features.matches.storage import rebuild_secondary_plays
from rankings.features.moderation.service import update_voided_plays
from rankings.models import Play, Withdrawal
from rankings.rules.matches import (
    SentSide,
    build_primary_play,
    check_distinct,
    check_sides,
    find_repeated_player,
    hash_sides,
    replace_player_ids,
)
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Conflict, Invalid, truncate_text
from rankings.rules.sides import list_side_players

CORRECTION = "correct match"


def amend_match(
    board: BoardSnapshot,
    match_id: str,
    moderator: Moderator,
    *,
    voided: bool | None = None,
    sides: Sequence[SentSide] | None = None,
) -> Play:
    """Voids, restores or corrects a match, preserving its time and sequence number. Returns its primary play."""
    board = board.latest
    if sides is None and voided is None:
        raise Invalid(None, "Provide `voided` or `sides`.")
    with open_board_transaction(board.id, players=None) as board_tx:
        if board_tx.board.latest.rules != board.rules:
            raise StaleBoardError
        primary_play = find_match(board, match_id)
        was_voided, previous_sides = primary_play.voided, get_sides(primary_play)
        is_voided = was_voided if voided is None else voided
        if voided:
            # Even if undoing an import has already voided the match, no later import may restore it.
            Withdrawal.objects.filter(pk=primary_play.pk).delete()
        corrected = None if sides is None else _validate_correction(board_tx, primary_play, sides)
        before: dict[str, Any] = {"voided": was_voided}
        after: dict[str, Any] = {"voided": is_voided}
        if corrected and corrected.sides != previous_sides:
            _replace_sides(board_tx, primary_play, corrected)
            before["sides"], after["sides"] = (
                msgspec.to_builtins(serialize_sides(each)) for each in (previous_sides, corrected.sides)
            )
        if not is_voided:
            _check_restorable(primary_play)
        if primary_play.voided != is_voided:
            update_voided_plays(board_tx, [primary_play.pk], voided=is_voided)
            primary_play.voided = is_voided
        if after != before:
            action = "void match" if is_voided else "restore match"
            action = CORRECTION if "sides" in after else action
            moderator.write_audit_record(
                action, board_id=board.id, play_id=primary_play.play_id, before=before, after=after
            )
    return primary_play


def _validate_correction(board_tx: BoardTransaction, primary_play: Play, sides: Sequence[SentSide]) -> ValidatedPlay:
    """Builds a primary play from the corrected `sides`, with the canonical ids of merged players."""
    rules = board_tx.board.latest.rules
    match = build_primary_play(rules, primary_play.play_id, check_sides(rules, sides), 0)
    match = replace_player_ids(match, map_merged_ids(find_players(board_tx.database, match.players)))
    check_distinct(match.players)
    return match


def _replace_sides(board_tx: BoardTransaction, primary_play: Play, corrected: ValidatedPlay) -> None:
    """Stores the `corrected` sides and leaves the match voided, so that both old and new players are recomputed."""
    if not primary_play.voided:
        update_voided_plays(board_tx, [primary_play.pk], voided=True)
    record_former_players(
        board_tx.board.id, primary_play.pk, list_side_players(get_sides(primary_play)), corrected.players
    )
    get_or_create_players(board_tx.database, {corrected.player: ""})
    primary_play.original = primary_play.original or log.serialize_original_match(hash_sides(get_sides(primary_play)))
    primary_play.player_id, primary_play.team, primary_play.details = (
        corrected.player,
        corrected.team,
        log.serialize_details(corrected.details),
    )
    primary_play.score, primary_play.decimals, primary_play.voided = (
        corrected.score,
        board_tx.board.latest.rules.decimals,
        True,
    )
    primary_play.save(update_fields=["player", "team", "details", "score", "decimals", "original"])
    rebuild_secondary_plays(board_tx, [primary_play.pk])


def _check_restorable(primary_play: Play) -> None:
    if (player := find_repeated_player(list_side_players(get_sides(primary_play)))) is not None:
        detail = (
            f"Two of this match's players have been merged into '{truncate_text(player)}'. Correct its sides first."
        )
        raise Conflict(detail, code="same_player")
