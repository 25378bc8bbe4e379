"""The log of plays, which is the source of truth, and the moderation records."""

from django.db import models
from django.db.models.functions import Coalesce
from django.utils import timezone

from players.fields import ExactTextField
from players.models import Player
from rankings.models.boards import Board
from rankings.models.fields import MomentField, unpack_sequence_number
from rankings.rules.periods import SECOND, Period
from rankings.rules.scores import Number, to_number


# The large tables have no foreign key constraints, which cost a lookup a row. Jobs delete their rows in batches.
class Play(models.Model):
    """One logged play. Its key is packed from its board's id and its sequence number."""

    id = models.BigIntegerField(primary_key=True)
    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    play_id = ExactTextField("play id")
    player = models.ForeignKey(Player, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    score = models.BigIntegerField(help_text="In units of the last decimal place.")
    decimals = models.SmallIntegerField()
    played_at = MomentField()
    attempts = models.BigIntegerField()
    team = ExactTextField(null=True)
    details = models.TextField(null=True, help_text="Facts, tiebreaks and segments, as JSON.")  # noqa: DJ001
    metadata = models.TextField(null=True)  # noqa: DJ001
    voided = models.BooleanField(db_default=False)
    original = models.TextField(null=True, help_text="The submitted values, if it was corrected.")  # noqa: DJ001
    source = models.BigIntegerField(null=True, help_text="The id of the import that added it.")
    repeat_player = models.BooleanField(help_text="Its player had a standing on the board already.")
    stamped = models.BooleanField(help_text="It had no `played_at`, so the server's time was used.")
    named = models.BooleanField(help_text="It carried a name for its player.")
    latest_at = MomentField(help_text="The latest time among the board's plays up to this one.")
    # A held play is voided too, so nothing that reads the log can count it by mistake.
    held_at = MomentField(null=True, help_text="When it arrived, for as long as it waits for review.")
    unscreened_at = MomentField(null=True, help_text="When a hidden player's token sent it, until they are unhidden.")
    # A match is logged as one play for each player. The first is the primary play, with the match's id and sides.
    is_match = models.BooleanField(null=True, help_text="It is the primary play of a match.")
    match = models.BigIntegerField(null=True, help_text="On a secondary play, the key of the primary play.")
    age_seconds = models.BigIntegerField(null=True, help_text="How long it was queued on the device.")
    previous_scores = models.BinaryField(
        null=True, help_text="The first reply's `previous_score` values, as MessagePack."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "play_id"], name="play_id_once")]
        indexes = [
            models.Index(fields=["board", "player", "id"], name="play_by_player"),
            models.Index(
                fields=["board", "team", "played_at", "id"], condition=models.Q(team__isnull=False), name="play_by_team"
            ),
            models.Index(fields=["source", "id"], condition=models.Q(source__isnull=False), name="play_by_import"),
            models.Index(fields=["board", "id"], condition=models.Q(held_at__isnull=False), name="play_held"),
            models.Index(fields=["board", "played_at", "id"], condition=models.Q(is_match=True), name="match_by_time"),
            models.Index(fields=["match"], condition=models.Q(match__isnull=False), name="play_by_match"),
        ]

    def __str__(self) -> str:
        return self.play_id

    @property
    def sequence_number(self) -> int:
        return unpack_sequence_number(self.id)

    @property
    def logged_score(self) -> Number:
        return to_number(self.score, self.decimals)

    @property
    def is_held(self) -> bool:
        return self.held_at is not None

    @property
    def run_seconds(self) -> float | None:
        """The seconds from the start of a held play's run until it was received, or None if it had no run."""
        # A token's play cannot set `played_at`, so unless it is `stamped`, that is the start of its run.
        return (self.held_at - self.played_at).total_seconds() if self.is_held and not self.stamped else None


class HeldPlay(Play):
    """A proxy that gives held plays their own admin list, with the permissions of Play."""

    class Meta:
        proxy = True
        verbose_name_plural = "review queue"
        default_permissions = ()


def get_held_plays(board_id: int | None = None) -> models.QuerySet[Play]:
    """Finds the plays that wait for review on one board, or on all."""
    held = Play.objects.filter(held_at__isnull=False)
    return held if board_id is None else held.filter(board_id=board_id)


def build_period_filter(period: Period) -> models.Q:
    """Builds the condition for the plays that count in a dated `period`: `ValidatedPlay.is_in_period` in SQL."""
    earliest_played_at = Coalesce("age_seconds", 0) * SECOND + period.starts_at
    in_range = models.Q(played_at__gte=period.starts_at, played_at__lt=period.ends_at)
    return in_range & models.Q(played_at__gte=earliest_played_at)


class ErasedPlay(models.Model):
    """Reserves an erased play's id. It stores a hash, because play ids often contain a player id."""

    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    digest = ExactTextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "digest"], name="erased_play_once")]

    def __str__(self) -> str:
        return self.digest


class Team(models.Model):
    """The name of a team that has been given one."""

    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    team = ExactTextField()
    name = models.CharField(max_length=128)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "team"], name="team_once")]

    def __str__(self) -> str:
        return self.name


class Segment(models.Model):
    """One value of one of a board's segments."""

    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    name = ExactTextField()
    value = ExactTextField()
    number = models.IntegerField(help_text="Counts the values of this name, which are limited.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "name", "value"], name="segment_once")]
        indexes = [models.Index(fields=["board", "name", "number"], name="segment_count")]

    def __str__(self) -> str:
        return f"{self.name}:{self.value}"


class Moderation(models.Model):
    """Who changed a play or a player, when, why, and what it was before."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=20)
    reason = models.TextField(blank=True)
    board = models.ForeignKey(Board, models.CASCADE, null=True, blank=True, related_name="+")
    player = ExactTextField(blank=True, db_index=True)
    play_id = ExactTextField("play id", blank=True)
    before = models.JSONField(default=dict)
    after = models.JSONField(default=dict)

    class Meta:
        verbose_name = "moderation record"
        indexes = [models.Index(fields=["play_id", "board"], name="moderation_by_play")]

    def __str__(self) -> str:
        return f"{self.action} by {self.actor}"
