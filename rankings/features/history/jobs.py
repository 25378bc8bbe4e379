from rankings.engine.jobs import Job, list_subjects
from rankings.features.history.sampling import find_due_boards, sample_board

JOBS = [Job("sample_board", sample_board, lambda now: list_subjects(find_due_boards(now)))]
