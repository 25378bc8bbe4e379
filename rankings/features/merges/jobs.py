from rankings.engine.jobs import Job, list_subjects
from rankings.features.merges.compute import compute_merge, find_due_merges

JOBS = [Job("compute_merge", compute_merge, lambda now: list_subjects(find_due_merges(now)))]
