"""Delivering the outbox: signed, at least once, and retried for a day."""

from datetime import timedelta
from http import HTTPStatus
from typing import NamedTuple

import requests
import standardwebhooks
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from requests_hardened import Config, Manager
from requests_hardened.ip_filter import InvalidIPAddress
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from rankings.features.webhooks.deadline import enforce_deadline
from rankings.models import Delivery, Webhook

MIN_RETRY_DELAY, MAX_RETRY_DELAY, RETRY_WINDOW = timedelta(seconds=5), timedelta(hours=2), timedelta(days=1)
CONNECT_TIMEOUT_SECONDS, RESPONSE_TIMEOUT_SECONDS = 3, 20
MAX_STORED_ATTEMPTS = 30
RETENTION = timedelta(days=30)


class AttemptResult(NamedTuple):
    outcome: str  # displayed in the admin
    status_code: int = 0  # 0 if there was no response
    retry_delay: timedelta | None = None  # from the Retry-After header


def find_due_deliveries() -> QuerySet[Delivery]:
    now = timezone.now()
    return Delivery.objects.filter(due_at__lte=now, webhook__active=True).exclude(webhook__retry_after__gt=now)


def deliver_messages(webhook_id: int) -> None:
    """Sends the due deliveries of `webhook_id`, oldest first."""
    while (
        delivery := find_due_deliveries().filter(webhook_id=webhook_id).select_related("webhook").order_by("pk").first()
    ):
        now = timezone.now()
        expires_at = delivery.gives_up_at or now + RETRY_WINDOW
        retry_at = now + min(MIN_RETRY_DELAY * 3 ** min(len(delivery.attempts), 10), MAX_RETRY_DELAY)
        row = Delivery.objects.filter(pk=delivery.pk)
        # Advancing `due_at` acts as a lease: other workers skip the delivery, and it is retried after a crash.
        if not row.filter(due_at=delivery.due_at).update(due_at=now + timedelta(minutes=1), gives_up_at=expires_at):
            continue
        result = _send_delivery(delivery)
        delivered, is_gone = 200 <= result.status_code < 300, result.status_code == HTTPStatus.GONE
        # The URL may have been changed during the attempt, and the response applies only to the old one.
        webhook = Webhook.objects.filter(pk=webhook_id, url=delivery.webhook.url)
        with transaction.atomic():
            if is_gone:
                webhook.update(active=False)
            elif result.retry_delay and not delivered:
                retry_after = timezone.now() + result.retry_delay
                webhook.update(retry_after=retry_after)
                retry_at = max(retry_at, retry_after)
            attempts = [*delivery.attempts, {"at": now.isoformat(), "outcome": result.outcome}]
            row.update(
                attempts=attempts[-MAX_STORED_ATTEMPTS:],
                delivered_at=now if delivered else None,
                due_at=None if delivered or is_gone or now >= expires_at else retry_at,
            )
        if not delivered:
            return  # An unavailable receiver gets one attempt per tick, so that it cannot starve other webhooks.


def _send_delivery(delivery: Delivery) -> AttemptResult:
    now = timezone.now()
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(delivery.webhook.secret).sign(
            delivery.message_id, now, delivery.body
        ),
    }
    config = Config(
        ip_filter_enable=not settings.PRIVATE_WEBHOOKS,
        ip_filter_allow_loopback_ips=False,
        never_redirect=True,
        default_timeout=(CONNECT_TIMEOUT_SECONDS, RESPONSE_TIMEOUT_SECONDS),
        user_agent_override="Banzuke",
    )
    try:
        with Manager(config).get_session() as session, enforce_deadline(RESPONSE_TIMEOUT_SECONDS, session):
            # A proxy from the environment would resolve the host name itself and bypass the IP filter.
            session.trust_env = False
            session.verify = settings.WEBHOOK_CA_BUNDLE or True
            with session.post(
                delivery.webhook.url, data=delivery.body.encode(), headers=headers, stream=True
            ) as response:
                return AttemptResult(f"HTTP {response.status_code}", response.status_code, _parse_retry_delay(response))
    except InvalidIPAddress:
        return AttemptResult("Rejected: a private address")
    except (requests.RequestException, ValueError) as error:
        # The exception's message contains the URL, which may contain a token.
        return AttemptResult(type(error).__name__)
    except OSError:
        return AttemptResult("The file that REQUESTS_CA_BUNDLE names is missing")


def _parse_retry_delay(response: requests.Response) -> timedelta | None:
    """Returns the Retry-After delay, capped at RETRY_WINDOW, or None if the header is missing or invalid."""
    try:
        parser = Retry(retry_after_max=int(RETRY_WINDOW.total_seconds()))
        return timedelta(seconds=parser.parse_retry_after(response.headers.get("Retry-After", "")))
    except InvalidHeader, ValueError:
        return None


def find_expired_deliveries() -> QuerySet[Delivery]:
    return Delivery.objects.filter(Q(due_at=None) | Q(webhook__active=False), created_at__lt=timezone.now() - RETENTION)
