"""The application that granian runs, on its RSGI interface.

request ─▶ event loop ─▶ fast path: a hot operation with cached data ─▶ reply
               └─▶ anything else ─▶ a thread ─▶ Django ─▶ DRF view, page or admin
"""

import signal
from functools import partial
from typing import IO, Any

# Imported first, because it calls django.setup().
from leaderboard_site import tuning, wsgi  # isort: skip
from leaderboard_site.csrf import COOKIE_HEADER_DROPPED
from leaderboard_site.server import refreshing, streams, threads
from leaderboard_site.server.requests import Environ, build_environ, read_body
from leaderboard_site.server.uploads import authorize_upload
from rankings.engine import counters
from rankings.event_loop import run_on_loop
from rankings.features.leaderboards.api.streams import SUBSCRIPTION
from rankings.rules.problems import Problem
from rankings.web.api import fast_path
from rankings.web.api.replies import COMMON_HEADERS, Reply, build_problem_reply

_LIVENESS_REPLY = Reply({"alive": True})
_COMMON_HEADERS = list(COMMON_HEADERS.items())


class Application:
    def __rsgi_init__(self) -> None:
        tuning.start_scheduling_thread()
        tuning.raise_file_limit()
        tuning.configure_gc()
        refreshing.start_refresh_threads()
        _install_signal_handlers()

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        path = scope.path
        if path == "/healthz":
            _send_reply(protocol, _LIVENESS_REPLY)
            return
        environ = build_environ(scope)
        body = None
        try:
            if "CONTENT_LENGTH" in environ or "HTTP_TRANSFER_ENCODING" in environ:
                body = await read_body(protocol, environ, partial(authorize_upload, path, environ))
            if (handler := fast_path.resolve_handler(path, environ)) and (reply := await run_on_loop(handler)):
                _send_reply(protocol, reply)
            else:
                # granian lists the name of a header that has a non-ASCII value, but gives no access to the value.
                environ[COOKIE_HEADER_DROPPED] = "HTTP_COOKIE" not in environ and "cookie" in scope.headers
                await _serve_with_django(path, environ, protocol, body)
        except Problem as problem:
            counters.count_request("other", environ["REQUEST_METHOD"], problem.status, 0)
            _send_reply(protocol, build_problem_reply(problem))
        finally:
            if body:
                body.close()


async def _serve_with_django(path: str, environ: Environ, protocol: Any, body: IO[bytes] | None) -> None:
    environ["PATH_INFO"] = path.encode().decode("latin-1")  # as WSGI specifies
    response = await threads.call_django(wsgi.application, environ, protocol)
    if response and SUBSCRIPTION in environ and environ["REQUEST_METHOD"] == "GET":
        if body:
            body.close()  # A stream can last for hours, and must not count against MAX_DISK_BYTES.
        await streams.serve_stream(environ, response, protocol)
    elif response:
        protocol.write_bytes(*response)


def _send_reply(protocol: Any, reply: Reply) -> None:
    headers = [*_COMMON_HEADERS, *reply.headers.items()]
    if reply.content is not None:
        headers.append(("Content-Type", reply.content_type))
    protocol.write_bytes(reply.status, headers, reply.encode_body())


def _install_signal_handlers() -> None:
    """Ends the open streams on SIGINT or SIGTERM, since granian would wait for them."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        previous_handler: Any = signal.getsignal(signal_number)

        def end_streams(*arguments: Any, previous_handler: Any = previous_handler) -> None:
            streams.schedule_stream_shutdown()
            if callable(previous_handler):
                previous_handler(*arguments)

        signal.signal(signal_number, end_streams)


application = Application()
