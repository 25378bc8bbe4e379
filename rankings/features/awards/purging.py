"""Deleting award lists in batches."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from rankings.engine.sync.purging import delete_in_batches
from rankings.models import Award, AwardList
from rankings.models.fields import get_packed_range

ABANDONED_LIST_RETENTION = timedelta(hours=6)


def delete_award_lists(award_lists: QuerySet[AwardList]) -> None:
    for award_list in award_lists:
        delete_in_batches(Award.objects.filter(pk__range=get_packed_range(award_list.pk)))
        delete_in_batches(award_list.sections.all())
        award_list.delete()


def purge_abandoned_awards() -> None:
    """Deletes the lists without a revision: their writer crashed, or their season was deleted."""
    cutoff = timezone.now() - ABANDONED_LIST_RETENTION
    delete_award_lists(AwardList.objects.filter(revision=None, finalized_at__lt=cutoff))
