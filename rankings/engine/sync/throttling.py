"""Throttling a long job, so that requests get the CPU, SQL and Redis."""

import time
from collections.abc import Iterable, Iterator

# Throttling starts after this much work.
MIN_WORK_SECONDS = 1
MAX_SLEEP_SECONDS = 1


def iter_throttled[T](steps: Iterable[T]) -> Iterator[T]:
    """Yields each of `steps`, then sleeps for as long as producing and consuming it took, up to MAX_SLEEP_SECONDS."""
    started_at = resumed_at = time.monotonic()
    for step in steps:
        yield step
        now = time.monotonic()
        if now - started_at > MIN_WORK_SECONDS:
            time.sleep(min(now - resumed_at, MAX_SLEEP_SECONDS))
        resumed_at = time.monotonic()
