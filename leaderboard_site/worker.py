"""The two parts of Celery's worker that the settings replace: its pool and its consumer."""

import logging
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery.concurrency.base import BasePool, apply_target
from celery.concurrency.thread import ApplyResult
from celery.worker import consumer
from celery.worker.state import maybe_shutdown
from kombu.connection import Connection

from leaderboard_site.logs import format_error_line

logger = logging.getLogger(__name__)


class ThreadsPerTask(BasePool):
    """Gives each task name its own `worker_concurrency` threads, so that slow webhooks delay no other job."""

    body_can_be_buffer = True
    signal_safe = False

    def on_start(self) -> None:
        self.executors: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(self.limit))

    def on_apply(
        self, target: Callable, args: tuple, kwargs: dict, callback: Callable, accept_callback: Callable, **_: Any
    ) -> ApplyResult:
        task_name = args[0]
        executor = self.executors[task_name]
        return ApplyResult(executor.submit(apply_target, target, args, kwargs, callback, accept_callback))

    def on_stop(self) -> None:
        """Cancels the queued tasks of every executor, and then waits for the running ones."""
        for executor in self.executors.values():
            executor.shutdown(wait=False, cancel_futures=True)
        for executor in self.executors.values():
            executor.shutdown()


class FixedRetryConsumer(consumer.Consumer):
    def ensure_connected(self, conn: Connection) -> Connection:
        """Retries the broker every second. Celery's backoff grows to 30 s, and is not configurable."""
        has_warned = False

        def log_first_error(error: Exception, interval: float) -> None:
            nonlocal has_warned
            if not has_warned:
                logger.warning("The worker waits for Redis: %s", format_error_line(error))
            has_warned = True

        return conn.ensure_connection(log_first_error, interval_start=1, interval_step=0, callback=maybe_shutdown)
