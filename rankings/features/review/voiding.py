"""Voiding a held play rejects it."""

from typing import override

from django.db.models import QuerySet

from rankings.features.moderation.void_hook import VoidHook
from rankings.features.review.holding import reject_held_plays
from rankings.models import Play


class ReviewVoidHook(VoidHook):
    @override
    def prepare_void(self, plays: QuerySet[Play]) -> None:
        reject_held_plays(plays)


VOID_HOOK = ReviewVoidHook()
