from django.db import models
from django.utils import timezone

from players.fields import ExactTextField

NEVER_NAMED = -(2**62)


class Player(models.Model):
    """A player, identified by the game's own id and shared by all boards."""

    id = ExactTextField(primary_key=True)
    name = models.CharField(max_length=128, blank=True)
    # The result of `players.search.normalize_search_name`.
    search_name = ExactTextField(blank=True, editable=False)
    hidden = models.BooleanField(default=False, help_text="A hidden player's plays are kept and count nowhere.")
    name_locked = models.BooleanField(db_default=False, help_text="Only an admin can rename them.")
    # In microseconds. A play before this time does not rename the player. Later named plays are found in the log.
    named_at = models.BigIntegerField(db_default=NEVER_NAMED, editable=False)
    # A merged id keeps its row, so that the query for a play's player also returns the canonical id.
    merged_into = models.ForeignKey(
        "self", models.CASCADE, null=True, db_constraint=False, db_index=False, editable=False, related_name="+"
    )

    class Meta:
        indexes = [
            models.Index(fields=["search_name"], name="player_by_name"),
            models.Index(fields=["merged_into"], condition=models.Q(merged_into__isnull=False), name="player_merged"),
            models.Index(fields=["id"], condition=models.Q(hidden=True), name="player_hidden"),
        ]

    def __str__(self) -> str:
        return self.name or self.id


class KnownName(models.Model):
    """A name that a player has had, or that was submitted with one of their plays."""

    player = models.ForeignKey(Player, models.CASCADE, db_constraint=False, db_index=False, related_name="+")
    name = ExactTextField()
    replaced = models.BooleanField(db_default=False, help_text="It was replaced by hand, so no play brings it back.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["player", "name"], name="known_name_once")]

    def __str__(self) -> str:
        return self.name


class PendingName(models.Model):
    """A name that was submitted with a play and is not yet applied to `player`. `id` is the play's key."""

    id = models.BigIntegerField(primary_key=True)
    player = models.ForeignKey(Player, models.CASCADE, db_constraint=False, db_index=False, related_name="+")
    name = ExactTextField()
    played_at = models.BigIntegerField(help_text="In microseconds.")

    class Meta:
        indexes = [models.Index(fields=["player"], name="pending_name_by_player")]

    def __str__(self) -> str:
        return self.name


class KeyScope(models.TextChoices):
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


class ApiKey(models.Model):
    """Only `digest`, the hash of the secret, is stored, so the secret is displayed once."""

    name = models.CharField(max_length=128)
    scope = models.CharField(max_length=5, choices=KeyScope, default=KeyScope.READ)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField("starts with", max_length=12, editable=False)
    # Separate from the list of boards, so that deleting a key's last board does not grant it access to all boards.
    all_boards = models.BooleanField(default=True, editable=False)
    rate_limit = models.PositiveIntegerField(null=True, blank=True, help_text="Requests a minute. Empty for no limit.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"
