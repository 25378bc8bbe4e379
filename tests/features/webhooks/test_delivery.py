"""Webhook delivery: retries, the private address filter and the response deadline."""

import contextlib
import socket
import threading
import time

from rankings.features.webhooks import sending
from rankings.features.webhooks import service as webhooks_service
from rankings.models import Delivery, Webhook


def test_a_delivery_is_retried_for_a_day_under_one_id_and_follows_no_redirect(api, clock, work, receiver):
    receiver.status = 307
    delivery = webhooks_service.send_test_event(Webhook.objects.get())
    attempts = []
    for attempt_time in [
        "01-09T12:00:01",
        "01-09T12:00:02",
        "01-09T12:00:10",
        "01-10T11:00",
        "01-10T12:30",
        "01-12T00:00",
    ]:
        clock.set_time(attempt_time)
        work()
        attempts.append(len(receiver.received))
    assert attempts == [1, 1, 2, 3, 4, 4]
    receiver.status = 200
    webhooks_service.retry_delivery(delivery)
    work()
    delivery.refresh_from_db()
    assert [attempt["outcome"] for attempt in delivery.attempts] == ["HTTP 307"] * 4 + ["HTTP 200"]
    assert {message_id for message_id, _ in receiver.received} == {delivery.message_id}


def test_private_addresses_are_rejected_on_save_and_on_delivery(api, work, receiver, settings):
    settings.PRIVATE_WEBHOOKS = False
    for url in ["http://127.0.0.1/", "http://localhost/", "http://[::1]/", "file:///x", "http://", "http://x:99999/"]:
        api("POST", "/webhooks", {"url": url, "events": ["period.ended"]}).expect_status(400)
    Webhook.objects.update(url=f"http://localhost:{receiver.server_port}/")
    webhooks_service.send_test_event(Webhook.objects.get())
    work()
    assert (Delivery.objects.get().attempts[0]["outcome"], receiver.received) == ("Rejected: a private address", [])


def test_slowly_streamed_response_times_out(api, settings, monkeypatch):
    def send_slow_response():
        with server.accept()[0] as connection, contextlib.suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            for _ in range(200):
                connection.sendall(b"a")
                time.sleep(0.02)
            connection.sendall(b"\r\n\r\n")

    settings.PRIVATE_WEBHOOKS = True
    monkeypatch.setattr(sending, "RESPONSE_TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        webhook = api("POST", "/webhooks", {"url": url, "events": ["period.ended"]}).expect_status(201).json
        webhooks_service.enqueue_event("period.ended", {})
        threading.Thread(target=send_slow_response, daemon=True).start()
        sending.deliver_messages(webhook["id"])
    assert Delivery.objects.get().attempts[0]["outcome"].endswith("Timeout")
