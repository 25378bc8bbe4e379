"""Admin pages for webhooks and their deliveries."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, override
from urllib.parse import urlsplit

from django import forms
from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from rankings.features.webhooks import service
from rankings.models import Delivery, Webhook
from rankings.models.webhooks import FAILED_DELIVERY
from rankings.web.admin.base import ServiceModelAdmin, define_page, redirect_with_message
from rankings.web.admin.contributions import Alert, HomeItem, MenuSection, ModelEntry
from rankings.web.admin.default_admin import DefaultModelAdmin
from rankings.web.admin.display import (
    Table,
    build_admin_url,
    build_time_column,
    format_badge,
    format_code,
    format_copyable,
    format_count,
    format_link,
    format_list,
    format_object_link,
    format_time,
)
from rankings.web.admin.forms import ModelForm
from rankings.web.admin.lists import Filter
from rankings.web.admin.site import site

MAX_LISTED_DELIVERIES = 10


class WebhookForm(ModelForm):
    url = forms.CharField(label="URL", max_length=2000, help_text="Gets a signed POST for each event.")
    events = forms.MultipleChoiceField(
        choices=[(event, event) for event in service.EVENTS], widget=forms.CheckboxSelectMultiple
    )
    active = forms.BooleanField(
        required=False, initial=True, help_text="While it is inactive, its messages wait for up to 30 days."
    )

    def clean_url(self) -> str:
        return self.validate_field("url", service.check_url) if "url" in self.changed_data else self.instance.url


def format_delivery_state(delivery: Delivery) -> str:
    outcome = delivery.attempts[-1]["outcome"] if delivery.attempts else ""
    if delivery.delivered_at:
        return format_badge("Delivered", "good", outcome)
    if delivery.due_at and not delivery.webhook.active:
        return format_badge("Paused", "plain", "Its webhook is inactive.")
    if delivery.due_at:
        return format_badge("Retrying" if outcome else "Waiting", "busy", outcome)
    return format_badge("Given up", "bad", outcome)


@admin.register(Webhook, site=site)
class WebhookAdmin(DefaultModelAdmin):
    """Displays the secret, and the URL, which may contain a token, only to users who can change the webhook."""

    introduction = "Webhooks tell your servers when a season starts, a period ends, or awards are finalized."
    list_display = ("__str__", "host", "event_list", "state")
    ordering = ("pk",)
    form = WebhookForm
    readonly_fields = ("state", "signing_secret", "latest_deliveries")

    @admin.display(description="Host")
    def host(self, webhook: Webhook) -> str | None:
        return urlsplit(webhook.url).hostname

    @admin.display(description="Events")
    def event_list(self, webhook: Webhook) -> str:
        return format_list(webhook.events)

    @admin.display(description="State")
    def state(self, webhook: Webhook) -> str:
        return format_badge("Active", "good") if webhook.active else format_badge("Inactive", "plain")

    @admin.display(description="Signing secret")
    def signing_secret(self, webhook: Webhook) -> str:
        return format_html("<details><summary>Show</summary>{}</details>", format_copyable(webhook.secret))

    @admin.display(description="Latest deliveries")
    def latest_deliveries(self, webhook: Webhook) -> str:
        latest = webhook.deliveries.order_by("-pk")[:MAX_LISTED_DELIVERIES]
        rows = [
            (
                format_object_link(delivery, delivery.event),
                format_time(delivery.created_at),
                format_delivery_state(delivery),
            )
            for delivery in latest
        ]
        return format_html_join("", "{} · {} · {}<br>", rows) + format_link(
            build_admin_url(Delivery, webhook=webhook.pk), "See all"
        )

    def get_fields(self, request: HttpRequest, obj: Webhook | None = None) -> Any:
        if obj is None:
            return ["url", "events", "active"]
        can_change = self.has_change_permission(request)
        fields = (
            ["state", "url", "events", "active", "signing_secret"] if can_change else ["state", "host", "event_list"]
        )
        return [*fields, "latest_deliveries"] if request.user.has_perm("rankings.view_delivery") else fields

    def save_model(self, request: HttpRequest, obj: Webhook, form: ModelForm, change: bool) -> None:
        if change:
            service.change_webhook(obj, form.cleaned_data)
        else:
            obj.pk = service.create_webhook(form.cleaned_data).pk

    @override
    def response_post_save_add(self, request: HttpRequest, obj: Webhook) -> HttpResponseRedirect:
        """Redirects to the webhook's change page, which has its secret and the Send test tool."""
        return HttpResponseRedirect(build_admin_url(Webhook, "change", obj.pk))

    response_post_save_change = response_post_save_add

    @define_page(
        "Send test", "rankings.change_webhook", is_applicable=lambda webhook: webhook.active, is_post_only=True
    )
    def test(self, request: HttpRequest, webhook: Webhook) -> HttpResponseBase:
        return redirect_with_message(
            request, "A test was queued.", build_admin_url(Delivery, "change", service.send_test_event(webhook).pk)
        )

    @define_page(
        "Redeliver failed messages",
        "rankings.change_delivery",
        is_applicable=lambda webhook: webhook.active and service.get_failed_deliveries(webhook).exists(),
        is_post_only=True,
    )
    def redeliver_failures(self, request: HttpRequest, webhook: Webhook) -> HttpResponseBase:
        message = f"Queued {format_count(service.redeliver_failures(webhook), 'message')} again."
        return redirect_with_message(request, message, build_admin_url(Webhook, "change", webhook.pk))

    @define_page(
        "Dismiss failed messages",
        "rankings.change_delivery",
        is_applicable=lambda webhook: service.get_failed_deliveries(webhook).exists(),
        is_post_only=True,
    )
    def dismiss_failures(self, request: HttpRequest, webhook: Webhook) -> HttpResponseBase:
        message = f"Dismissed {format_count(service.dismiss_failures(webhook), 'message')}."
        return redirect_with_message(request, message, build_admin_url(Webhook, "change", webhook.pk))

    @define_page("Delete", "rankings.delete_webhook")
    def delete(self, request: HttpRequest, webhook: Webhook) -> HttpResponseBase:
        return self.confirm_deletion(
            request, webhook, webhook.delete, "Its deliveries go too, even those not yet sent."
        )


class WebhookFilter(Filter):
    title = parameter_name = "webhook"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(webhook.pk), str(webhook)) for webhook in Webhook.objects.all()]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not self.value():
            return queryset
        return queryset.filter(webhook=self.value()) if self.value() in dict(self.lookup_choices) else queryset.none()


@admin.register(Delivery, site=site)
class DeliveryAdmin(ServiceModelAdmin):
    introduction = "Each message is retried for a day, and kept here for 30."
    list_display = ("event", "webhook_link", "queued", "state")
    list_filter = (WebhookFilter,)
    ordering = ("-pk",)
    queued = build_time_column("created_at", "Queued")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return Delivery.objects.prefetch_related("webhook")

    @admin.display(description="To")
    def webhook_link(self, delivery: Delivery) -> str:
        return format_object_link(delivery.webhook)

    @admin.display(description="State")
    def state(self, delivery: Delivery) -> str:
        return format_delivery_state(delivery)

    def get_details(self, request: HttpRequest, delivery: Delivery) -> dict[str, Any]:
        facts = {
            "State": self.state(delivery),
            "To": self.webhook_link(delivery),
            "Queued": self.queued(delivery),
            "Next attempt": format_time(
                delivery.due_at and max(delivery.due_at, delivery.webhook.retry_after or delivery.due_at)
            ),
            "Body": format_code(delivery.body),
        }
        rows = [
            (format_time(datetime.fromisoformat(attempt["at"])), attempt["outcome"])
            for attempt in delivery.attempts[::-1]
        ]
        return {"facts": facts, "tables": [Table("Attempts", ["When", "Outcome"], rows)]}

    @define_page(
        "Redeliver",
        "rankings.change_delivery",
        is_applicable=lambda delivery: delivery.webhook.active,
        is_post_only=True,
    )
    def redeliver(self, request: HttpRequest, delivery: Delivery) -> HttpResponseBase:
        service.retry_delivery(delivery)
        return redirect_with_message(
            request, "It was queued again, under the same id.", build_admin_url(Delivery, "change", delivery.pk)
        )


def iter_overdue_delivery_alerts() -> Iterator[Alert]:
    overdue = Delivery.objects.filter(
        due_at__isnull=False, created_at__lt=timezone.now() - timedelta(minutes=1), webhook__active=True
    )
    for webhook_id in sorted(set(overdue.order_by("due_at").values_list("webhook_id", flat=True)[:1000])):
        title = f"Webhook {webhook_id} has messages that did not arrive."
        yield Alert(format_link(build_admin_url(Delivery, webhook=webhook_id), title))


def iter_failed_delivery_alerts() -> Iterator[Alert]:
    failure_counts = dict(Delivery.objects.filter(FAILED_DELIVERY).values_list("webhook_id").annotate(Count("pk")))
    for webhook in Webhook.objects.filter(pk__in=failure_counts):
        title = f"{webhook} has {format_count(failure_counts[webhook.pk], 'failed message')}."
        state = "Retries have stopped." if webhook.active else "It is inactive, as after an HTTP 410 response."
        yield Alert(format_object_link(webhook, title), f"{state} Redeliver or dismiss on its page.")


MODEL_ENTRIES = [
    ModelEntry(Webhook, MenuSection.CONNECTIONS, 40, manager="view add change delete"),
    ModelEntry(Delivery, MenuSection.CONNECTIONS, 50, manager="view change"),
]
HOME_ALERTS = [
    HomeItem(90, "rankings.view_delivery", iter_overdue_delivery_alerts),
    HomeItem(100, "rankings.view_delivery", iter_failed_delivery_alerts),
]
