"""How a background job is declared. A feature lists its own in `jobs.JOBS`, and its cleanups in `jobs.CLEANUPS`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from django.db.models import QuerySet

from rankings.rules.periods import SECOND

# With no tick recorded for this long, beat or the worker is down, or Redis was flushed or restored from a snapshot.
MAX_TICK_GAP = 10 * SECOND


class Job(NamedTuple):
    """The Celery task `rankings.<name>`. `job_queue.enqueue_job(name, subject)` queues it before the next tick."""

    name: str
    run: Callable[[int], object]  # takes the subject: the id of a board, a merge or a similar row, or 0
    find_due: Callable[[int], Iterable[int]] = lambda now: ()  # returns the subjects that are due at `now`


def list_subjects(rows: QuerySet, field: str = "pk") -> list[int]:
    """Returns the distinct values of `field` in `rows`."""
    return list(rows.order_by().values_list(field, flat=True).distinct())


def list_global_subject(rows: QuerySet) -> list[int]:
    """Returns the single subject 0 if `rows` is not empty, for a job that handles all rows in one run."""
    return [0] if rows.exists() else []
