"""The web process: `python -m leaderboard_site.stack.granian_server ADDRESS PORT WORKER_COUNT DRAIN_SECONDS`.

It uses granian's Python API, because granian's command line limits `header_read_timeout` to 60 s.
"""

import sys

from granian import Granian
from granian.constants import HTTPModes, Interfaces, Loops
from granian.http import HTTP1Settings
from granian.log import LogLevels

# granian's `header_read_timeout` also closes idle keep-alive connections. It must exceed the 60 s for which load
# balancers pool them, or a request can be sent on a connection that is being closed, and get a 502.
KEEP_ALIVE_TIMEOUT_SECONDS = 75


def run_server(address: str, port: int, worker_count: int, drain_seconds: int) -> None:
    Granian(
        "leaderboard_site.server.application:application",
        address=address,
        port=port,
        interface=Interfaces.RSGI,
        loop=Loops.uvloop,
        workers=worker_count,
        backlog=4096,
        # granian would reject requests with an empty reply, probes too. The application sheds load itself.
        backpressure=1_000_000,
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(header_read_timeout=KEEP_ALIVE_TIMEOUT_SECONDS * 1000),
        websockets=False,
        respawn_failed_workers=True,
        respawn_interval=0,
        workers_kill_timeout=drain_seconds,
        log_level=LogLevels.error,
    ).serve()


if __name__ == "__main__":
    run_server(sys.argv[1], *map(int, sys.argv[2:]))
