from rankings.engine.jobs import Job, list_subjects
from rankings.features.awards.period_ends import end_periods, find_due_period_ends
from rankings.features.awards.purging import purge_abandoned_awards
from rankings.features.awards.staleness import check_lists, find_due_checks

JOBS = [
    Job("end_periods", end_periods, lambda now: list_subjects(find_due_period_ends(now), "board_id")),
    Job("mark_stale_awards", check_lists, lambda now: list_subjects(find_due_checks(now))),
]
CLEANUPS = [purge_abandoned_awards]
