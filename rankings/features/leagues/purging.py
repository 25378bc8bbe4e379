"""Deleting a league period with its seats and cohorts, in batches."""

from rankings.engine.sync.purging import delete_in_batches
from rankings.models.leagues import Cohort, LeaguePeriod, Seat, get_cohort_key_range, get_seat_key_range


def delete_league_period(period_id: int) -> None:
    delete_in_batches(Seat.objects.filter(pk__range=get_seat_key_range(period_id)))
    delete_in_batches(Cohort.objects.filter(pk__range=get_cohort_key_range(period_id)))
    LeaguePeriod.objects.filter(pk=period_id).delete()
