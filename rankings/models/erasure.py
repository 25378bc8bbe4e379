"""The indexes through which erasure finds a player's data, and the hashes that it leaves."""

from django.db import models

from players.fields import ExactTextField
from rankings.models.boards import Board
from rankings.models.log import Moderation


class ErasedPlayer(models.Model):
    """The salted hash of a player id that was erased from a board. Imports exclude that id's rows."""

    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    digest = ExactTextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "digest"], name="erased_player_once")]

    def __str__(self) -> str:
        return self.digest


class FormerPlayer(models.Model):
    """A player whom a correction removed from a play or match, whose id, metadata and records may still name them."""

    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, related_name="+")
    player = ExactTextField()
    play_key = models.BigIntegerField(help_text="The primary key of the play, or of the match's primary play.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["player", "play_key"], name="former_player_once")]
        indexes = [models.Index(fields=["play_key"], name="former_player_by_play")]

    def __str__(self) -> str:
        return self.player


class GuestMention(models.Model):
    """Indexes a guest's id that occurs in the reason of a moderation record."""

    record = models.ForeignKey(Moderation, models.CASCADE, db_constraint=False, related_name="+")
    player = ExactTextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["player", "record"], name="guest_mention_once")]

    def __str__(self) -> str:
        return self.player
