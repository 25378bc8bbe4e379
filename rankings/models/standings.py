"""The data derived from the log, and the journal that replicates it to Redis."""

from django.db import models

from players.fields import ExactTextField
from rankings.models.boards import Board, generate_token
from rankings.models.fields import MomentField


class BoardState(models.Model):
    """A board's counters. Locking this row is the board lock."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="counters")
    number = models.BigIntegerField(default=0)
    token = models.CharField(max_length=16, default=generate_token)
    # Changes with the board's rules, seasons and merges, which invalidates each process's cached snapshot.
    revision = models.CharField(max_length=16, default=generate_token)
    arrivals = models.BigIntegerField(default=0)
    written_at = MomentField(default=0)
    # The range of `played_at` in the log, which shows whether moving a season affects any play.
    earliest_at = MomentField(null=True)
    latest_at = MomentField(null=True)
    # The generations of the periods that were rebuilt since `Board.generation`. See `rules.layouts`.
    generations = models.JSONField(null=True)

    class Meta:
        db_table = "rankings_head"

    def __str__(self) -> str:
        return f"entry {self.number}"


class JournalEntry(models.Model):
    """One change set for Redis. Its key is packed from its board's id and its number."""

    id = models.BigIntegerField(primary_key=True)
    token = models.CharField(max_length=16)
    previous = models.CharField(max_length=16)
    written_at = MomentField()
    changes = models.BinaryField()

    def __str__(self) -> str:
        return self.token


class Ranking(models.Model):
    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    name = ExactTextField(max_length=300, help_text="Period, generation and scope.")
    period = ExactTextField()
    scope = ExactTextField(max_length=200, blank=True, help_text="Empty, `teams`, or a segment.")
    starts_at = MomentField(null=True)
    ends_at = MomentField(null=True)
    total = models.BigIntegerField(db_default=0)
    version = models.BigIntegerField(db_default=0, help_text="The journal entry that last changed it.")
    retired = models.BooleanField(
        null=True, db_default=False, help_text="Replaced, and waiting to be deleted. Null while a rebuild writes it."
    )
    leaves_at = MomentField(null=True, help_text="When it is to be evicted from Redis.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "name"], name="ranking_name_once")]
        indexes = [
            models.Index(fields=["board", "scope", "starts_at"], name="ranking_by_scope"),
            models.Index(fields=["leaves_at"], condition=models.Q(leaves_at__isnull=False), name="ranking_leaving"),
            models.Index(fields=["board"], condition=models.Q(retired=True), name="ranking_retired"),
        ]

    def __str__(self) -> str:
        return f"{self.period} {self.scope}".strip()


class Standing(models.Model):
    """One entrant's result in one ranking.

    The sort key has no index: that would slow every write, and ranks from SQL would still count rows.
    """

    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    ranking = models.ForeignKey(Ranking, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    entrant = ExactTextField(help_text="The player, or the team in a ranking of teams.")
    name = models.CharField(max_length=128, blank=True)
    sort_key = models.BinaryField(null=True)
    tally = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["ranking", "entrant"], name="standing_once")]
        indexes = [models.Index(fields=["entrant", "board"], name="standing_by_entrant")]

    def __str__(self) -> str:
        return self.entrant


class Rebuild(models.Model):
    """A resumable pass that recomputes a board's standings from the log: first its players, then its teams."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True)
    earlier = models.JSONField(null=True, help_text="The layout that is served until the new one has been built.")
    hides_board = models.BooleanField(default=False, help_text="0.1.0 started it, and kept no rankings to serve.")
    mends = models.BooleanField(default=False, help_text="The served rankings are recomputed too.")
    of_teams = models.BooleanField(default=False)
    after = ExactTextField(blank=True)
    folded = models.BooleanField(default=False, help_text="Aggregation is complete, and only the swap remains.")
    error = models.TextField(blank=True)

    class Meta:
        db_table = "rankings_refold"

    def __str__(self) -> str:
        return f"Refold of {self.board}"
