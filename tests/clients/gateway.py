"""A faulty proxy on loopback, in front of a test's server. The first path segment selects the fault."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Gateway(ThreadingHTTPServer):
    """/lossy forwards a play and drops its first response. /busy first returns 503 with Retry-After: 1, and rejects
    an early retry. Any other path returns `page`, as a captive portal does.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = httpx.Client(base_url=upstream, trust_env=False, verify=False, timeout=30)
        self.first_seen = {}
        self.page = "<h1>Welcome</h1>"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.upstream.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mode, _, path = self.path[1:].partition("/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        now = time.monotonic()
        elapsed_seconds = now - self.server.first_seen.setdefault((self.path, body), now)
        if mode not in ("lossy", "busy"):
            self.send_reply(200, self.server.page.encode(), {"Content-Type": "text/html"})
        elif mode == "busy" and elapsed_seconds < 0.95:
            self.send_reply(400 if elapsed_seconds else 503, b"Wait.", {"Retry-After": "1"})
        else:
            headers = {name: value for name, value in self.headers.items() if name.lower() == "authorization"}
            reply = self.server.upstream.request(self.command, f"/{path}", content=body, headers=headers)
            if elapsed_seconds or "/plays" not in path:
                self.send_reply(reply.status_code, reply.content, {"Content-Type": reply.headers["Content-Type"]})

    do_POST = do_GET

    def send_reply(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
