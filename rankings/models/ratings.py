"""The data that a rating board derives from its matches, besides standings."""

from django.db import models

from players.fields import ExactTextField
from rankings.models.boards import Board
from rankings.models.fields import MomentField


class RatingStep(models.Model):
    """The aggregates of a match's players before it, where a recomputation can start. Its key is the primary play's."""

    id = models.BigIntegerField(primary_key=True)
    before = models.BinaryField(help_text="By ranking and then by player, as MessagePack.")

    def __str__(self) -> str:
        return f"Ratings before match {self.id}"


class RatingRecomputation(models.Model):
    """A ranking whose ratings a job must recompute."""

    board = models.ForeignKey(Board, models.CASCADE, db_index=False, related_name="+")
    name = ExactTextField(max_length=300, help_text="The ranking's.")
    moment = MomentField(help_text="The time of one of its matches, by which the ranking is found.")
    changed_at = MomentField(null=True, help_text="The time of the earliest match changed since the job's last check.")
    runner = models.CharField(max_length=16, blank=True, db_default="", help_text="The token of the lease's owner.")
    held_until = MomentField(db_default=0, help_text="When the lease expires.")

    class Meta:
        db_table = "rankings_rerating"
        constraints = [models.UniqueConstraint(fields=["board", "name"], name="rerating_once")]

    def __str__(self) -> str:
        return self.name
