"""Webhooks, and the outbox of their messages."""

import base64
import secrets

from django.db import models
from django.utils import timezone


def generate_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()


class Webhook(models.Model):
    url = models.CharField("URL", max_length=2000)
    events = models.JSONField(default=list)
    active = models.BooleanField(default=True)
    secret = models.CharField(max_length=64, default=generate_secret, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    # From the receiver's Retry-After header. No message is sent before this time.
    retry_after = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Webhook {self.pk}"


# Matches the deliveries whose retries have stopped, and that have not been dismissed.
FAILED_DELIVERY = models.Q(due_at__isnull=True, delivered_at__isnull=True, dismissed_at__isnull=True)


class Delivery(models.Model):
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    message_id = models.CharField(max_length=40, help_text="The same on every attempt.")
    event = models.CharField(max_length=40)
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True, help_text="Empty once delivered or given up.")
    gives_up_at = models.DateTimeField(null=True, help_text="A day after the first attempt.")
    delivered_at = models.DateTimeField(null=True)
    dismissed_at = models.DateTimeField(null=True)
    attempts = models.JSONField(default=list, help_text="The time and outcome of each.")

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="delivery_due"),
            models.Index(fields=["webhook"], condition=FAILED_DELIVERY, name="delivery_failed"),
        ]

    def __str__(self) -> str:
        return f"{self.event} {self.message_id}"
