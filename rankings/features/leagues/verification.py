"""Integrity checks of a league's seats and cohorts. They are not derived from the log, so no rebuild repairs them."""

from collections.abc import Iterator
from itertools import chain

from rankings.engine.sql.database import Database
from rankings.features.leagues import sql
from rankings.features.leagues.sql import PeriodState
from rankings.models.leagues import Cohort, LeaguePeriod, get_cohort_key_range, get_cohort_number, split_seat_key


def find_league_errors(board_id: int) -> Iterator[str]:
    """Yields a message for each error. A database constraint already prevents two seats for one player in a period."""
    for name in LeaguePeriod.objects.filter(board_id=board_id).order_by("pk").values_list("period", flat=True):
        with Database().read_snapshot() as database:
            state = sql.read_period_state(database, board_id, name) if name else None
            errors = list(_find_period_errors(database, state)) if state else []
        yield from (f"league {name}: {error}" for error in errors)


def _find_period_errors(database: Database, state: PeriodState) -> Iterator[str]:
    size = state.league.size
    for cohort, division, last_seat in chain.from_iterable(sql.iter_cohort_sizes(database, state.id)):
        cohort_number, seat_count = get_cohort_number(cohort), split_seat_key(last_seat)[1] + 1
        if division is None:
            yield f"cohort {cohort_number} has seats and no division"
        elif seat_count > size:
            yield f"cohort {cohort_number} has a seat {seat_count}, and its size is {size}"
        elif cohort_number >= state.occupancy[division].cohort:
            allocated_count = (state.occupancy[division].seats - 1) % size + 1
            if cohort_number > state.occupancy[division].cohort or seat_count > allocated_count:
                yield f"cohort {cohort_number} has a seat {seat_count}, which its division has not given out"
    cohorts = Cohort.objects.filter(pk__range=get_cohort_key_range(state.id))
    if state.settled and (unsettled_count := cohorts.filter(zones=None).count()):
        yield f"it counts as settled, and {unsettled_count} of its cohorts are not"
    if not state.closed and (settled_count := cohorts.exclude(zones=None).count()):
        yield f"it is running, and {settled_count} of its cohorts are settled"
    for player in sql.list_orphaned_seats(database, state.id):
        yield f"'{player}' has a seat and is no player"
