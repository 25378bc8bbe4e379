"""The recordings of plays, and their retention."""

from django.db import models

from players.fields import ExactTextField
from rankings.models.boards import Board
from rankings.models.fields import MomentField


class Replay(models.Model):
    """The recording of one play. Its key is that of the play."""

    id = models.BigIntegerField(primary_key=True)
    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    kept_for = ExactTextField(max_length=300, blank=True, help_text="The ranking in whose top it was last seen.")
    content = models.BinaryField()
    retained_until = MomentField(null=True, help_text="Set when its play is rejected.")

    class Meta:
        indexes = [
            models.Index(fields=["board", "kept_for", "id"], name="replay_by_ranking"),
            models.Index(
                fields=["retained_until"], condition=models.Q(retained_until__isnull=False), name="replay_retained"
            ),
        ]

    def __str__(self) -> str:
        return f"Replay {self.pk}"


class ReplayCheck(models.Model):
    """The journal entry up to which a board's replays have been checked. A board that never had one has no row."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="+")
    entry = models.BigIntegerField(default=0)
    top = models.IntegerField(default=0, help_text="The board's `keep_replays` at that time.")
    checked_at = MomentField(default=0)

    def __str__(self) -> str:
        return f"entry {self.entry}"
