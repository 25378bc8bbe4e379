"""Django's thread pools. Reads, writes and probes each have their own, so that blocked writes delay no read."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import SynchronousOnlyOperation
from django.db import close_old_connections
from granian.rsgi.types import RSGIProtocolClosed, RSGIProtocolError

from leaderboard_site.server.requests import STALL_SECONDS, Environ
from rankings.engine.sql.outages import is_sql_unavailable
from rankings.event_loop import run_on_loop
from rankings.rules.problems import Busy
from rankings.web.api.replies import build_storage_error

# The most requests that may wait for a thread in one pool. Further requests are rejected immediately.
MAX_QUEUED_REQUESTS = 1000
# A download runs at its client's speed, in a thread that has released its slot in the pool.
MAX_DOWNLOADS = 16
# A file up to this size, such as a style sheet, is read into memory and sent by the event loop.
MAX_BUFFERED_BYTES = 4 * 2**20


class Response(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


class _RequestPool:
    """A thread pool that runs up to `max_concurrency` requests. Others wait up to `timeout_seconds` for a slot."""

    def __init__(self, name: str, max_concurrency: int, timeout_seconds: float) -> None:
        self.timeout_seconds, self.queued_count = timeout_seconds, 0
        self.slots = asyncio.Semaphore(max_concurrency)
        self.executor = ThreadPoolExecutor(max_concurrency + MAX_DOWNLOADS, name)

    async def run[T](self, function: Callable[[Callable[[], object]], T]) -> T:
        """Runs `function` in a thread, and passes it a callback with which it can release its slot early."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self.timeout_seconds
        await self._acquire_slot(deadline)
        has_slot = True

        def release_slot(_: object = None) -> None:
            nonlocal has_slot
            if has_slot:
                has_slot = False
                self.slots.release()

        future = loop.run_in_executor(self.executor, function, lambda: loop.call_soon_threadsafe(release_slot))
        future.add_done_callback(release_slot)
        # A request may legitimately exceed the deadline. Its thread is abandoned only while SQL is unavailable.
        while not (await asyncio.wait([future], timeout=max(deadline - loop.time(), 0.5)))[0]:
            if has_slot and is_sql_unavailable():
                raise build_storage_error()
        return future.result()

    async def _acquire_slot(self, deadline: float) -> None:
        if self.queued_count < MAX_QUEUED_REQUESTS:
            self.queued_count += 1
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await self.slots.acquire()
                        return
            finally:
                self.queued_count -= 1
        if is_sql_unavailable():
            raise build_storage_error()
        raise Busy("The server has too much to do. Nothing was stored: send it again shortly.", retry_after=2)


_read_pool = _RequestPool("read", settings.READ_THREADS, settings.LOCK_SECONDS)
_write_pool = _RequestPool("write", settings.WRITE_THREADS, settings.LOCK_SECONDS)
_probe_pool = _RequestPool("probe", 1, timeout_seconds=4)
_download_count = 0


async def call_django(application: Callable[..., Any], environ: Environ, protocol: Any) -> Response | None:
    """Runs the WSGI `application` in a thread. Returns None for a download, which that thread has already sent."""
    loop = asyncio.get_running_loop()

    def run_application(release_slot: Callable[[], object]) -> Response | None:
        start_arguments: list[Any] = []
        with closing(application(environ, lambda *arguments: start_arguments.extend(arguments))) as response:
            status, headers = int(start_arguments[0][:3]), [(name, value.strip()) for name, value in start_arguments[1]]
            if (
                not response.streaming
                or int(response.get("Content-Length", MAX_BUFFERED_BYTES + 1)) <= MAX_BUFFERED_BYTES
            ):
                return Response(status, headers, b"".join(response))
            download = _Download(loop, protocol)
            download.run_coroutine(download.send_headers(status, headers))
            release_slot()
            download.send_chunks(response)
            return None

    if environ["PATH_INFO"] == "/readyz":
        return await _probe_pool.run(run_application)
    pool = _read_pool if environ["REQUEST_METHOD"] in ("GET", "HEAD", "OPTIONS") else _write_pool
    return await pool.run(run_application)


async def read_on_loop_or_thread[T](read: Callable[[], T]) -> T:
    """Runs `read` on the event loop, and again in a thread if it needs SQL."""
    with suppress(SynchronousOnlyOperation):
        return await run_on_loop(read)
    return await read_in_thread(read)


async def read_in_thread[T](read: Callable[[], T]) -> T:
    def run_read(_: object) -> T:
        try:
            return read()
        finally:
            close_old_connections()

    return await _read_pool.run(run_read)


class _Download:
    """A large response, which its thread passes to the event loop in chunks."""

    def __init__(self, loop: asyncio.AbstractEventLoop, protocol: Any) -> None:
        self.loop, self.protocol = loop, protocol

    def run_coroutine(self, coroutine: Any) -> None:
        asyncio.run_coroutine_threadsafe(asyncio.wait_for(coroutine, STALL_SECONDS), self.loop).result()

    async def send_headers(self, status: int, headers: list[tuple[str, str]]) -> None:
        global _download_count
        if _download_count >= MAX_DOWNLOADS:
            raise Busy(f"{MAX_DOWNLOADS} downloads are running. Try again when one has ended.", retry_after=10)
        _download_count += 1
        self.writer = self.protocol.writer(status, headers)

    def send_chunks(self, chunks: Iterable[bytes]) -> None:
        is_complete = False
        try:
            with suppress(TimeoutError, RSGIProtocolClosed, RSGIProtocolError):  # The client stalled or disconnected.
                for chunk in chunks:
                    self.run_coroutine(self._write_chunk(chunk))
                is_complete = True
        finally:
            self.run_coroutine(self._finish_download(is_complete))

    async def _write_chunk(self, chunk: bytes) -> None:
        await self.writer.write_bytes(chunk)

    async def _finish_download(self, is_complete: bool) -> None:
        global _download_count
        _download_count -= 1
        if not is_complete:
            self.writer.abort()  # so that the client detects the truncation
