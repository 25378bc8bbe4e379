"""Group commit: requests that wait for one board share a transaction. On the event loop they wait without a thread."""

import asyncio
import os
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any

from django.conf import settings
from django.db import Error, OperationalError, connection

from rankings.engine.sql.lock_timeouts import is_lock_timeout, set_lock_timeout
from rankings.engine.sql.outages import drop_stale_connections, is_sql_unavailable
from rankings.event_loop import is_on_loop, wait_for
from rankings.rules.problems import Busy

# The lock timeout of one attempt, after which the thread is free to serve other boards.
LOCK_ATTEMPT_SECONDS = 1.0
# How long after LOCK_SECONDS a request stops waiting for a commit that has not finished.
COMMIT_TIMEOUT_SECONDS = 1.0
# The plays that one process queues for one board, and the plays in one transaction.
MAX_PENDING_PLAYS, MAX_BATCH_PLAYS = 100_000, 2000
MAX_BATCH_DELAY_SECONDS = 0.005


class _PendingWrite[Item]:
    __slots__ = ("deadline", "future", "item", "play_count", "players")

    def __init__(self, item: Item, players: Collection[str], play_count: int, future: Any) -> None:
        self.item, self.players, self.play_count, self.future = item, players, play_count, future
        self.deadline = monotonic() + settings.LOCK_SECONDS


class _WriteQueue[Item]:
    """The pending writes of one board."""

    def __init__(self) -> None:
        self.pending_writes: list[_PendingWrite[Item]] = []
        self.play_count = 0
        self.expected_count = 0  # `is_filled` is set once this many writes are pending
        self.is_filled = threading.Event()


class GroupCommitter[Item, Result]:
    """While a board has pending writes, one thread runs them, batch after batch, on one connection."""

    def __init__(self, run: Callable[[int, Sequence[Item]], Sequence[Result]]) -> None:
        self._run_batch = run
        self._reset_state()
        os.register_at_fork(after_in_child=self._reset_state)  # threads do not survive a fork

    def _reset_state(self) -> None:
        self._lock = threading.Lock()
        self._queues: dict[int, _WriteQueue[Item]] = {}
        self._executor = ThreadPoolExecutor(settings.COMMIT_THREADS, "commit")

    def submit_write(self, board_id: int, item: Item, *, players: Collection[str] = (), play_count: int = 1) -> Result:
        """Blocks until `item` has been run, and returns its result. Call it outside any transaction.

        An item with `players` shares its batch with no other play of theirs, so its effect can be reported.
        Raises Busy, with nothing stored, if the board's lock is not acquired within LOCK_SECONDS.
        """
        timeout_seconds = _get_write_timeout()
        if is_on_loop():
            loop = asyncio.get_running_loop()
            write = self._enqueue_write(board_id, _PendingWrite(item, players, play_count, loop.create_future()))
            timer = loop.call_later(timeout_seconds, self._expire_write, board_id, write)
            try:
                return wait_for(write.future)
            finally:
                timer.cancel()
        # A caller that kept its pooled connection could starve the thread that it waits for.
        connection.close_if_unusable_or_obsolete()
        write = self._enqueue_write(board_id, _PendingWrite(item, players, play_count, Future()))
        with suppress(TimeoutError):
            return write.future.result(timeout_seconds)
        self._expire_write(board_id, write)
        return write.future.result()

    def _enqueue_write(self, board_id: int, write: _PendingWrite[Item]) -> _PendingWrite[Item]:
        with self._lock:
            if (queue := self._queues.get(board_id)) is None:
                queue = self._queues[board_id] = _WriteQueue()
                self._executor.submit(self._process_queue, board_id, queue)
            elif queue.play_count > MAX_PENDING_PLAYS:
                raise Busy("Too many plays are waiting for this board. Nothing was stored: send it again shortly.")
            queue.pending_writes.append(write)
            queue.play_count += write.play_count
            if len(queue.pending_writes) == queue.expected_count:
                queue.is_filled.set()
        return write

    def _expire_write(self, board_id: int, write: _PendingWrite[Item]) -> None:
        """Fails a `write` that has timed out. If it is still queued, it has certainly not been stored."""
        with self._lock:
            queue = self._queues.get(board_id)
            is_queued = bool(queue and write in queue.pending_writes)
            if queue and is_queued:
                queue.pending_writes.remove(write)
                queue.play_count -= write.play_count
        error: Exception
        if is_queued and not is_sql_unavailable():
            error = _build_busy_error()
        else:
            error = OperationalError(
                f"The commit for board_id={board_id} did not finish within {_get_write_timeout():g} s; "
                "the play may have been stored."
            )
        _resolve_futures([(write, error)])

    def _process_queue(self, board_id: int, queue: _WriteQueue[Item]) -> None:
        try:
            while batch := self._take_batch(board_id, queue):
                self._commit_batch(board_id, queue, batch)
                if len(self._queues) > settings.COMMIT_THREADS:
                    # Resume after the boards that have no thread.
                    self._executor.submit(self._process_queue, board_id, queue)
                    return
        finally:
            if connection.vendor == "postgresql":
                connection.close()

    def _take_batch(self, board_id: int, queue: _WriteQueue[Item]) -> list[_PendingWrite[Item]]:
        """Removes the first write and those that can share its transaction: either single plays or lists."""
        batch: list[_PendingWrite[Item]] = []
        with self._lock:
            if not queue.pending_writes:
                del self._queues[board_id]
                return batch
            is_list_batch = not queue.pending_writes[0].players
            remaining, players, play_count = [], set[str](), 0
            for write in queue.pending_writes:
                fits = not write.players if is_list_batch else write.players and players.isdisjoint(write.players)
                if fits and play_count < MAX_BATCH_PLAYS:
                    batch.append(write)
                    players.update(write.players)
                    play_count += write.play_count
                else:
                    remaining.append(write)
            queue.pending_writes, queue.play_count = remaining, queue.play_count - play_count
        return batch

    def _commit_batch(self, board_id: int, queue: _WriteQueue[Item], batch: list[_PendingWrite[Item]]) -> None:
        started_at = monotonic()
        results: Sequence[Result | Exception]
        try:
            with set_lock_timeout(min(LOCK_ATTEMPT_SECONDS, batch[0].deadline - started_at)):
                results = self._run_batch(board_id, [write.item for write in batch])
        except Exception as error:
            if is_lock_timeout(error):
                self._requeue_batch(queue, batch)
                return
            results = [error] * len(batch)
            # The next batch must not reuse a broken connection.
            with suppress(Error):
                drop_stale_connections()
                connection.close_if_unusable_or_obsolete()
        # Delay the next commit by at most this one's duration, so that the clients just answered can join its batch.
        should_delay = len(batch) > 1 and bool(batch[0].players)
        with self._lock:
            queue.expected_count = len(queue.pending_writes) + len(batch) if should_delay else 0
            queue.is_filled.clear()
        _deliver_results(list(zip(batch, results, strict=True)))
        if should_delay:
            queue.is_filled.wait(min(monotonic() - started_at, MAX_BATCH_DELAY_SECONDS))

    def _requeue_batch(self, queue: _WriteQueue[Item], batch: list[_PendingWrite[Item]]) -> None:
        """Returns `batch` to the front of `queue` after a lock timeout, and rejects the writes past their deadline."""
        with self._lock:
            writes, now = batch + queue.pending_writes, monotonic()
            queue.pending_writes = [write for write in writes if write.deadline > now]
            queue.play_count = sum(write.play_count for write in queue.pending_writes)
        _deliver_results([(write, _build_busy_error()) for write in writes if write.deadline <= now])


def _get_write_timeout() -> float:
    return settings.LOCK_SECONDS + COMMIT_TIMEOUT_SECONDS


def _build_busy_error() -> Busy:
    return Busy("The board has been locked for too long. Nothing was stored: send it again shortly.", retry_after=2)


def _deliver_results(results: Sequence[tuple[_PendingWrite[Any], Any]]) -> None:
    """Sets each write's result or exception, and wakes the event loop once for all of its futures."""
    on_loop = [pair for pair in results if isinstance(pair[0].future, asyncio.Future)]
    if on_loop:
        on_loop[0][0].future.get_loop().call_soon_threadsafe(_resolve_futures, on_loop)
    if len(on_loop) < len(results):
        _resolve_futures([pair for pair in results if isinstance(pair[0].future, Future)])


def _resolve_futures(results: Sequence[tuple[_PendingWrite[Any], Any]]) -> None:
    for write, result in results:
        try:
            if isinstance(result, Exception):
                write.future.set_exception(result)
            else:
                write.future.set_result(result)
        except asyncio.InvalidStateError, InvalidStateError:
            continue  # the write has expired, and its future has an exception already
