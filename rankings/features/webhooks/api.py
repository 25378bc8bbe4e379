"""The API for managing webhooks."""

from typing import Annotated

from django.urls import path
from msgspec import Struct

from rankings.features.webhooks import service
from rankings.features.webhooks.service import Event, WebhookFields
from rankings.models import Webhook
from rankings.rules.problems import NotFound
from rankings.rules.shapes import describe_field
from rankings.web.api.access import AdminKey, UnrestrictedKey
from rankings.web.api.base import ApiView, Fields, define_operation


class ShownWebhook(Struct):
    id: Annotated[int, describe_field("The id in URLs.")]
    url: Annotated[
        str, describe_field("Where messages are posted. Not a private address, unless the operator allows those.")
    ]
    events: Annotated[list[Event], describe_field("The event types to deliver.")]
    active: Annotated[bool, describe_field("Nothing is sent while it is false.")]
    secret: Annotated[str, describe_field("The key for verifying each message's Standard Webhooks signature.")]


class Webhooks(Struct):
    webhooks: Annotated[list[ShownWebhook], describe_field("All webhooks.")]


def _serialize_webhook(webhook: Webhook) -> ShownWebhook:
    return ShownWebhook(webhook.pk, webhook.url, webhook.events, webhook.active, webhook.secret)


def _find_webhook(webhook_id: int) -> Webhook:
    if webhook := Webhook.objects.filter(pk=webhook_id).first():
        return webhook
    raise NotFound("There is no such webhook.", code="no_such_webhook")


class WebhooksView(ApiView):
    @define_operation("list_webhooks", AdminKey, UnrestrictedKey)
    def get(self) -> Webhooks:
        """The webhooks."""
        return Webhooks([_serialize_webhook(webhook) for webhook in Webhook.objects.all()])

    @define_operation("create_webhook", AdminKey, UnrestrictedKey, status=201, fields=WebhookFields)
    def post(self, body: Fields) -> ShownWebhook:
        """Create a webhook. Its `secret` verifies the Standard Webhooks signature of each message."""
        return _serialize_webhook(service.create_webhook(body))


class WebhookView(ApiView):
    @define_operation("get_webhook", AdminKey, UnrestrictedKey)
    def get(self, webhook: int) -> ShownWebhook:
        """One webhook."""
        return _serialize_webhook(_find_webhook(webhook))

    @define_operation("change_webhook", AdminKey, UnrestrictedKey, fields=WebhookFields)
    def patch(self, webhook: int, body: Fields) -> ShownWebhook:
        """Change a webhook."""
        return _serialize_webhook(service.change_webhook(_find_webhook(webhook), body))

    @define_operation("delete_webhook", AdminKey, UnrestrictedKey, status=204)
    def delete(self, webhook: int) -> None:
        """Delete a webhook with its deliveries."""
        _find_webhook(webhook).delete()


OPENAPI_TAGS = {
    "Webhooks": "Signed messages when a season starts, a period ends, a league is settled or awards are finalized."
}
PATH_PARAMETERS = {"webhook": "The webhook's `id`."}

urlpatterns = [
    path("webhooks", WebhooksView.as_view()),
    path("webhooks/<int:webhook>", WebhookView.as_view()),
]
