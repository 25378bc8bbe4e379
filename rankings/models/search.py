"""The index that finds a board's players and teams by any word of their names."""

from django.db import models

from players.fields import ExactTextField
from rankings.models.boards import Board
from rankings.models.fields import MomentField


class SearchTerm(models.Model):
    """The suffix of a name that starts at one of its words. See `rules.names`."""

    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    scope = ExactTextField(blank=True, help_text="Empty for a player, or `teams`.")
    term = ExactTextField()
    entrant = ExactTextField()

    class Meta:
        indexes = [
            models.Index(fields=["board", "scope", "term", "entrant"], name="term_by_start"),
            models.Index(fields=["entrant"], name="term_by_entrant"),
        ]

    def __str__(self) -> str:
        return self.term


class SearchProgress(models.Model):
    """The sequence number up to which a board's players and teams have search terms."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="search_progress")
    arrivals = models.BigIntegerField(default=0)
    indexed_at = MomentField(default=0)

    def __str__(self) -> str:
        return f"{self.arrivals} plays"
