"""Player tokens, and the data that limits their use."""

from django.db import models

from players.fields import ExactTextField
from players.models import ApiKey
from rankings.models.boards import Board
from rankings.models.fields import MomentField


class PlayerToken(models.Model):
    """Authorizes a player's own device to send their plays. Only its hash is stored, and it does not use SECRET_KEY."""

    digest = ExactTextField(primary_key=True)
    player = ExactTextField(help_text="The id that it was issued to, which may not have played yet.")
    key = models.ForeignKey(
        ApiKey,
        models.CASCADE,
        null=True,
        db_index=False,
        related_name="+",
        help_text="The key that issued it. Null for a guest.",
    )
    name = ExactTextField(blank=True, help_text="What a player who has never had a name gets with their play.")
    created_at = MomentField()
    expires_at = MomentField(null=True, help_text="For a guest, when it expires unless they have played by then.")

    class Meta:
        indexes = [
            models.Index(fields=["player"], name="token_by_player"),
            models.Index(fields=["expires_at"], condition=models.Q(key__isnull=False), name="token_expiry"),
            models.Index(
                fields=["expires_at"],
                condition=models.Q(key__isnull=True, expires_at__isnull=False),
                name="token_of_new_guest",
            ),
        ]

    def __str__(self) -> str:
        return f"A token of {self.player}"


class TokenChange(models.Model):
    """Tokens that every process must evict from its cache. Changes are numbered in commit order, with no gaps."""

    number = models.BigIntegerField(primary_key=True)
    digests = models.TextField(help_text="Separated by spaces.")
    at = MomentField()

    def __str__(self) -> str:
        return str(self.number)


class Run(models.Model):
    """The latest run that a player started on a board."""

    board = models.ForeignKey(Board, models.CASCADE, db_index=False, related_name="+")
    player = ExactTextField()
    play_id = ExactTextField(help_text="The id under which its play will be logged.")
    started_at = MomentField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["player", "board"], name="latest_run_once")]
        indexes = [models.Index(fields=["board", "play_id"], name="run_by_play")]

    def __str__(self) -> str:
        return self.play_id


class TokenRefusal(models.Model):
    """Counts the plays from one player's tokens that were rejected with one error code."""

    player = ExactTextField()
    code = ExactTextField()
    count = models.BigIntegerField()
    last_at = MomentField(db_index=True)
    board = ExactTextField(help_text="The slug that the last one was sent to.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["player", "code"], name="token_refusal_once")]

    def __str__(self) -> str:
        return f"{self.count} × {self.code}"


class BlockedWord(models.Model):
    """A word or phrase that a name from a token must not contain."""

    word = ExactTextField(unique=True)

    def __str__(self) -> str:
        return self.word
