"""Reads a request on the event loop, so that a slow client occupies no thread."""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable
from functools import lru_cache
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from granian.rsgi.types import RSGIProtocolClosed, RSGIReadError

from rankings.features.imports.reading.tables import MAX_FILE_BYTES
from rankings.rules.problems import Busy, Problem, TooLarge
from rankings.web.api.parsing import MAX_BODY_BYTES

Environ = dict[str, Any]
# Raises a Problem unless the request's body may be larger than MAX_BODY.
type UploadAuthorizer = Callable[[], Awaitable[None]]

# A body times out after STALL_SECONDS with no data, or when it lags MIN_BYTES_PER_SECOND by that long.
STALL_SECONDS, MIN_BYTES_PER_SECOND = 30, 1000
# A body over MAX_MEMORY_BYTES goes to a temporary file. MAX_DISK_BYTES limits a process's open bodies in total.
MAX_MEMORY_BYTES, MAX_DISK_BYTES = 256 * 1024, 2 * MAX_FILE_BYTES

_BASE_ENVIRON: Environ = {
    "SCRIPT_NAME": "",
    "SERVER_NAME": "localhost",
    "SERVER_PORT": "80",
    "SERVER_PROTOCOL": "HTTP/1.1",
    "wsgi.url_scheme": "http",
    "wsgi.errors": sys.stderr,
    "wsgi.input": io.BytesIO(),
}


class BodyStalled(Problem):
    status, code = 408, "body_stalled"


class SpooledBody(SpooledTemporaryFile[bytes]):
    """A request body whose size counts against MAX_DISK_BYTES until it is closed. Append and close on the loop."""

    total_open_bytes = 0

    def __init__(self) -> None:
        super().__init__(max_size=MAX_MEMORY_BYTES)
        self.byte_count = 0

    def append_chunk(self, chunk: bytes) -> None:
        if SpooledBody.total_open_bytes + len(chunk) > MAX_DISK_BYTES:
            detail = "Too many large requests are arriving. Nothing was stored: send it again shortly."
            raise Busy(detail, retry_after=10)
        SpooledBody.total_open_bytes += len(chunk)
        self.byte_count += len(chunk)
        self.write(chunk)

    def close(self) -> None:
        SpooledBody.total_open_bytes -= self.byte_count
        self.byte_count = 0
        super().close()


def build_environ(scope: Any) -> Environ:
    """Returns the WSGI environ for `scope`, without PATH_INFO and the body."""
    environ = _BASE_ENVIRON.copy()
    environ["REQUEST_METHOD"] = scope.method
    environ["QUERY_STRING"] = scope.query_string.encode().decode("latin-1")
    environ["REMOTE_ADDR"] = scope.client.rpartition(":")[0].strip("[]")
    for header, value in scope.headers.items():
        if not (name := _to_wsgi_name(header)):
            continue
        if name in environ:
            value = environ[name] + ("; " if header == "cookie" else ",") + value
        environ[name] = value
    return environ


@lru_cache(maxsize=256)
def _to_wsgi_name(header: str) -> str | None:
    # WSGI maps X-Forwarded-For and X_Forwarded_For to the same key, and a proxy overwrites only the first.
    if "_" in header:
        return None
    name = header.upper().replace("-", "_")
    return name if name in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{name}"


async def read_body(protocol: Any, environ: Environ, authorize_upload: UploadAuthorizer) -> IO[bytes]:
    """Reads the whole body into the environ's `wsgi.input`, and returns that for the caller to close."""
    content_length = int(environ.get("CONTENT_LENGTH", -1))
    try:
        if 0 <= content_length <= 8192:
            async with asyncio.timeout(STALL_SECONDS):
                body: IO[bytes] = io.BytesIO(await protocol.read())
        else:
            body = await _read_chunks(protocol, environ, content_length, authorize_upload)
    except TimeoutError, RSGIReadError, RSGIProtocolClosed:
        raise BodyStalled(f"The body broke off, or stalled for {STALL_SECONDS} s. Nothing was stored.") from None
    environ["wsgi.input"] = body
    return body


async def _read_chunks(
    protocol: Any, environ: Environ, content_length: int, authorize_upload: UploadAuthorizer
) -> IO[bytes]:
    is_authorized = False

    async def check_size(size: int) -> None:
        nonlocal is_authorized
        if size > MAX_BODY_BYTES and not is_authorized:
            await authorize_upload()
            is_authorized = True
        if size > MAX_FILE_BYTES + MAX_BODY_BYTES:
            raise TooLarge(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes. Split it.")

    await check_size(content_length)
    loop = asyncio.get_running_loop()
    body, started_at = SpooledBody(), loop.time()
    try:
        async with asyncio.timeout(STALL_SECONDS) as timeout:
            async for chunk in protocol.reader():
                await check_size(body.byte_count + len(chunk))
                body.append_chunk(chunk)
                expected_at = started_at + body.byte_count / MIN_BYTES_PER_SECOND
                timeout.reschedule(min(loop.time(), expected_at) + STALL_SECONDS)
        body.seek(0)
    except BaseException:
        body.close()
        raise
    environ["CONTENT_LENGTH"] = str(body.byte_count)
    return body
