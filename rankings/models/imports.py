"""Imported files, and the plays that they reference."""

from django.db import models
from django.utils import timezone

from players.fields import ExactTextField
from players.models import Player
from rankings.models.boards import Board
from rankings.models.fields import MomentField


class ImportState(models.TextChoices):
    UPLOADED = "uploaded"  # waits for someone to start it
    CHECKING = "checking"
    ADDING = "adding"
    INTERRUPTED = "interrupted"  # partly added, and no process is adding the rest
    DONE = "done"
    UNDOING = "undoing"
    UNDONE = "undone"


RUNNING_STATES = (ImportState.CHECKING, ImportState.ADDING, ImportState.UNDOING)
PARTLY_ADDED_STATES = (ImportState.ADDING, ImportState.INTERRUPTED)


class ImportQuerySet(models.QuerySet["Import"]):
    def unfinished(self) -> ImportQuerySet:
        """Selects the imports with plays left to add or void, which delay automatic finalization."""
        return self.filter(state__in=(*RUNNING_STATES, ImportState.INTERRUPTED))

    def interrupted(self) -> ImportQuerySet:
        """Selects the imports that delay awards until a user finishes, undoes or keeps them."""
        return self.filter(state=ImportState.INTERRUPTED)

    def active(self) -> ImportQuerySet:
        """Selects the active imports: those that have begun and are not undone."""
        return self.filter(state__in=(ImportState.ADDING, ImportState.INTERRUPTED, ImportState.DONE))


class Import(models.Model):
    board = models.ForeignKey(Board, models.CASCADE, related_name="imports")
    file_name = models.CharField(max_length=255)
    name_digest = models.CharField(max_length=64, help_text="A hash of the file name, which erasure does not redact.")
    actor = models.CharField("started by", max_length=200)
    state = models.CharField(max_length=12, choices=ImportState, default=ImportState.UPLOADED, db_index=True)
    by_worker = models.BooleanField(default=False, help_text="Otherwise a command runs it.")
    option_fields = models.JSONField(default=dict)
    fingerprint = models.CharField(max_length=64, blank=True, help_text="A hash of its plays' ids.")
    derives_ids = models.BooleanField(default=False)
    borrows_ids = models.BooleanField(default=False, help_text="Some rows reuse the play ids of an earlier version.")
    turn = models.BigIntegerField(default=0, help_text="Orders a board's imports by when they began to add.")
    replaces = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="replacements")
    replaced_numbers = models.JSONField(default=list, help_text="All that it replaced. `replaces` is the last.")
    replaced_name_digests = models.JSONField(
        default=list, help_text="The other file names of the imports that it replaced."
    )
    rows = models.BigIntegerField(default=0)
    added = models.BigIntegerField(default=0, help_text="Plays that it added or restored.")
    voided = models.BigIntegerField(default=0, help_text="Plays of the import that it replaced.")
    corrected = models.BigIntegerField(default=0)
    kept_out = models.BigIntegerField(default=0, help_text="Rows of moderated plays and of erased players.")
    still_held = models.BigIntegerField(default=0, help_text="Plays that went on counting when it was undone.")
    percent = models.SmallIntegerField(default=0, help_text="Of the present step.")
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    objects = ImportQuerySet.as_manager()

    def __str__(self) -> str:
        return self.file_name

    @property
    def name_digests(self) -> frozenset[str]:
        """Identifies the file names of which this import is a version."""
        return frozenset([self.name_digest, *self.replaced_name_digests])

    @property
    def is_running(self) -> bool:
        return self.state in RUNNING_STATES

    @property
    def can_undo(self) -> bool:
        return self.state in (ImportState.ADDING, ImportState.INTERRUPTED, ImportState.DONE)


class UploadChunk(models.Model):
    """Part of an uploaded file, stored in SQL because the worker may be on another machine."""

    upload = models.ForeignKey(Import, models.CASCADE, related_name="chunks")
    content = models.BinaryField()

    def __str__(self) -> str:
        return f"Part of {self.upload}"


class Hold(models.Model):
    """An import's reference to a play, or the record that it dropped one. The import that added a play needs no row."""

    play_key = models.BigIntegerField()
    holder = models.ForeignKey(Import, models.CASCADE, db_index=False, related_name="holds")
    dropped = models.BooleanField(default=False, help_text="The play is gone from this replacement's file.")
    content = models.TextField(null=True, help_text="Its row, as JSON, if files differ on it.")  # noqa: DJ001
    player = ExactTextField(null=True, help_text="The player id in `content`.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["play_key", "holder"], name="hold_once")]
        indexes = [
            models.Index(fields=["holder", "play_key"], name="hold_by_import"),
            models.Index(fields=["player"], condition=models.Q(player__isnull=False), name="hold_by_player"),
        ]

    def __str__(self) -> str:
        return f"A play held by {self.holder}"


class ImportRename(models.Model):
    """A player's name before an import changed it, which the undo restores."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="renames")
    player = models.ForeignKey(Player, models.CASCADE, db_constraint=False, related_name="+")
    old_name = models.CharField(max_length=128, blank=True)
    old_named_at = models.BigIntegerField(help_text="The player's `named_at` before the rename.")
    new_name = models.CharField(max_length=128)
    created_at = MomentField()

    def __str__(self) -> str:
        return f"A rename by {self.source}"


class Withdrawal(models.Model):
    """Marks a play as voided by an undo or a replacement. Unlike one that a moderator voided, a file can restore it."""

    play_key = models.BigIntegerField(primary_key=True)
    cause = models.ForeignKey(Import, models.CASCADE, db_index=False, related_name="withdrawals")

    class Meta:
        indexes = [models.Index(fields=["cause", "play_key"], name="withdrawal_by_import")]

    def __str__(self) -> str:
        return f"A play withdrawn by {self.cause}"
