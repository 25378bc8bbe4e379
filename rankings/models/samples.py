"""Samples of rankings. Like the log they are source data, which no rebuild changes."""

from django.db import models

from players.fields import ExactTextField
from rankings.models.boards import Board
from rankings.models.fields import MomentField


class Sample(models.Model):
    """One period's ranking of players, at the time `at`."""

    board = models.ForeignKey(Board, models.CASCADE, db_index=False, related_name="+")
    period = ExactTextField()
    season_uid = models.CharField(max_length=16, blank=True)
    at = MomentField()
    total = models.BigIntegerField()
    decimals = models.SmallIntegerField()
    has_top = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "period", "season_uid", "at"], name="sample_once")]
        indexes = [models.Index(fields=["board", "at"], condition=models.Q(has_top=False), name="sample_hourly")]

    def __str__(self) -> str:
        return f"{self.period} at {self.at}"


class SampledEntry(models.Model):
    """A sample's border, or an entry of its top. A border stores its player, so that hiding or erasure removes it."""

    sample = models.ForeignKey(Sample, models.CASCADE, related_name="entries")
    tier = ExactTextField(null=True, help_text="The tier whose border it is. Null in the top.")
    rank = models.BigIntegerField()
    player = ExactTextField()
    score = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["player"], name="sampled_by_player")]

    def __str__(self) -> str:
        return self.player


class SampleSchedule(models.Model):
    """When a board's next sample is due. A new revision also makes it due, because a season's end may have moved."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="sample_schedule")
    due_at = MomentField()
    revision = models.CharField(max_length=16)
    ended_until = MomentField(help_text="The periods that ended before this have their last samples.")

    def __str__(self) -> str:
        return f"due at {self.due_at}"
