"""How a receiver's 410 and Retry-After are handled, and how failed messages are reported."""

import threading
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone

from rankings.features.webhooks import sending
from rankings.features.webhooks import service as webhooks_service
from rankings.models import Delivery, Webhook


@pytest.fixture
def receiver(engine, settings):
    """Responds with `status` and `headers`, and counts requests. `webhook` posts to it."""
    settings.PRIVATE_WEBHOOKS = True

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            server.request_count += 1
            self.send_response(server.status)
            for name, value in server.headers.items():
                self.send_header(name, value)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.headers, server.request_count = 200, {}, 0
        url = f"http://127.0.0.1:{server.server_port}/"
        server.webhook = webhooks_service.create_webhook({"url": url, "events": ["period.ended"]})
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def send_event(receiver):
    webhooks_service.enqueue_event("period.ended", {})
    sending.deliver_messages(receiver.webhook.pk)


def test_a_failed_message_needs_attention_until_it_is_delivered_or_dismissed(manager, receiver):
    webhook_path = f"rankings/webhook/{receiver.webhook.pk}"

    def exhaust_retries():
        receiver.status = 500
        send_event(receiver)
        Delivery.objects.exclude(due_at=None).update(due_at=timezone.now(), gives_up_at=timezone.now())
        sending.deliver_messages(receiver.webhook.pk)

    exhaust_retries()
    receiver.status = 200
    send_event(receiver)
    assert "has 1 failed message" in manager.read_page("")
    manager.post(f"{webhook_path}/redeliver_failures/")
    sending.deliver_messages(receiver.webhook.pk)
    assert not Delivery.objects.filter(delivered_at=None).exists()
    assert "failed message" not in manager.read_page("")

    exhaust_retries()
    exhaust_retries()
    assert "has 2 failed messages" in manager.read_page("")
    manager.post(f"{webhook_path}/dismiss_failures/")
    assert "failed message" not in manager.read_page("")
    assert manager.read_page("rankings/delivery/").count("Given up") == 2


def test_a_410_deactivates_the_webhook_and_later_events_wait(manager, receiver):
    receiver.status = 410
    send_event(receiver)
    send_event(receiver)
    assert (receiver.request_count, Webhook.objects.get().active) == (1, False)
    assert "has 1 failed message. It is inactive" in manager.read_page("")
    receiver.status = 200
    webhooks_service.change_webhook(Webhook.objects.get(), {"active": True})
    sending.deliver_messages(receiver.webhook.pk)
    assert receiver.request_count == 2


def test_messages_of_an_inactive_webhook_expire_after_30_days(receiver):
    webhooks_service.enqueue_event("period.ended", {})
    Delivery.objects.update(created_at=timezone.now() - timedelta(days=31))
    assert not sending.find_expired_deliveries().exists()
    Webhook.objects.update(active=False)
    assert sending.find_expired_deliveries().count() == 1


@pytest.mark.parametrize(("header", "expected_hours"), [("10800", 3), ("date", 3), ("9" * 30, 24)])
def test_retry_after_delays_every_message_of_the_webhook(receiver, header, expected_hours):
    started_at = timezone.now()
    http_date = format_datetime(started_at + timedelta(hours=3), usegmt=True)
    receiver.status, receiver.headers = 429, {"Retry-After": http_date if header == "date" else header}
    send_event(receiver)
    assert round((Delivery.objects.get().due_at - started_at) / timedelta(hours=1)) == expected_hours
    send_event(receiver)
    assert receiver.request_count == 1

    receiver.status = 200
    Webhook.objects.update(retry_after=started_at)
    sending.deliver_messages(receiver.webhook.pk)
    assert receiver.request_count == 2


@pytest.mark.parametrize("header", ["soon", "-5", "9" * 5000], ids=["word", "negative", "too_long"])
def test_an_invalid_retry_after_is_ignored(receiver, header):
    receiver.status, receiver.headers = 503, {"Retry-After": header}
    send_event(receiver)
    assert (Webhook.objects.get().retry_after, Delivery.objects.get().attempts[0]["outcome"]) == (None, "HTTP 503")
