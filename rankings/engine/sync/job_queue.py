"""Queueing jobs. A message may be lost, because each tick queues whatever is still due."""

import logging
import secrets
from contextlib import suppress

from celery import current_app
from django.conf import settings
from django.db import transaction
from kombu.exceptions import KombuError

from rankings.engine.redis import job_leases
from rankings.engine.redis.connection import RedisUnavailableError, get_queue_length

logger = logging.getLogger(__name__)


def get_task_name(job: str) -> str:
    return f"rankings.{job}"


def enqueue_job(job: str, subject: int = 0) -> None:
    """Queues the job named `job` for `subject`, unless it is already queued or running."""
    token = secrets.token_hex(8)
    with suppress(RedisUnavailableError):
        if job_leases.acquire_lease(job, subject, token):
            try:
                current_app.send_task(get_task_name(job), (subject, token), expires=60, ignore_result=True)
            except KombuError as error:
                logger.warning("Could not queue the job %s: %s", job, error)
                job_leases.release_lease(job, subject, token)


def enqueue_on_commit(job: str, subject: int = 0) -> None:
    transaction.on_commit(lambda: enqueue_job(job, subject))


def count_queued_jobs() -> int:
    """Returns the number of messages in the task queue."""
    return get_queue_length(settings.CELERY_TASK_DEFAULT_QUEUE)
