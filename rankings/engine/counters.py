"""The Prometheus counters.

In the web processes of `serve`, prometheus-client runs in multiprocess mode: each process writes memory-mapped files in
`settings.METRICS_DIRECTORY`, and a scrape sums them. So counting needs neither Redis nor SQL, and totals survive the
restart of a web process. Any other process counts in its own memory.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from django.conf import settings
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, disable_created_metrics
from prometheus_client.multiprocess import MultiProcessCollector

LATENCY_BUCKET_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_METHODS = frozenset({"GET", "HEAD", "POST", "PATCH", "DELETE", "OPTIONS"})

if settings.METRICS_DIRECTORY:
    # systemd's RemoveIPC can delete the directory while `serve` runs. A restarted web process must still start.
    Path(settings.METRICS_DIRECTORY).mkdir(mode=0o700, exist_ok=True)
disable_created_metrics()

_registry = CollectorRegistry()
_requests = Counter("banzuke_requests", "Requests answered.", ["route", "method", "status"], registry=_registry)
_latency = Histogram(
    "banzuke_request_seconds",
    "Time in the handler.",
    ["route", "method"],
    buckets=LATENCY_BUCKET_SECONDS,
    registry=_registry,
)
_plays = Counter("banzuke_plays", "Plays sent to the web processes.", ["outcome"], registry=_registry)
_accepted_plays, _duplicate_plays = _plays.labels("accepted"), _plays.labels("duplicate")
_sql_fallbacks = Counter("banzuke_sql_fallbacks", "Reads that Redis could not answer.", registry=_registry)
# Opens the histogram's file now, so that no request depends on the directory.
_latency.labels("other", "GET")


@cache
def _get_request_series(route: str, method: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(route, method, status), _latency.labels(route, method)


def count_request(route: str, method: str, status: int, seconds: float) -> None:
    """`route` must come from a fixed set, never from the request."""
    counter, histogram = _get_request_series(route, method if method in _METHODS else "other", status)
    counter.inc()
    histogram.observe(seconds)


def count_plays(accepted_count: int, submitted_count: int) -> None:
    if accepted_count:
        _accepted_plays.inc(accepted_count)
    if submitted_count > accepted_count:
        _duplicate_plays.inc(submitted_count - accepted_count)


def count_sql_fallback() -> None:
    _sql_fallbacks.inc()


def collect_counters() -> Iterable[Metric]:
    """Returns the totals of this node's web processes, including those that have exited."""
    if settings.METRICS_DIRECTORY:
        return MultiProcessCollector.merge(Path(settings.METRICS_DIRECTORY).glob("*.db"))
    return _registry.collect()
