import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rankings.models import Delivery, Webhook


@pytest.fixture
def receiver(settings):
    """A webhook receiver that responds with 500 to the first request, then with 200."""
    settings.PRIVATE_WEBHOOKS = True

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            server.ids.append(self.headers["webhook-id"])
            self.send_response(200 if server.ids[1:] else 500)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.ids = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_webhook_is_tested_redelivered_changed_and_deleted(manager, receiver, work):
    add, url = "rankings/webhook/add/", f"http://127.0.0.1:{receiver.server_port}/hook"
    assert "http or https" in manager.get_form_errors(add, url="nonsense", events="period.ended")["url"]
    result = manager.run_action(add, url=url, events="period.ended")
    webhook = Webhook.objects.get()
    assert webhook.secret in result
    path = f"rankings/webhook/{webhook.pk}"
    manager.post(f"{path}/test/")
    work()
    delivery = f"rankings/delivery/{Delivery.objects.get().pk}"
    assert "Retrying HTTP 500" in manager.read_page(f"{delivery}/change/")
    manager.post(f"{delivery}/redeliver/")
    work()
    assert "Delivered HTTP 200" in manager.read_page("rankings/delivery/", webhook=webhook.pk)
    assert receiver.ids == [Delivery.objects.get().message_id] * 2
    assert "Inactive" in manager.run_action(f"{path}/change/", active=[])
    manager.run_action(f"{path}/delete/")
    assert not Webhook.objects.exists()


def test_a_private_webhook_can_be_deactivated_after_private_addresses_are_disallowed(manager, api):
    first, second = (Webhook.objects.create(url="http://127.0.0.1/hook", events=["period.ended"]) for _ in range(2))
    path = f"rankings/webhook/{first.pk}/change/"
    assert "private address" in manager.get_form_errors(path, url="http://127.0.0.1/other")["url"]
    manager.run_action(path, active=[])
    api("PATCH", f"/webhooks/{second.pk}", {"active": False}).expect_status(200)
    assert not Webhook.objects.filter(active=True).exists()
