"""Deleting many rows without blocking writers."""

from django.db import transaction
from django.db.models import QuerySet

BATCH_SIZE = 5000


def delete_in_batches(rows: QuerySet, batch_size: int = BATCH_SIZE) -> None:
    """Deletes `rows`, with one transaction for each `batch_size` of them."""
    while True:
        with transaction.atomic():
            deleted_count, _ = rows.model._base_manager.filter(pk__in=rows.values("pk")[:batch_size]).delete()
        if deleted_count < batch_size:
            return
