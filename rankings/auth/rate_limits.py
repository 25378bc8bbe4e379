"""Rate limits, counted in Redis. While it is unavailable they are not enforced; SQL reads have their own budget."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from math import ceil
from typing import Any

from django.conf import settings
from django.core.exceptions import SynchronousOnlyOperation

from players.addresses import get_client_address
from rankings.auth.keys import Caller
from rankings.auth.token_cache import Token
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.redis import limits as redis_limits
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.event_loop import is_on_loop, run_on_loop
from rankings.rules.problems import RateLimited

# Keys of `environ` that record the counters charged, since the fast path may pass a request on to its view.
_REQUEST_COUNTER = "banzuke.counted_against"
_BUFFERED_ADDRESS, _PLAYER_COUNTER = "banzuke.gathered_for", "banzuke.player_counted"
# Token requests are reported to Redis in batches of 1% of the limit, up to this size.
MAX_BATCH_SIZE = 64
MAX_ADDRESSES = 100_000

# By address: the count not yet reported to Redis, and the monotonic time until which requests are rejected.
_buffered_counts: dict[str, int] = {}
_rejected_until: dict[str, float] = {}
_flush_tasks: set[asyncio.Task[None]] = set()  # the event loop keeps only weak references to tasks


def limit_rate(counter: str, per_minute: int) -> None:
    """Increments `counter`, and raises RateLimited if it exceeds `per_minute`."""
    try:
        retry_after = redis_limits.consume_quota(counter, per_minute)
    except RedisUnavailableError:
        return
    if retry_after:
        raise _build_limit_error(per_minute, retry_after)


def _build_limit_error(per_minute: int, retry_after: int) -> RateLimited:
    return RateLimited(
        f"The limit is {per_minute:,} requests a minute. Try again in {retry_after} s.", retry_after=retry_after
    )


def count_request(environ: dict[str, Any], caller: Caller | None) -> None:
    """Counts a request once against the limit of `caller`, or of the client address if `caller` is None."""
    per_minute = caller.rate_limit if caller else settings.KEYLESS_READS_PER_MINUTE
    if per_minute and _REQUEST_COUNTER not in environ:
        counter = f"key:{caller.key_id}" if caller else get_client_address(environ)
        limit_rate(counter, per_minute)
        environ[_REQUEST_COUNTER] = counter


def count_token_request(environ: dict[str, Any]) -> None:
    """Counts a token request once against its address. Anyone can obtain tokens, so they do not raise the limit."""
    per_minute = settings.KEYLESS_READS_PER_MINUTE
    if not per_minute or _BUFFERED_ADDRESS in environ:
        return
    address = environ[_BUFFERED_ADDRESS] = get_client_address(environ)
    if address in _rejected_until and (retry_after := _rejected_until[address] - time.monotonic()) > 0:
        raise _build_limit_error(per_minute, ceil(retry_after))
    if len(_buffered_counts) > MAX_ADDRESSES:
        _buffered_counts.clear()
        _rejected_until.clear()
    count = _buffered_counts[address] = _buffered_counts.get(address, 0) + 1
    if count >= min(per_minute // 100, MAX_BATCH_SIZE):
        _buffered_counts[address] = 0
        flush_count = partial(_flush_count, address, per_minute, count)
        if is_on_loop():
            # Runs concurrently with this request, to share its round trip to Redis.
            _flush_tasks.add(task := asyncio.create_task(run_on_loop(flush_count)))
            task.add_done_callback(_flush_tasks.discard)
        else:
            flush_count()


def _flush_count(address: str, per_minute: int, request_count: int) -> None:
    """Adds `request_count` to the counter of `address`. At the limit, this process rejects its next requests."""
    with suppress(RedisUnavailableError, SynchronousOnlyOperation):
        if retry_after := redis_limits.consume_quota(address, per_minute - 1, request_count):
            _rejected_until[address] = time.monotonic() + retry_after


def limit_player(environ: dict[str, Any], kind: str, board: BoardSnapshot, token: Token) -> None:
    """Counts a request once against the player's `client_plays.per_minute`. `kind` is "plays" or "runs"."""
    limits = board.latest.rules.client_plays
    if limits and _PLAYER_COUNTER not in environ:
        counter = f"{kind}:{board.uid}:{token.player}"
        limit_rate(counter, limits.per_minute)
        environ[_PLAYER_COUNTER] = counter


def refund_player(environ: dict[str, Any]) -> None:
    """Reverts `limit_player` for a play that was a duplicate."""
    _refund_counter(environ.pop(_PLAYER_COUNTER, None))


def refund_request(environ: dict[str, Any]) -> None:
    """Reverts the count of a request that stored nothing and had negligible cost."""
    if (address := environ.pop(_BUFFERED_ADDRESS, None)) in _buffered_counts:
        _buffered_counts[address] -= 1
    _refund_counter(environ.pop(_REQUEST_COUNTER, None))


def _refund_counter(counter: str | None) -> None:
    if counter:
        with suppress(RedisUnavailableError):
            redis_limits.refund_quota(counter)
