from rankings.engine.jobs import Job, list_global_subject
from rankings.features.seasons.service import publish_season_starts
from rankings.models import Season
from rankings.rules.periods import to_datetime


def _find_unannounced_starts(now: int) -> list[int]:
    return list_global_subject(Season.objects.filter(start_announced=False, starts_at__lte=to_datetime(now)))


JOBS = [Job("announce_season_starts", lambda _: publish_season_starts(), _find_unannounced_starts)]
