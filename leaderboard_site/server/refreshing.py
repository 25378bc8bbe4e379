"""Threads that refresh this process's cached keys, tokens and boards, so that no request waits for SQL to do so."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.db import Error, close_old_connections

from rankings.auth import keys, token_cache
from rankings.engine import board_cache
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.redis.reader import CHECK_SECONDS
from rankings.engine.sql.outages import drop_stale_connections, monitor_sql
from rankings.engine.sync import journal_sync
from rankings.features.tokens import rejections

REFRESH_SECONDS, REJECTION_FLUSH_SECONDS = 0.5, 2
# With very many keys or boards a thread sleeps longer, so that it uses at most this fraction of a core.
MAX_CPU_FRACTION = 0.05

logger = logging.getLogger(__name__)


def start_refresh_threads() -> None:
    # Separate threads, so that neither a hung Redis nor a blocked write is detected as a database outage.
    for function, interval_seconds in (
        (_refresh_from_sql, REFRESH_SECONDS),
        (_compare_redis_with_sql, CHECK_SECONDS / 3),
        (rejections.store_counts, REJECTION_FLUSH_SECONDS),
    ):
        threading.Thread(
            target=_run_periodically, args=(function, interval_seconds), name="refreshing", daemon=True
        ).start()


def _refresh_from_sql() -> None:
    with monitor_sql():
        keys.refresh_keys()
        token_cache.refresh_tokens()
        board_cache.refresh_boards()


def _compare_redis_with_sql() -> None:
    """Applies the journal of each recently read board, before a request would have to."""
    for board in board_cache.list_cached_boards():
        if board.was_read:
            board.was_read = False
            journal_sync.apply_journal(board)


def _run_periodically(function: Callable[[], None], interval_seconds: float) -> None:
    while True:
        started_at = time.thread_time()
        try:
            function()
        except Error, RedisUnavailableError:
            with suppress(Error):
                drop_stale_connections()
        except Exception:
            logger.exception("The periodic function %s failed", function.__name__)
        close_old_connections()
        time.sleep(max(interval_seconds, (time.thread_time() - started_at) / MAX_CPU_FRACTION))
