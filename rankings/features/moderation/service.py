"""Voiding, restoring and correcting plays. Each change applies to all periods in one transaction, and is audited."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import msgspec
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from players.aliases import get_canonical_id
from rankings.audit import Moderator
from rankings.engine.board_cache import BoardSnapshot, StaleBoardError
from rankings.engine.read.log import serialize_play
from rankings.engine.sql import log
from rankings.engine.sql.database import Row
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.recompute import adjust_teams, recompute_standings
from rankings.features.merges.service import request_merges
from rankings.features.moderation.void_hook import list_void_hooks
from rankings.models import Merge, Play, Withdrawal
from rankings.models.log import build_period_filter
from rankings.rules import plays
from rankings.rules.periods import Period
from rankings.rules.problems import Invalid, NotFound, truncate_text
from rankings.rules.scores import Number
from rankings.rules.text import check_id

VOID_ALL_ACTION = "void all"


def find_play(board: BoardSnapshot, play_id: str) -> Play:
    if play := Play.objects.filter(board_id=board.id, play_id=check_id("id", play_id)).first():
        return play
    raise NotFound(f"This board has no play '{truncate_text(play_id)}'.", code="no_such_play")


def update_play(
    board: BoardSnapshot,
    play_id: str,
    moderator: Moderator,
    *,
    voided: bool | None = None,
    score: Number | None = None,
    facts: Mapping[str, Number] | None = None,
    attempts: int | None = None,
    tiebreaks: Mapping[str, int] | None = None,
) -> Play:
    """Voids, restores or corrects a play, which keeps its `played_at` and its sequence number.

    `attempts` and `tiebreaks` apply only along with `score` or `facts`, and are unchanged if None. Voiding a held
    play rejects it. This function never approves one.
    """
    board = board.latest
    if board.rules.takes_matches:
        raise Invalid(None, "This board's plays belong to matches. Void or correct the match.")
    is_correction = score is not None or facts is not None
    if not is_correction and voided is None:
        raise Invalid(None, "Say what changes: `voided`, `score` or `facts`.")
    with open_board_transaction(board.id, [find_play(board, play_id).player_id]) as board_tx:
        if board_tx.board.latest.rules != board.rules:
            raise StaleBoardError
        play = find_play(board, play_id)
        counted_rows, before = _read_counted_rows(board_tx, [play.pk]), _serialize_audit_state(board, play)
        if is_correction:
            _apply_correction(board, play, score, facts, tiebreaks)
            play.attempts = play.attempts if attempts is None else attempts
        if voided is not None and not play.is_held:
            play.voided = voided
        if voided:
            _prepare_void(Play.objects.filter(pk=play.pk))
            play.held_at = None
            # Even if an import's undo had already voided the play, no later import may restore it.
            Withdrawal.objects.filter(pk=play.pk).delete()
        if (after := _serialize_audit_state(board, play)) != before:
            play.save(update_fields=["score", "decimals", "attempts", "details", "original", "voided"])
            _update_standings(board_tx, [play.pk], counted_rows)
            action = "void" if voided else "restore"
            moderator.write_audit_record(
                "correct" if is_correction else action,
                board_id=board.id,
                player=play.player_id,
                play_id=play_id,
                before=before,
                after=after,
            )
    return play


def void_player_plays(board: BoardSnapshot, player: str, period: Period, moderator: Moderator) -> int:
    """Voids the plays of `player` in `period`, including held ones, each with its whole match. Returns their count."""
    player = get_canonical_id(check_id("player", player))
    selected_plays = Play.objects.filter(board_id=board.id, player_id=player)
    if period.starts_at is not None:
        selected_plays = selected_plays.filter(build_period_filter(period))
    elif period.kind != "all":
        return 0
    takes_matches = board.latest.rules.takes_matches
    if takes_matches:
        selected_plays = Play.objects.filter(pk__in=selected_plays.values(primary_key=Coalesce("match", "pk")))
    with open_board_transaction(board.id, None if takes_matches else [player]) as board_tx:
        Withdrawal.objects.filter(pk__in=selected_plays.values("pk")).delete()
        if ids_by_key := dict(
            selected_plays.filter(Q(voided=False) | Q(held_at__isnull=False)).values_list("pk", "play_id")
        ):
            _prepare_void(selected_plays)
            update_voided_plays(board_tx, list(ids_by_key), voided=True)
            before = {"voided": False, "period": period.name, "plays": list(ids_by_key.values())}
            moderator.write_audit_record(
                VOID_ALL_ACTION, board_id=board.id, player=player, before=before, after={"voided": True}
            )
    return len(ids_by_key)


def update_voided_batch(board_id: int, selected_plays: QuerySet[Play], *, voided: bool) -> int:
    """Voids or restores one batch of a job that writes its own audit record. Returns the number of changed plays."""
    with open_board_transaction(board_id, players=None) as board_tx:
        keys = [pk for pk, is_voided in selected_plays.values_list("pk", "voided") if is_voided != voided]
        update_voided_plays(board_tx, keys, voided=voided)
    return len(keys)


def update_voided_plays(board_tx: BoardTransaction, keys: Sequence[int], *, voided: bool) -> None:
    """Voids or restores the plays with `keys`. The caller has locked their players, and writes the audit record."""
    with ExitStack() as stack:
        for hook in list_void_hooks():
            keys = stack.enter_context(hook.wrap_update(board_tx, keys, voided=voided))
        counted_rows = _read_counted_rows(board_tx, keys)
        log.SET_VOIDED(board_tx.database, [(key, voided) for key in keys])
        _update_standings(board_tx, keys, counted_rows)


def _prepare_void(selected_plays: QuerySet[Play]) -> None:
    for hook in list_void_hooks():
        hook.prepare_void(selected_plays)


def _apply_correction(
    board: BoardSnapshot,
    play: Play,
    score: Number | None,
    facts: Mapping[str, Number] | None,
    tiebreaks: Mapping[str, int] | None,
) -> None:
    units = plays.check_score(board.rules, score, facts)
    plays.check_bounds(board.rules, units)
    play.original = play.original or msgspec.json.encode(log.Original(play.score, play.decimals, play.details)).decode()
    details = msgspec.json.decode(play.details or "{}", type=plays.Details)
    details.facts = dict(facts) if facts else None
    if tiebreaks is not None:
        # Tiebreaks that the board no longer uses are preserved for a later change of rules.
        unused_tiebreaks = {
            name: value for name, value in (details.tiebreaks or {}).items() if name not in board.rules.tiebreak_names
        }
        details.tiebreaks = unused_tiebreaks | dict(tiebreaks) or None
    play.score, play.decimals = units, board.rules.decimals
    play.details = None if details == plays.Details() else log.serialize_details(details)


def _serialize_audit_state(board: BoardSnapshot, play: Play) -> dict[str, Any]:
    serialized = serialize_play(board, play)
    state: dict[str, Any] = {"voided": serialized.voided, "score": serialized.score}
    if serialized.facts:
        state["facts"] = serialized.facts
    if board.rules.operator == "ratio":
        state["attempts"] = serialized.attempts
    if board.rules.tiebreaks:
        state["tiebreaks"] = serialized.tiebreaks
    return msgspec.to_builtins(state)


def _read_counted_rows(board_tx: BoardTransaction, keys: Sequence[int]) -> list[Row]:
    """Reads the rows of the plays with `keys` that currently count."""
    return log.COUNTING_BY_KEY(board_tx.database, [(key,) for key in keys])


def _update_standings(board_tx: BoardTransaction, keys: Sequence[int], counted_before: list[Row]) -> None:
    """Updates the standings and merges that depend on the changed plays with `keys`."""
    if players := log.find_play_players(board_tx.database, keys):
        recompute_standings(board_tx, players)
        adjust_teams(board_tx, counted_before, _read_counted_rows(board_tx, keys))
        request_merges(Merge.objects.filter(board_id=board_tx.board.id))
