"""The end of a period: its pending tasks, its finalized awards, and their claims."""

from functools import cached_property

import msgspec
from django.db import models
from django.utils import timezone

from players.fields import ExactTextField
from rankings.models.boards import Board
from rankings.models.fields import NUMBER_BITS, MomentField
from rankings.rules.scores import Number, to_number
from rankings.rules.tiers import Tier


class PeriodEndTask(models.Model):
    """The pending work for the end of one board's period."""

    board = models.ForeignKey(Board, models.CASCADE, db_index=False, related_name="+")
    period = ExactTextField()
    ends_at = MomentField()
    live = models.BooleanField(help_text="Jobs process it. A historic or skipped period waits for an admin.")
    announced = models.BooleanField(db_default=False)
    due_at = MomentField(null=True)

    class Meta:
        db_table = "rankings_ending"
        constraints = [models.UniqueConstraint(fields=["board", "period"], name="ending_once")]
        indexes = [
            models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="ending_due"),
            models.Index(fields=["ends_at"], name="ending_by_end"),
        ]

    def __str__(self) -> str:
        return self.period


class ListState(models.TextChoices):
    UNUSED = "unused"  # being written, or waiting to be deleted
    CURRENT = "current"
    REPLACED = "replaced"
    WITHDRAWN = "withdrawn"  # its period was extended, and is running again


class AwardList(models.Model):
    """One revision of a period's finalized awards, for all of the period's rankings."""

    board = models.ForeignKey(Board, models.CASCADE, db_index=False, related_name="award_lists")
    period = ExactTextField()
    season_uid = models.CharField(max_length=16, blank=True, default="")
    ends_at = MomentField(default=0, help_text="The period's end. Until then the list is not served.")
    state = models.CharField(max_length=10, choices=ListState, default=ListState.UNUSED)
    revision = models.PositiveIntegerField(null=True, help_text="Empty while it is unused.")
    finalized_at = models.DateTimeField(default=timezone.now)
    finalized_by = models.CharField(max_length=200)
    tier_fields = models.JSONField(default=list)
    decimals = models.SmallIntegerField()
    total = models.BigIntegerField(default=0, help_text="The total at finalization.")
    stale = models.BooleanField(default=False, help_text="Someone would gain, lose or change a tier.")
    needs_top_ups = models.BooleanField(
        db_default=False, help_text="Someone is underpaid, and no admin has chosen `top_ups`."
    )
    # The board's journal entry and generation when the list was last compared with its rankings.
    checked_entry = models.BigIntegerField(default=0)
    checked_generation = models.BigIntegerField(default=-1)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "period", "revision"], name="award_revision_once")]

    def __str__(self) -> str:
        return f"{self.board} {self.period}, revision {self.revision}"

    @cached_property
    def tiers(self) -> tuple[Tier, ...]:
        return msgspec.convert(self.tier_fields, tuple[Tier, ...])

    def get_award_score(self, award: Award) -> Number:
        return to_number(award.score, self.decimals)


class AwardSection(models.Model):
    """A key range of a list that can be read separately. `rules.awards` defines the names."""

    # Jobs delete a list's sections in batches, before the list.
    award_list = models.ForeignKey(
        AwardList, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="sections"
    )
    name = ExactTextField(max_length=200)
    first_key = models.BigIntegerField()
    last_key = models.BigIntegerField()
    total = models.BigIntegerField(help_text="The total at finalization.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["award_list", "name"], name="award_section_once")]

    def __str__(self) -> str:
        return self.name


class Award(models.Model):
    """One entrant's award in one revision. Its key is packed from its list and its position."""

    id = models.BigIntegerField(primary_key=True)
    public_id = ExactTextField(null=True, help_text="The same in every revision.")
    scope = ExactTextField(max_length=200, blank=True, db_default="", help_text="As its ranking's.")
    rank = models.BigIntegerField()
    player = ExactTextField(help_text="Or the team. Empty once erased, so that totals can leave it out.")
    score = models.BigIntegerField()
    tier = models.SmallIntegerField(help_text="An index into the list's tiers.")
    top_up = models.TextField(null=True, help_text="For a top-up, a `TopUp` as JSON.")  # noqa: DJ001

    class Meta:
        indexes = [
            models.Index(fields=["player", "id"], name="award_by_player"),
            models.Index(fields=["public_id"], name="award_by_public_id"),
            models.Index(fields=["id"], condition=models.Q(top_up__isnull=False), name="award_top_up"),
        ]

    def __str__(self) -> str:
        return f"{self.rank}. {self.player}"

    @property
    def list_id(self) -> int:
        return self.id >> NUMBER_BITS


class Claim(models.Model):
    """The record that an award has been paid. It contains a copy of the award, and may outlive it."""

    award_id = ExactTextField(primary_key=True, help_text="The award's public id.")
    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    # Erasure clears the fields below, and sets this one.
    erased_digest = ExactTextField(null=True)
    claim_id = ExactTextField(null=True)
    claimed_at = MomentField(null=True)
    period = ExactTextField(blank=True)
    season_uid = models.CharField(max_length=16, blank=True)
    scope = ExactTextField(max_length=200, blank=True)
    player = ExactTextField(blank=True)
    rank = models.BigIntegerField(null=True)
    score = models.BigIntegerField(null=True)
    decimals = models.SmallIntegerField(null=True)
    tier = ExactTextField(null=True)
    reward = models.TextField(null=True, help_text="As JSON.")  # noqa: DJ001
    top_up = models.TextField(null=True, help_text="For a top-up, a `TopUp` as JSON.")  # noqa: DJ001
    original_id = ExactTextField(null=True, help_text="The id that was claimed, which a merge's copies keep.")

    class Meta:
        indexes = [
            models.Index(fields=["player"], name="claim_by_player"),
            models.Index(fields=["board", "period", "season_uid", "player"], name="claim_by_period"),
        ]

    def __str__(self) -> str:
        return self.award_id


class FinalizedSpan(models.Model):
    """A time range whose plays a season's awards pay. Once one is claimed, it outlasts the season's dates and lists."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="+")
    period = ExactTextField()
    season_uid = models.CharField(max_length=16, blank=True)
    starts_at = MomentField()
    ends_at = MomentField()

    def __str__(self) -> str:
        return self.period


class AwardCheck(models.Model):
    """The journal entry up to which a board's award lists have been checked. A board with no lists has no row."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="+")
    entry = models.BigIntegerField(default=0)
    checked_at = MomentField(default=0)

    def __str__(self) -> str:
        return f"entry {self.entry}"
