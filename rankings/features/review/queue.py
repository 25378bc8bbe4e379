"""Approving and rejecting held plays, and delaying awards until they are reviewed."""

from itertools import batched

from rankings.audit import Moderator
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.features.moderation.service import find_play, update_voided_plays
from rankings.features.review.holding import KEY_BATCH_SIZE, filter_queued_plays, reject_held_plays
from rankings.features.review.replay_storage import delete_superseded_replays
from rankings.features.review.screening import select_plays_to_hold
from rankings.models import Moderation, Play
from rankings.models.fields import pack_id
from rankings.models.log import build_period_filter
from rankings.rules.periods import DAY, Period
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Conflict

MAX_AWARD_DELAY = 3 * DAY
APPROVE, REJECT, RELEASE = "approve", "reject", "release"


def review_play(board: BoardSnapshot, play_id: str, moderator: Moderator, *, approve: bool) -> Play:
    """Approves a held play, which then counts at its own time, or voids it. Repeating a decision has no effect.

    Raises Conflict if the play already has the opposite decision, which a stale request must not reverse.
    """
    with open_board_transaction(board.id, [find_play(board, play_id).player_id]) as board_tx:
        play = find_play(board, play_id)
        if not play.is_held:
            if play.voided == approve:
                state = "has been rejected or voided" if play.voided else "counts already"
                raise Conflict(f"This play does not wait for review: it {state}.", code="not_held")
            return play
        _record_decision(moderator, APPROVE if approve else REJECT, board, play.player_id, play_id)
        if approve:
            _approve_play(board_tx, play, moderator)
        else:
            reject_held_plays(Play.objects.filter(pk=play.pk))
        return find_play(board, play_id)


def _approve_play(board_tx: BoardTransaction, play: Play, moderator: Moderator) -> None:
    """Makes `play` count, together with its player's other held plays that no longer need review."""
    board = board_tx.board
    released = _select_plays_to_release(board_tx, play)
    keys = [play.pk, *(pack_id(board.id, other.sequence_number) for other in released)]
    update_voided_plays(board_tx, keys, voided=False)
    for batch in batched(keys, KEY_BATCH_SIZE, strict=False):
        Play.objects.filter(pk__in=batch).update(held_at=None)
        delete_superseded_replays(board_tx, batch)
    for other in released:
        _record_decision(moderator, RELEASE, board, other.player, other.id)


def _select_plays_to_release(board_tx: BoardTransaction, approved: Play) -> list[ValidatedPlay]:
    board = board_tx.board
    if board.latest.rules.operator != "best":
        return []  # under any other operator, every play can change a standing
    reader = board.latest.open_log(board_tx.database)
    held = reader.read_held_plays(approved.player_id)
    if not (others := [play for play in held if play.sequence_number != approved.sequence_number]):
        return []
    counted = [
        *reader.read_player_plays([approved.player_id]),
        *(play for play in held if play.sequence_number == approved.sequence_number),
    ]
    still_held = {play.sequence_number for play in select_plays_to_hold(board, others, counted)}
    return [play for play in others if play.sequence_number not in still_held]


def _record_decision(moderator: Moderator, action: str, board: BoardSnapshot, player: str, play_id: str) -> None:
    moderator.write_audit_record(
        action,
        board_id=board.id,
        player=player,
        play_id=play_id,
        before={"held": True, "voided": False},
        after={"held": False, "voided": action == REJECT},
    )


def is_approved(play: Play) -> bool:
    """Returns whether `play` counts because review approved or released it, and has not been voided since."""
    records = Moderation.objects.filter(player=play.player_id, board_id=play.board_id, play_id=play.play_id)
    last_action = records.exclude(action="correct").order_by("-pk").values_list("action", flat=True).first()
    return not play.voided and last_action in (APPROVE, RELEASE)


def is_awaiting_review(board_id: int, period: Period, finalizes_at: int, now: int) -> bool:
    """Returns whether a held play in `period` still delays its awards, which are due at `finalizes_at`."""
    in_period = filter_queued_plays(board_id).filter(build_period_filter(period))
    return now < finalizes_at + MAX_AWARD_DELAY and in_period.exists()
