"""The status of SQL, Redis, the worker and beat."""

from typing import NamedTuple

from django.core import checks
from django.db import connection

from rankings.engine.jobs import MAX_TICK_GAP
from rankings.engine.redis import job_leases
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.redis.health import find_redis_write_error, is_redis_reachable
from rankings.engine.sql.outages import is_database_reachable
from rankings.engine.sync import job_queue
from rankings.rules import clock
from rankings.rules.periods import to_datetime
from rankings.web.admin.display import BadgeStyle, format_age, format_count


class ComponentStatus(NamedTuple):
    name: str
    state: str
    tone: BadgeStyle
    detail: str


def check_health() -> tuple[list[ComponentStatus], list[checks.CheckMessage]]:
    """Returns the status of each component, and the unsilenced messages of the system checks."""
    sql = ComponentStatus("SQL", "Well", "good", connection.display_name)
    if not is_database_reachable():
        sql = ComponentStatus("SQL", "Down", "bad", "No play can be taken.")
    tags = ["postgresql", checks.Tags.security]
    if job_statuses := _check_worker_and_beat():
        redis = ComponentStatus("Redis", "Well", "good", "It answers.")
        if write_error := find_redis_write_error():
            redis = ComponentStatus(
                "Redis", "Takes no writes", "bad", f"Plays are still taken. Redis says: {write_error}"
            )
        tags.append("redis")
    else:
        redis = ComponentStatus("Redis", "Down", "bad", "Plays are still taken. Ranks come slowly from SQL.")
        job_statuses = [
            ComponentStatus(name, "Unknown", "waiting", "It waits for Redis.") for name in ("Worker", "Beat")
        ]
    warnings = checks.run_checks(tags=tags)
    return [sql, redis, *job_statuses], [warning for warning in warnings if not warning.is_silenced()]


def _check_worker_and_beat() -> list[ComponentStatus] | None:
    """Returns the statuses of the worker and beat, or None if Redis is unavailable.

    A recent tick shows that both run. Without one, a non-empty queue shows that the worker is down, and an empty
    one that beat is.
    """
    if not is_redis_reachable():
        return None
    try:
        tick, queued_count = job_leases.get_last_tick(), job_queue.count_queued_jobs()
    except RedisUnavailableError:
        return None
    last_tick_text = f"Last tick: {format_age(to_datetime(tick))}." if tick else "No tick is on record."
    queue_text = f"{format_count(queued_count, 'job')} waiting."
    if tick and clock.get_time() - tick < MAX_TICK_GAP:
        return [
            ComponentStatus("Worker", "Well", "good", queue_text),
            ComponentStatus("Beat", "Well", "good", last_tick_text),
        ]
    if queued_count:
        stalled_text = f"{queue_text} Merges, awards, imports and webhooks wait."
        return [
            ComponentStatus("Worker", "Down", "bad", stalled_text),
            ComponentStatus("Beat", "Unknown", "waiting", last_tick_text),
        ]
    return [
        ComponentStatus("Worker", "Unknown", "waiting", queue_text),
        ComponentStatus("Beat", "Down", "bad", f"{last_tick_text} Nothing is scheduled."),
    ]
