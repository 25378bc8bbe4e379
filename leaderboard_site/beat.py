import logging
from typing import Any

from celery.beat import ScheduleEntry, Scheduler, SchedulingError

from leaderboard_site.logs import format_error_line

logger = logging.getLogger(__name__)


class InMemoryScheduler(Scheduler):
    """Stores no schedule file that a crash could corrupt, and drops a tick that it cannot publish.

    The next tick enqueues the same jobs, so they resume within seconds of a restart of beat or Redis.
    """

    # Celery's own producer would block until Redis is available, with a backoff of up to 30 s.
    producer = None
    is_failing = False

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        try:
            self.apply_async(entry, advance=False)
        except SchedulingError as error:
            if not self.is_failing:
                logger.warning("Background jobs wait for Redis: %s", format_error_line(error))
            self.is_failing = True
        else:
            if self.is_failing:
                logger.info("Redis accepts background jobs again.")
            self.is_failing = False
