"""Loopback servers: a webhook receiver, and a TCP relay that can silently drop connections as a firewall does."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer


class BackgroundServerMixin:
    daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Receiver(BackgroundServerMixin, ThreadingHTTPServer):
    """Appends each message's type to `events`, and responds only while `may_respond` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["type"])
            self.server.may_respond.wait(60)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/"
        self.events, self.may_respond = [], threading.Event()
        self.may_respond.set()


class Relay(BackgroundServerMixin, ThreadingTCPServer):
    """Forwards connections to `target_port`. After `drop_connections`, those already open discard all data."""

    class Handler(BaseRequestHandler):
        def handle(self):
            self.generation = self.server.generation
            with socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream:
                threading.Thread(target=self.forward_bytes, args=[upstream, self.request], daemon=True).start()
                self.forward_bytes(self.request, upstream)

        def forward_bytes(self, source, sink):
            with contextlib.suppress(OSError):
                while data := source.recv(65536):
                    if self.generation == self.server.generation:
                        sink.sendall(data)
                sink.shutdown(socket.SHUT_RDWR)

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.target_port, self.port, self.generation = target_port, self.server_address[1], 0

    def drop_connections(self):
        self.generation += 1
