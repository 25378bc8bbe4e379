"""Submitted admin forms, for detecting a repeated submission."""

from django.db import models
from django.utils import timezone


class FormSubmission(models.Model):
    """One submission of an admin form. It stores only a hash, so it contains no secret and no player data."""

    digest = models.CharField(max_length=64, primary_key=True)
    sent_at = models.DateTimeField(default=timezone.now, db_index=True)
    finished = models.BooleanField(default=False)

    class Meta:
        db_table = "rankings_sentform"
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest
