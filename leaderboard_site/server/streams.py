"""Server-sent event streams. A process reads and renders each change once for all listeners with the same query."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from django.conf import settings
from django.core.exceptions import SynchronousOnlyOperation
from django.db import Error
from granian.rsgi.types import RSGIProtocolClosed, RSGIProtocolError

from leaderboard_site.server.requests import STALL_SECONDS, Environ
from leaderboard_site.server.threads import Response, read_on_loop_or_thread
from players.addresses import get_client_address
from rankings.engine.redis import limits
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.event_loop import run_on_loop
from rankings.features.leaderboards.api.streams import SUBSCRIPTION, Subscription, get_board_version
from rankings.rules.problems import Busy, Problem, RateLimited, Unavailable

MAX_STREAMS = 20_000
# The intervals for polling a board's version, rechecking access, and sending heartbeats.
POLL_INTERVAL_SECONDS, ACCESS_CHECK_SECONDS, HEARTBEAT_SECONDS = 0.05, 0.5, 15
HEARTBEAT = b":\n\n"


class _Listener:
    """One open stream. It stores only the newest event, so a slow client skips older ones."""

    __slots__ = ("event", "has_ended", "ready_at", "subscription", "timeout", "wakeup")

    def __init__(self, subscription: Subscription, first_event: bytes, timeout: asyncio.Timeout) -> None:
        self.subscription, self.event, self.timeout = subscription, first_event, timeout
        self.ready_at = monotonic() + subscription.min_interval_seconds
        self.wakeup: asyncio.Future[None] | None = None
        self.has_ended = False

    async def write_events(self, writer: Any) -> None:
        loop, last_event = asyncio.get_running_loop(), None
        while not self.has_ended:
            part, last_event = HEARTBEAT if self.event == last_event else self.event, self.event
            self.wakeup = loop.create_future()
            self.timeout.reschedule(loop.time() + STALL_SECONDS)
            await writer.write_bytes(part)
            await self.wakeup

    def notify_writer(self) -> None:
        if self.wakeup and not self.wakeup.done():
            self.wakeup.set_result(None)

    def end_stream(self, _: object = None) -> None:
        if not self.has_ended and not self.timeout.expired():
            self.has_ended = True
            self.timeout.reschedule(0)


class _Topic:
    """The listeners with the same query."""

    def __init__(self, subscription: Subscription) -> None:
        self.subscription = subscription
        self.listeners: set[_Listener] = set()
        self.version: object = None  # the board's version at the last read
        self.read_at = self.last_ready_at = 0.0
        self.is_reading = False

    def is_due(self, version: object, now: float) -> bool:
        is_stale = version != self.version or self.read_at < self.last_ready_at
        return is_stale and not self.is_reading and now >= self.read_at + self.subscription.min_interval_seconds

    async def refresh_event(self, version: object) -> None:
        try:
            async with _read_semaphore:
                self.read_at = monotonic()
                event = await read_on_loop_or_thread(self.subscription.render_event)
            self.version = version
            for listener in self.listeners:
                # A listener that connected recently may already have a newer event.
                if listener.event != event and listener.ready_at <= self.read_at:
                    listener.event = event
                    listener.notify_writer()
        except Unavailable, Error:
            pass  # The topic remains due, so the next poll retries.
        except Problem:
            _end_listeners(self.listeners)
        finally:
            self.is_reading = False


class _BoardPoller:
    """All the streams of one board, and the tasks that poll its version and check their access."""

    def __init__(self, slug: str) -> None:
        self.slug = slug
        self.topics: dict[object, _Topic] = {}
        self.listeners_by_caller: dict[object, set[_Listener]] = {}
        _start_task(self._poll_version())
        _start_task(self._check_access())

    def add_listener(self, listener: _Listener) -> None:
        subscription = listener.subscription
        topic = self.topics.get(subscription.query) or self.topics.setdefault(subscription.query, _Topic(subscription))
        topic.listeners.add(listener)
        topic.last_ready_at = listener.ready_at
        self.listeners_by_caller.setdefault(subscription.caller, set()).add(listener)

    def remove_listener(self, listener: _Listener) -> None:
        subscription = listener.subscription
        self.topics[subscription.query].listeners.remove(listener)
        if not self.topics[subscription.query].listeners:
            del self.topics[subscription.query]
        self.listeners_by_caller[subscription.caller].remove(listener)
        if not self.listeners_by_caller[subscription.caller]:
            del self.listeners_by_caller[subscription.caller]
        if not self.topics:
            del _pollers_by_slug[self.slug]

    async def _poll_version(self) -> None:
        while self.topics:
            with suppress(Problem, Error):  # If the error persists, `_check_access` ends the streams.
                version, now = await read_on_loop_or_thread(partial(get_board_version, self.slug)), monotonic()
                for topic in self.topics.values():
                    if topic.is_due(version, now):
                        topic.is_reading = True
                        _start_task(topic.refresh_event(version))
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    async def _check_access(self) -> None:
        while self.topics:
            await asyncio.sleep(ACCESS_CHECK_SECONDS)
            for listeners in list(self.listeners_by_caller.values()):
                individually_checked = [listener for listener in listeners if listener.subscription.needs_token_check()]
                await asyncio.gather(*[_end_if_unauthorized(listener, {listener}) for listener in individually_checked])
                if listener := next((listener for listener in listeners if not listener.has_ended), None):
                    await _end_if_unauthorized(listener, listeners)


async def _end_if_unauthorized(checked: _Listener, same_caller_listeners: set[_Listener]) -> None:
    """Ends `same_caller_listeners` if the listener `checked` has lost access."""
    try:
        await read_on_loop_or_thread(checked.subscription.check_access)
    except Problem, Error, RedisUnavailableError:
        _end_listeners(same_caller_listeners)


_PROCESS_ID = secrets.token_hex(8)
_pollers_by_slug: dict[str, _BoardPoller] = {}
_listeners: set[_Listener] = set()
_stream_counts_by_address: Counter[str] = Counter()
_tasks: set[asyncio.Task[None]] = set()
_read_semaphore = asyncio.Semaphore(64)
_heartbeat_task: asyncio.Task[None] | None = None


async def serve_stream(environ: Environ, first_response: Response, protocol: Any) -> None:
    """Sends the event in `first_response`, and then each change, until the client or the server ends the stream."""
    global _heartbeat_task
    _heartbeat_task = _heartbeat_task or _start_task(_send_heartbeats())
    if len(_listeners) >= MAX_STREAMS:
        raise Busy(f"This process has {MAX_STREAMS:,} streams open, which is its limit.", retry_after=5)
    address = get_client_address(environ)
    _stream_counts_by_address[address] += 1
    try:
        if 0 < (limit := settings.STREAMS_PER_ADDRESS) < await _publish_stream_count(address):
            raise RateLimited(f"One address may hold {limit:,} streams open. Close one first.", retry_after=5)
        subscription = environ[SUBSCRIPTION]
        writer = protocol.writer(
            first_response.status, [pair for pair in first_response.headers if pair[0] != "Content-Length"]
        )
        # Frees memory that each of thousands of streams would otherwise retain while it is open.
        environ.clear()
        first_response.headers.clear()
        await _run_listener(subscription, first_response.body, protocol, writer)
    finally:
        _stream_counts_by_address[address] -= 1
        if not _stream_counts_by_address[address]:
            del _stream_counts_by_address[address]
        await _publish_stream_count(address)


def schedule_stream_shutdown() -> None:
    """Schedules the end of every stream on the event loop. It is safe to call from a signal handler."""
    if _heartbeat_task:
        _heartbeat_task.get_loop().call_soon_threadsafe(_end_listeners, _listeners)


async def _run_listener(subscription: Subscription, first_event: bytes, protocol: Any, writer: Any) -> None:
    with suppress(TimeoutError, RSGIProtocolClosed, RSGIProtocolError):
        async with asyncio.timeout(None) as timeout:
            listener = _Listener(subscription, first_event, timeout)
            poller = _pollers_by_slug.get(subscription.slug) or _pollers_by_slug.setdefault(
                subscription.slug, _BoardPoller(subscription.slug)
            )
            poller.add_listener(listener)
            _listeners.add(listener)
            disconnected = asyncio.ensure_future(protocol.watch())
            disconnected.add_done_callback(listener.end_stream)
            try:
                await listener.write_events(writer)
            finally:
                if not listener.has_ended:
                    writer.abort()  # The client has stalled, so a graceful close would never complete.
                listener.has_ended = True
                disconnected.cancel()
                _listeners.remove(listener)
                poller.remove_listener(listener)


async def _publish_stream_count(address: str) -> int:
    """Publishes this process's stream count for `address`, and returns the total over all processes."""
    if settings.STREAMS_PER_ADDRESS:
        with suppress(RedisUnavailableError, SynchronousOnlyOperation):
            return await run_on_loop(
                partial(limits.publish_stream_count, address, _PROCESS_ID, _stream_counts_by_address[address])
            )
    return _stream_counts_by_address[address]


async def _send_heartbeats() -> None:
    """Prevents proxies from closing idle streams, and this process's stream counts in Redis from expiring."""
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        for listener in _listeners:
            listener.notify_writer()
        for address in list(_stream_counts_by_address):
            _start_task(_publish_stream_count(address))


def _end_listeners(listeners: set[_Listener]) -> None:
    for listener in listeners:
        listener.end_stream()


def _start_task(coroutine: Coroutine[Any, Any, Any]) -> asyncio.Task[None]:
    """Starts a task and keeps a strong reference to it, since the event loop keeps only a weak one."""
    task = asyncio.create_task(coroutine)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task
