"""Configuring webhooks, and enqueueing their deliveries in the transaction that causes the event."""

import secrets
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db.models import QuerySet
from django.utils import timezone
from msgspec import Meta, Struct

from rankings.engine.sync import job_queue
from rankings.models import Delivery, Webhook
from rankings.models.webhooks import FAILED_DELIVERY
from rankings.rules.board import convert_to_struct
from rankings.rules.problems import Conflict, Invalid
from rankings.rules.shapes import describe_field
from rankings.rules.text import check_text

Event = Literal["season.started", "period.ended", "league.settled", "awards.finalized"]
EVENTS = get_args(Event)
MAX_WEBHOOKS = 100


class WebhookFields(Struct, forbid_unknown_fields=True):
    url: Annotated[
        str, describe_field("Where messages are posted. Not a private address, unless the operator allows those.")
    ]
    events: Annotated[
        list[Event], Meta(min_length=1, max_length=len(EVENTS)), describe_field("The event types to deliver.")
    ]
    active: Annotated[bool, describe_field("Nothing is sent while it is false.")] = True


def get_webhook_fields(webhook: Webhook) -> dict[str, Any]:
    return {"url": webhook.url, "events": webhook.events, "active": webhook.active}


def create_webhook(fields: Mapping[str, Any]) -> Webhook:
    if Webhook.objects.count() >= MAX_WEBHOOKS:
        raise Conflict(f"There can be {MAX_WEBHOOKS} webhooks. Delete one first.", code="too_many_webhooks")
    return _save_webhook(Webhook(), fields)


def change_webhook(webhook: Webhook, changes: Mapping[str, Any]) -> Webhook:
    return _save_webhook(webhook, get_webhook_fields(webhook) | dict(changes))


def _save_webhook(webhook: Webhook, fields: Mapping[str, Any]) -> Webhook:
    validated = convert_to_struct(fields, WebhookFields)
    # An unchanged URL is not validated again, so that a webhook whose URL is now disallowed can be deactivated.
    if not webhook.pk or validated.url != webhook.url:
        webhook.url, webhook.retry_after = check_url(validated.url), None
    webhook.events, webhook.active = validated.events, validated.active
    webhook.save()
    return webhook


class _DotlessHostURLValidator(URLValidator):
    """Also accepts a host name without a dot, such as that of another container."""

    def __call__(self, value: str | None) -> None:
        parts = urlsplit(value or "")
        is_dotless = parts.hostname and parts.hostname.replace("-", "").replace("_", "").isalnum() and parts.port != 0
        super().__call__(parts._replace(netloc="localhost").geturl() if is_dotless else value)


def check_url(url: str) -> str:
    """Raises Invalid if `url` is malformed, or has a literal private host while PRIVATE_WEBHOOKS is off."""
    try:
        _DotlessHostURLValidator(["http", "https"])(check_text("url", url, 2000))
    except ValidationError, ValueError:
        raise Invalid("url", "must be an http or https URL.") from None
    # This reports the obvious cases early. The enforcing check runs at delivery, on the resolved address.
    if not settings.PRIVATE_WEBHOOKS and _is_private(urlsplit(url).hostname or ""):
        detail = "is a private address. The operator can allow those with BANZUKE_PRIVATE_WEBHOOKS=1."
        raise Invalid("url", detail, code="private_address")
    return url


def _is_private(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return host == "localhost"


def enqueue_event(event: Event, data: Mapping[str, Any]) -> None:
    """Enqueues `event` for each subscribed webhook. `data` contains no player id, so erasure can ignore it."""
    for webhook in Webhook.objects.all():
        if event in webhook.events:
            _enqueue_delivery(webhook, event, data)


def send_test_event(webhook: Webhook) -> Delivery:
    _clear_retry_after(webhook.pk)
    return _enqueue_delivery(webhook, "test", {"webhook": webhook.pk})


def retry_delivery(delivery: Delivery) -> None:
    """Enqueues `delivery` again with the same message id and a new RETRY_WINDOW."""
    _requeue_deliveries(delivery.webhook_id, Delivery.objects.filter(pk=delivery.pk))


def get_failed_deliveries(webhook: Webhook) -> QuerySet[Delivery]:
    return webhook.deliveries.filter(FAILED_DELIVERY)


def redeliver_failures(webhook: Webhook) -> int:
    """Enqueues the failed deliveries of `webhook` again, and returns their count."""
    return _requeue_deliveries(webhook.pk, get_failed_deliveries(webhook))


def dismiss_failures(webhook: Webhook) -> int:
    """Stops reporting the failed deliveries of `webhook`, and returns their count. They stay in the delivery log."""
    return get_failed_deliveries(webhook).update(dismissed_at=timezone.now())


def _requeue_deliveries(webhook_id: int, deliveries: QuerySet[Delivery]) -> int:
    _clear_retry_after(webhook_id)
    row_count = deliveries.update(due_at=timezone.now(), gives_up_at=None, delivered_at=None, dismissed_at=None)
    job_queue.enqueue_on_commit("deliver_webhooks", webhook_id)
    return row_count


def _clear_retry_after(webhook_id: int) -> None:
    """An admin's explicit request to send overrides the receiver's Retry-After."""
    Webhook.objects.filter(pk=webhook_id).update(retry_after=None)


def _enqueue_delivery(webhook: Webhook, event: str, data: Mapping[str, Any]) -> Delivery:
    now = timezone.now()
    body = msgspec.json.encode({"type": event, "timestamp": now, "data": data}).decode()
    delivery = Delivery.objects.create(
        webhook=webhook, message_id=f"msg_{secrets.token_hex(16)}", event=event, body=body, due_at=now
    )
    job_queue.enqueue_on_commit("deliver_webhooks", webhook.pk)
    return delivery
