"""Opening, closing and reopening a league's periods, which follow the board's periods and the clock."""

import msgspec

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sync import job_queue
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.leagues.purging import delete_league_period
from rankings.features.leagues.sql import DivisionOccupancy, PeriodState, read_latest_period
from rankings.models.leagues import Cohort, LeaguePeriod, get_cohort_key_range
from rankings.rules.leagues import League
from rankings.rules.periods import SECOND, Period

# Two nodes whose clocks differ by less than this do not revert each other's changes.
CLOCK_SKEW = 5 * SECOND


def find_period(board: BoardSnapshot, name: str | None) -> Period | None:
    """Returns the period `name` under the board's latest rules, or None if the board no longer has it."""
    board = board.latest
    if name in board.seasons:
        return board.seasons[name].ranking.period
    period = board.rules.calendar.parse_period(name or "")
    return period if period and period.kind in board.rules.periods else None


def find_period_at(board: BoardSnapshot, kind: str, timestamp: int) -> Period | None:
    """Returns the period of `kind` that contains `timestamp`, or None, as between seasons."""
    return next(
        (ranking.period for ranking in board.latest.list_rankings_at(timestamp) if ranking.period.kind == kind), None
    )


def update_latest_period(board_tx: BoardTransaction, now: int) -> PeriodState | None:
    """Updates the league's latest period to match the board's rules and `now`, and returns it."""
    while latest := read_latest_period(board_tx.database, board_tx.board.id):
        period = find_period(board_tx.board, latest.name)
        if period is None and latest.closed:
            return latest
        if period is None or (period.starts_at or 0) > now + CLOCK_SKEW:
            cancel_period(board_tx, latest.id)
            continue
        closed = period.has_ended(now + CLOCK_SKEW if latest.closed else now)
        if (period.starts_at, period.ends_at, closed) == (latest.starts_at, latest.ends_at, latest.closed):
            return latest
        update_period(board_tx, latest, period, closed=closed)
    return None


def update_period(board_tx: BoardTransaction, state: PeriodState, period: Period, *, closed: bool) -> None:
    """Stores the dates of `period` and the flag `closed`. Reopening deletes the period's settlements."""
    row = LeaguePeriod.objects.filter(pk=state.id)
    row.update(starts_at=period.starts_at, ends_at=period.ends_at, closed=closed)
    if state.closed and not closed:
        row.update(settled=False)
        Cohort.objects.filter(pk__range=get_cohort_key_range(state.id)).update(zones=None, result=None)
    elif closed:
        # Until the job has settled every cohort, each player's first play must settle one inline.
        job_queue.enqueue_on_commit("settle_league", board_tx.board.id)
    _invalidate_caches(board_tx)


def cancel_period(board_tx: BoardTransaction, period_id: int) -> None:
    """Deletes an unfinished league period. Its players keep their previous divisions."""
    delete_league_period(period_id)
    _invalidate_caches(board_tx)


def _invalidate_caches(board_tx: BoardTransaction) -> None:
    # A new revision invalidates every cohort cache, and no node then gives a play a timestamp before `board_tx.now`.
    board_tx.bump_revision()
    board_tx.database.prefetched.clear()


def open_period(board_tx: BoardTransaction, period: Period, league: League) -> PeriodState | None:
    """Creates a league period whose rules are fixed as `league`. Returns None if it exists, even if closed."""
    occupancy = msgspec.json.encode([DivisionOccupancy()] * len(league.divisions)).decode()
    fields = {
        "starts_at": period.starts_at,
        "ends_at": period.ends_at,
        "league": league.to_json(),
        "filling": occupancy,
    }
    _, is_new = LeaguePeriod.objects.get_or_create(board_id=board_tx.board.id, period=period.name, defaults=fields)
    return read_latest_period(board_tx.database, board_tx.board.id) if is_new else None
