import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import standardwebhooks

from rankings.features.webhooks import service as webhooks_service


@pytest.fixture
def receiver(api, settings):
    """An HTTP server subscribed to every event. It verifies signatures and appends (id, message) to `received`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append((self.headers["webhook-id"], verifier.verify(body, dict(self.headers))))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    settings.PRIVATE_WEBHOOKS = True
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 204
        webhook = api(
            "POST", "/webhooks", {"url": f"http://127.0.0.1:{server.server_port}/", "events": webhooks_service.EVENTS}
        )
        verifier = standardwebhooks.Webhook(webhook.expect_status(201).json["secret"])
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
