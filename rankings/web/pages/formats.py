"""Scores, times and periods in the visitor's language."""

from datetime import date, datetime
from typing import Any

import msgspec
from django.utils.dateformat import format as format_date
from django.utils.translation import gettext as _

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import Selection
from rankings.rules.display import format_score
from rankings.rules.periods import MINUTE, Period, to_datetime
from rankings.rules.problems import truncate_text
from rankings.rules.scores import Number, to_number


def format_display_score(selection: Selection, score: Number) -> str:
    return format_score(selection.board.rules, score, selection.decimals)


def format_units(selection: Selection, units: int) -> str:
    return format_display_score(selection, to_number(units, selection.decimals))


def format_reward(reward: Any) -> str:
    """Formats `reward`, which may be any JSON value, as a truncated text."""
    if isinstance(reward, dict):
        return truncate_text(", ".join(f"{name} {_format_value(value)}" for name, value in reward.items()))
    return "" if reward is None else truncate_text(_format_value(reward))


def _format_value(value: Any) -> str:
    if type(value) is int:
        return f"{value:,}"
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def to_local_time(board: BoardSnapshot, timestamp: int) -> datetime:
    return to_datetime(timestamp).astimezone(board.rules.calendar.zone)


def format_day(day: date) -> str:
    # Translators: a Django date format.
    return format_date(day, _("j M Y"))


def format_time(board: BoardSnapshot, timestamp: int) -> str:
    local = to_local_time(board, timestamp)
    return f"{format_day(local)} {local:%H:%M %Z}"


def format_time_left(micros: int) -> str:
    hours, minutes = divmod(-(-micros // MINUTE), 60)
    days, hours = divmod(hours, 24)
    parts = {"days": days, "hours": hours, "minutes": minutes}
    return _("%(days)sd %(hours)sh") % parts if days else _("%(hours)sh %(minutes)sm") % parts


def format_period_title(board: BoardSnapshot, period: Period) -> str:
    if period.kind == "all":
        return _("All time")
    if period.kind == "merge":
        return board.merges[period.name].slug.replace("-", " ").replace("_", " ").capitalize()
    if period.kind == "season" or period.starts_at is None:
        return board.seasons[period.name].title if period.name in board.seasons else _("Season")
    first_day = board.rules.calendar.get_day(period.starts_at)
    if period.kind == "week":
        year, week, _weekday = first_day.isocalendar()
        return _("Week %(week)s, %(year)s") % {"week": week, "year": year}
    # Translators: Django date formats.
    return format_date(first_day, {"day": _("j M Y"), "month": _("F Y"), "year": _("Y")}[period.kind])


def format_period_dates(board: BoardSnapshot, period: Period) -> str:
    """Formats the first and last day of `period`. Returns "" if it is unbounded or its title implies them."""
    if period.starts_at is None or period.ends_at is None or period.kind in ("day", "month", "year"):
        return ""
    first, last = (board.rules.calendar.get_day(timestamp) for timestamp in (period.starts_at, period.ends_at - 1))
    return format_day(first) if first == last else f"{format_day(first)} – {format_day(last)}"
