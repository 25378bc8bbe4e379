"""The metrics, as prometheus-client renders them."""

from collections.abc import Iterator

from django.db.models import Min
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rankings.engine import counters
from rankings.engine.redis import job_leases, journal
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.write.rebuild_status import read_rebuild_statuses
from rankings.features.webhooks.sending import find_due_deliveries
from rankings.jobs.maintenance import find_evictable_rankings, find_unsynced_boards
from rankings.models import Delivery, PeriodEndTask
from rankings.rules import clock
from rankings.rules.periods import SECOND, to_micros

# The journal lag covers at most this many unsynced boards, since each costs one Redis call.
MAX_LAG_BOARDS = 1000


class Metrics(Collector):
    def collect(self) -> Iterator[Metric]:
        now = clock.get_time()
        yield from counters.collect_counters()
        yield from _collect_redis_gauges(now)
        yield from _collect_sql_gauges(now)


def _collect_redis_gauges(now: int) -> Iterator[Metric]:
    try:
        last_tick, lag = job_leases.get_last_tick(), _compute_journal_lag()
    except RedisUnavailableError:
        yield _build_redis_up_gauge(False)
        return
    yield _build_redis_up_gauge(True)
    yield GaugeMetricFamily("banzuke_journal_lag_entries", "Journal entries that Redis has yet to apply.", lag)
    age = (now - last_tick) / SECOND if last_tick else float("inf")
    yield GaugeMetricFamily("banzuke_tick_age_seconds", "Time since a worker last ran beat's tick.", age)


def _build_redis_up_gauge(is_up: bool) -> Metric:
    return GaugeMetricFamily("banzuke_redis_up", "Whether Redis answered this scrape.", is_up)


def _compute_journal_lag() -> int:
    """Counts the journal entries that Redis has not applied. A board that is not in Redis counts as 0."""
    board_states = find_unsynced_boards().values_list("uid", "counters__number")[:MAX_LAG_BOARDS]
    return sum(
        max(0, number - position.number) for uid, number in board_states if (position := journal.get_position(uid))
    )


def _collect_sql_gauges(now: int) -> Iterator[Metric]:
    oldest_due_at = {
        "deliver": find_due_deliveries().aggregate(first=Min("due_at"))["first"],
        "end": PeriodEndTask.objects.filter(due_at__lte=now).aggregate(first=Min("due_at"))["first"],
        "evict": find_evictable_rankings(now).aggregate(first=Min("leaves_at"))["first"],
    }
    ages = GaugeMetricFamily("banzuke_job_age_seconds", "How long the oldest due job has waited.", labels=["job"])
    for job, due_at in oldest_due_at.items():
        ages.add_metric([job], max(0, now - to_micros(due_at)) / SECOND if due_at else 0)
    yield ages
    backlog = Delivery.objects.filter(due_at__isnull=False, webhook__active=True).count()
    yield GaugeMetricFamily("banzuke_webhook_backlog", "Messages neither delivered nor abandoned.", backlog)
    yield GaugeMetricFamily("banzuke_refolds", "Boards that are being rebuilt.", len(read_rebuild_statuses()))
