"""Configuration: boards, seasons and merges."""

import secrets
from datetime import datetime
from typing import Literal

import msgspec
from django.db import models
from django.utils import timezone

from players.models import ApiKey
from rankings.models.fields import MomentField
from rankings.rules.board import Rules
from rankings.rules.merges import MergeSpec
from rankings.rules.tiers import Tier


def generate_token() -> str:
    return secrets.token_hex(8)


class UndeletedBoardManager(models.Manager["Board"]):
    def get_queryset(self) -> models.QuerySet[Board]:
        return super().get_queryset().filter(slug__isnull=False)


class Board(models.Model):
    # Deleting a board sets this to null immediately. A job then purges its rows.
    slug = models.SlugField(max_length=64, unique=True, null=True)  # noqa: DJ001
    name = models.CharField(max_length=128)
    public = models.BooleanField(default=False, help_text="Anyone can see its pages, and read it with no key.")
    rule_fields = models.JSONField(default=dict)
    # Names its Redis keys, so that a recreated board or a second install inherits nothing.
    uid = models.CharField(max_length=16, default=generate_token, editable=False)
    # A change of rules starts a new generation of rankings, built while the old one is served.
    generation = models.BigIntegerField(default=0, editable=False)
    # The last journal entry that the maintenance job has processed.
    synced_entry = models.BigIntegerField(default=0, editable=False, db_column="tended")
    has_erasures = models.BooleanField(default=False, editable=False)
    keys = models.ManyToManyField(ApiKey, blank=True, related_name="boards", editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    objects = UndeletedBoardManager()
    with_deleted = models.Manager["Board"]()

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name

    @property
    def rules(self) -> Rules:
        return msgspec.convert(self.rule_fields, Rules)


class ViewToken(models.Model):
    """Grants access to one private board's pages."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="view_tokens")
    name = models.CharField(max_length=128, help_text="Who or what it is for.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name


class Season(models.Model):
    slug = models.SlugField(max_length=64, unique=True)
    name = models.CharField(max_length=128)
    starts_at = models.DateTimeField(help_text="A play at this very time counts.")
    ends_at = models.DateTimeField(help_text="A play at this very time does not.")
    planned_ends_at = models.DateTimeField(null=True, editable=False, help_text="Set if it was ended early.")
    timezone = models.CharField(max_length=64, default="UTC", help_text="Its calendar, which its successor follows.")
    # Distinguishes its awards' ids from those of an earlier season with the same slug.
    uid = models.CharField(max_length=16, blank=True, default=generate_token, editable=False)
    boards = models.ManyToManyField(Board, through="SeasonBoard", related_name="seasons")
    tier_fields = models.JSONField(default=list, blank=True)
    start_announced = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["-starts_at", "slug"]

    def __str__(self) -> str:
        return self.name

    @property
    def period(self) -> str:
        return f"season:{self.slug}"

    def get_status(self, now: datetime) -> Literal["upcoming", "running", "ended"]:
        if now < self.starts_at:
            return "upcoming"
        return "running" if now < self.ends_at else "ended"

    @property
    def tiers(self) -> tuple[Tier, ...]:
        return msgspec.convert(self.tier_fields, tuple[Tier, ...])


class SeasonBoard(models.Model):
    season = models.ForeignKey(Season, models.CASCADE, related_name="links")
    board = models.ForeignKey(Board, models.CASCADE, related_name="season_links")
    # False until the plays that were already logged have been counted.
    counted = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["season", "board"], name="season_board_once")]

    def __str__(self) -> str:
        return f"{self.board} in {self.season}"


class Merge(models.Model):
    board = models.ForeignKey(Board, models.CASCADE, related_name="merges")
    slug = models.SlugField(max_length=64)
    recipe_fields = models.JSONField()
    # The token of the MergeResult that is served.
    result = models.CharField(max_length=16, blank=True, editable=False)
    starts_at = MomentField(null=True, editable=False)
    ends_at = MomentField(null=True, editable=False)
    computed_at = MomentField(null=True, editable=False)
    error = models.TextField(blank=True, editable=False)
    # The parts and their versions at the last attempt.
    inputs = models.TextField(blank=True, editable=False)
    requests = models.BigIntegerField(default=1, editable=False)
    requests_served = models.BigIntegerField(default=0, editable=False)
    # It is due once the journal has passed `entry_seen` and `rests_until` has passed, and always at `check_at`.
    entry_seen = models.BigIntegerField(default=0, editable=False)
    rests_until = MomentField(default=0, editable=False)
    check_at = MomentField(default=0, editable=False)

    class Meta:
        ordering = ["slug"]
        constraints = [models.UniqueConstraint(fields=["board", "slug"], name="merge_slug_once")]

    def __str__(self) -> str:
        return self.slug

    @property
    def period(self) -> str:
        return f"merge:{self.slug}"

    def get_ranking_name(self, result: str) -> str:
        return f"{self.period}|{result}|"

    @property
    def spec(self) -> MergeSpec:
        return msgspec.convert(self.recipe_fields, MergeSpec)
