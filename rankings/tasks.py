"""Celery's tasks: beat's tick, and one named `rankings.NAME` for each job in `schedule.JOBS`."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from celery import Task, shared_task
from django.db import InterfaceError, OperationalError

from rankings.engine.board_cache import NoSuchBoard
from rankings.engine.jobs import Job
from rankings.engine.redis import job_leases
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.redis.staging import StagingLostError
from rankings.engine.sync.job_queue import get_task_name
from rankings.jobs import schedule

logger = logging.getLogger(__name__)


class RetriedByTick(Task):
    """A task that the tick enqueues again while it is due, so an outage needs no Celery retry and no traceback."""

    throws = (RedisUnavailableError, StagingLostError, NoSuchBoard, OperationalError, InterfaceError)

    def on_failure(self, error: Exception, *_: Any) -> None:
        if isinstance(error, OperationalError | InterfaceError):
            logger.warning("The task %s waits for the database: %s", self.name, error)


@shared_task(name="rankings.tick", base=RetriedByTick)
def tick() -> None:
    schedule.enqueue_due_jobs()


def _register_task(name: str, job: Job) -> None:
    @shared_task(name=get_task_name(name), base=RetriedByTick)
    def run_job(subject: int, token: str) -> None:
        if job_leases.acquire_lease(name, subject, token):
            with _renew_lease_in_background(name, subject, token):
                job.run(subject)
            # A failed job keeps its lease until it expires, which delays the retry.
            job_leases.release_lease(name, subject, token)


@contextmanager
def _renew_lease_in_background(name: str, subject: int, token: str) -> Iterator[None]:
    finished = threading.Event()

    def renew_lease() -> None:
        while not finished.wait(job_leases.LEASE_SECONDS / 4):
            with suppress(RedisUnavailableError):
                job_leases.acquire_lease(name, subject, token)

    threading.Thread(target=renew_lease, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


for _name, _job in schedule.JOBS.items():
    _register_task(_name, _job)
