"""The job that settles a league's ended periods, and the updates to a league period when its season changes."""

from django.db.models import Q, QuerySet

from rankings.engine import board_cache
from rankings.engine.sql.database import Database
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.features.leagues import sql
from rankings.features.leagues.period_state import (
    CLOCK_SKEW,
    cancel_period,
    find_period,
    update_latest_period,
    update_period,
)
from rankings.features.leagues.settlement import compute_settlements
from rankings.features.leagues.sql import PeriodState
from rankings.features.webhooks.service import enqueue_event
from rankings.models.leagues import Cohort, LeaguePeriod, get_cohort_key_range
from rankings.rules.periods import Period, to_datetime
from rankings.rules.problems import Conflict

SEATS_PER_BATCH = 6000


def find_due_league_periods(now: int) -> QuerySet[LeaguePeriod]:
    """Returns the periods that have ended but are unsettled, or that a clock error opened or closed early."""
    now_with_skew = now + CLOCK_SKEW
    is_early = Q(ends_at__gt=now_with_skew) & (Q(closed=True) | Q(starts_at__gt=now_with_skew))
    periods = LeaguePeriod.objects.filter(period__isnull=False, board__slug__isnull=False)
    return periods.filter(Q(settled=False, ends_at__lte=now) | is_early)


def settle_league(board_id: int) -> None:
    """Settles every cohort of the ended periods of `board_id`, and enqueues `league.settled` once for each period."""
    with open_board_transaction(board_id) as board_tx:
        update_latest_period(board_tx, board_tx.now)
    unsettled = LeaguePeriod.objects.filter(board_id=board_id, closed=True, settled=False, period__isnull=False)
    for name in unsettled.order_by("pk").values_list("period", flat=True):
        after_key: int | None = 0
        while after_key is not None:
            after_key = _settle_batch(board_id, name or "", after_key)


def _settle_batch(board_id: int, name: str, after_key: int) -> int | None:
    """Settles one batch of cohorts after `after_key`. Returns the next `after_key`, or None when done.

    The standings are read without the board lock, so plays are blocked only while the results are written.
    """
    board = board_cache.get_by_id(board_id)
    with Database().read_snapshot() as database:
        state = sql.read_period_state(database, board_id, name)
        if not (board and state and state.closed):
            return None
        unsettled = Cohort.objects.filter(pk__range=get_cohort_key_range(state.id), zones=None).order_by("pk")
        cohorts = dict(
            unsettled.filter(pk__gt=after_key).values_list("pk", "division")[: SEATS_PER_BATCH // state.league.size]
        )
        period = find_period(board, name)
        rows = compute_settlements(database, board, period, state.league, cohorts) if period and cohorts else []
    with open_board_transaction(board_id) as board_tx:
        # Reopening, a rule change, erasure and a player merge each increment the board's revision.
        if board_tx.revision != board.revision:
            return after_key
        if period is None:
            _detach_period(board_tx, state)
        elif rows:
            sql.SETTLE_COHORTS(board_tx.database, rows)
            return max(cohorts)
        elif unsettled.exists():
            return 0  # the period was reopened and has ended again
        else:
            _publish_settlement(board_tx, state)
    return None


def _publish_settlement(board_tx: BoardTransaction, state: PeriodState) -> None:
    if LeaguePeriod.objects.filter(pk=state.id, settled=False).update(settled=True):
        event_data = {
            "board": board_tx.board.slug,
            "period": state.name,
            "starts_at": to_datetime(state.starts_at),
            "ends_at": to_datetime(state.ends_at),
            "cohorts": state.cohort_count,
            "seats": sum(division.seats for division in state.occupancy),
        }
        enqueue_event("league.settled", event_data)


def _detach_period(board_tx: BoardTransaction, state: PeriodState) -> None:
    """Clears the name of an ended period that the board no longer has. Its settlements still determine divisions."""
    LeaguePeriod.objects.filter(pk=state.id).update(period=None, settled=True)
    board_tx.bump_revision()


def move_league_period(board_tx: BoardTransaction, period: Period) -> None:
    """Updates a season's league period to the dates of `period`. Reopening it deletes its settlements."""
    state = sql.read_period_state(board_tx.database, board_tx.board.id, period.name)
    if state is None or (state.starts_at, state.ends_at) == (period.starts_at, period.ends_at):
        return
    has_successor = LeaguePeriod.objects.filter(board_id=board_tx.board.id, pk__gt=state.id).exists()
    if has_successor and (period.ends_at or 0) > state.ends_at:
        detail = f"cannot be later, since the league of the board '{board_tx.board.slug}' has seats in a later period."
        raise Conflict(detail, code="league_moved_on", field="ends_at")
    update_period(board_tx, state, period, closed=has_successor or period.has_ended(board_tx.now))


def discard_league_period(board_tx: BoardTransaction, name: str) -> None:
    """Removes the season `name` from the board's league. Settled promotions are retained."""
    if state := sql.read_period_state(board_tx.database, board_tx.board.id, name):
        if state.closed:
            _detach_period(board_tx, state)
        else:
            cancel_period(board_tx, state.id)
