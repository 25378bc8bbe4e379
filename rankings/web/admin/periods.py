"""Labels and select widgets for periods, so that users need not type names such as `season:cup-1`."""

from collections.abc import Iterable

from django import forms

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import list_played_periods
from rankings.rules.periods import CALENDAR_KINDS

PERIOD_LABELS = {"all": "All time", "day": "Day", "week": "Week", "month": "Month", "year": "Year", "season": "Season"}
# The maximum number of periods in a select widget. The `period` query parameter can select an earlier one.
MAX_PERIOD_CHOICES = 500


def format_period_label(board: BoardSnapshot, name: str) -> str:
    if name in board.seasons:
        return board.seasons[name].title
    if name in CALENDAR_KINDS:
        return f"This {name}"
    return {"all": "All time", "season": "The latest season"}.get(name, name)


def list_latest_periods(board: BoardSnapshot) -> list[str]:
    """Returns the period names of `board`: all time, its seasons, then the periods with plays, newest first."""
    all_time = ["all"] if "all" in board.rules.periods else []
    return [
        *all_time,
        *board.seasons,
        *list_played_periods(board).values_list("period", flat=True)[:MAX_PERIOD_CHOICES],
    ]


def build_period_select(board: BoardSnapshot, names: Iterable[str | None], selected: str | None) -> forms.Select:
    """Returns a select widget with the periods `names` and `selected`, without duplicates."""
    unique_names = dict.fromkeys([*names, selected])
    return forms.Select(choices=[(name, format_period_label(board, name)) for name in unique_names if name])
