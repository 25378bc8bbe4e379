from rankings.engine.jobs import Job, list_subjects
from rankings.features.leagues.periods import find_due_league_periods, settle_league

JOBS = [Job("settle_league", settle_league, lambda now: list_subjects(find_due_league_periods(now), "board_id"))]
