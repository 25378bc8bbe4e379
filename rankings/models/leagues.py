"""A league's stored decisions: seats, cohort results and moderators' division moves."""

from django.db import models

from players.fields import ExactTextField
from rankings.models.boards import Board
from rankings.models.fields import MomentField

# A cohort's key is packed from its period's id and its number, and a seat's from its cohort's key and its index.
COHORT_BITS, SEAT_INDEX_BITS = 26, 8


def pack_cohort_key(period_id: int, number: int) -> int:
    return (period_id << COHORT_BITS) + number


def get_cohort_number(key: int) -> int:
    return key % (1 << COHORT_BITS)


def get_cohort_key_range(period_id: int) -> tuple[int, int]:
    """Returns the first and last key of one period's cohorts."""
    return pack_cohort_key(period_id, 0), pack_cohort_key(period_id + 1, 0) - 1


def pack_seat_key(cohort: int, index: int) -> int:
    return (cohort << SEAT_INDEX_BITS) + index


def split_seat_key(key: int) -> tuple[int, int]:
    """Returns the cohort key and the seat index in `key`."""
    return divmod(key, 1 << SEAT_INDEX_BITS)


def get_seat_key_range(period_id: int) -> tuple[int, int]:
    """Returns the first and last key of one period's seats."""
    first, last = get_cohort_key_range(period_id)
    return pack_seat_key(first, 0), pack_seat_key(last + 1, 0) - 1


class LeaguePeriod(models.Model):
    """One period of a board's league, from its first seat on. Only a board's latest can be open."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="+")
    period = ExactTextField(null=True, help_text="Empty once the board no longer has the period.")
    starts_at = MomentField()
    ends_at = MomentField()
    league = models.TextField(help_text="The league's rules when the first seat was taken, as JSON.")
    filling = models.TextField(help_text="For each division, its latest cohort's number and its seats so far, as JSON.")
    closed = models.BooleanField(default=False, help_text="It has ended, and its cohorts may be settled.")
    settled = models.BooleanField(default=False, help_text="They all are, and that has been announced.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "period"], name="league_period_once")]
        indexes = [
            models.Index(fields=["ends_at"], name="league_period_by_end"),
            models.Index(fields=["board"], condition=models.Q(settled=False), name="league_period_unsettled"),
        ]

    def __str__(self) -> str:
        return self.period or "a removed period"


class Cohort(models.Model):
    """Some players of one division, in one period. Settling it writes this one row."""

    id = models.BigIntegerField(primary_key=True)
    division = models.SmallIntegerField(help_text="An index into the period's divisions.")
    zones = ExactTextField(max_length=200, null=True, help_text="Once settled, each seat's zone by its first letter.")
    result = models.BinaryField(null=True, help_text="Once settled, its table.")

    def __str__(self) -> str:
        return f"Cohort {get_cohort_number(self.id)}"


class Seat(models.Model):
    """One player's membership of a cohort."""

    id = models.BigIntegerField(primary_key=True)
    board = models.ForeignKey(Board, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    league_period = models.ForeignKey(
        LeaguePeriod, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    player = ExactTextField()
    arrival = models.BigIntegerField(help_text="The sequence number of the play that created it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["player", "board", "league_period"], name="seat_once")]

    def __str__(self) -> str:
        return self.player


class DivisionMove(models.Model):
    """The division that a player's next seat is in, whatever their last cohort's result."""

    board = models.ForeignKey(Board, models.CASCADE, db_index=False, related_name="+")
    player = ExactTextField()
    league = models.TextField(help_text="The league's rules at the time, as JSON.")
    division = models.SmallIntegerField(help_text="An index into the divisions of `league`.")
    after_period = models.BigIntegerField(help_text="The league period of their last seat, or 0. A later seat uses it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "player"], name="division_move_once")]

    def __str__(self) -> str:
        return self.player
