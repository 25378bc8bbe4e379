from rankings.engine.jobs import Job, list_subjects
from rankings.features.search.indexing import find_unindexed_boards, index_board

JOBS = [Job("index_board", index_board, lambda now: list_subjects(find_unindexed_boards(now)))]
