"""A TCP proxy on loopback that adds latency to a database connection."""

import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.servers import Server


class LatencyProxy(Server):
    """Adds `milliseconds` to each round trip to the server on `upstream_port`."""

    def __init__(self, upstream_port, milliseconds):
        super().__init__()
        self.arguments = (self.port, upstream_port, milliseconds)

    def spawn_process(self):
        self._spawn(sys.executable, "-P", __file__, *self.arguments, env={"PYTHONPATH": str(Path(__file__).parents[1])})

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def _copy_stream(source, target, seconds):
    with suppress(OSError), target:
        while data := source.recv(2**20):
            time.sleep(seconds)
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


def main(port, upstream_port, milliseconds):
    with socket.create_server(("127.0.0.1", int(port))) as listener:
        while True:
            client, upstream = listener.accept()[0], socket.create_connection(("127.0.0.1", int(upstream_port)))
            for source, target, seconds in ((client, upstream, float(milliseconds) / 1000), (upstream, client, 0)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=_copy_stream, args=(source, target, seconds), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
