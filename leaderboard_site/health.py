"""The liveness and readiness endpoints."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from rankings.engine.redis.health import find_redis_write_error
from rankings.engine.sql.outages import is_database_writable

TIMEOUT_SECONDS = 2
# The endpoint is unauthenticated and the SQL check writes, so a result is cached for this long.
CACHE_SECONDS = 0.5


class Probe:
    """Runs `check` in one thread at a time, so that an unresponsive server blocks only that thread."""

    def __init__(self, check: Callable[[], bool]) -> None:
        self._check = check
        self._lock = threading.Lock()
        self._future: Future[bool] | None = None
        self._started_at = 0.0

    def start_check(self) -> Future[bool]:
        with self._lock:
            if not self._future or (self._future.done() and time.monotonic() > self._started_at + CACHE_SECONDS):
                self._future, self._started_at = Future(), time.monotonic()
                threading.Thread(target=self._run_check, args=[self._future], name="probe", daemon=True).start()
            return self._future

    def _run_check(self, future: Future[bool]) -> None:
        is_healthy = False
        try:
            is_healthy = self._check()
        finally:
            future.set_result(is_healthy)
            connection.close()


_probes = {"sql": Probe(is_database_writable), "redis": Probe(lambda: find_redis_write_error() is None)}


@never_cache
def check_liveness(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


@never_cache
def check_readiness(request: HttpRequest) -> JsonResponse:
    """Reports whether SQL and Redis each accept a write within TIMEOUT_SECONDS."""
    futures = {name: probe.start_check() for name, probe in _probes.items()}
    wait(futures.values(), TIMEOUT_SECONDS)
    results = {name: future.done() and future.result() for name, future in futures.items()}
    return JsonResponse(results, status=200 if all(results.values()) else 503)
