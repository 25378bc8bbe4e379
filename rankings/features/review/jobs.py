from rankings.engine.jobs import Job, list_subjects
from rankings.features.review.replays import find_due_checks, prune_replays

JOBS = [Job("prune_replays", prune_replays, lambda now: list_subjects(find_due_checks(now)))]
