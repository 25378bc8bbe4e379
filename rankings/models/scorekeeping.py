"""Scorekeepers' links, and what was entered through each."""

from django.db import models
from django.utils import timezone

from players.fields import ExactTextField
from rankings.models.boards import Board


class ScorekeeperLink(models.Model):
    """Lets someone with no account enter results on one board."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="scorekeeper_links")
    name = models.CharField(max_length=128, help_text="Who or what it is for. Each of its entries shows this.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        verbose_name = "scorekeeper's link"
        verbose_name_plural = "scorekeepers' links"

    def __str__(self) -> str:
        return self.name


class LinkEntry(models.Model):
    """Associates a play or match with the link that entered it. It has no player id, so erasure and merges skip it.

    It is written before its play, so that no play lacks one. If the play was rejected, `play_id` matches no play.
    """

    link = models.ForeignKey(ScorekeeperLink, models.CASCADE, related_name="entries")
    play_id = ExactTextField("play id", unique=True)
    device = models.CharField(max_length=64, help_text="A hash of the browser's cookie.")
    undone = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["link", "device", "id"], name="link_entry_by_device")]

    def __str__(self) -> str:
        return self.play_id
