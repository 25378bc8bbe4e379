"""Deriving the name and the end of a season's successor."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from rankings.rules.periods import LAST_YEAR


def derive_next_name(text: str, separator: str, start: datetime, next_start: datetime) -> str:
    """Names a successor: for its month if a season was named for its own, and otherwise with the next number."""
    year = str(start.year)
    for form in ("{0:%B}", "{0:%b}", "{0:%Y-%m}", "{0.year}年{0.month}月"):
        month, next_month = form.format(start), form.format(next_start)
        renamed = re.sub(rf"(?<![A-Za-z0-9]){month}(?![A-Za-z0-9])", next_month, text)
        renamed = re.sub(rf"\b{month.lower()}\b", next_month.lower(), renamed)
        if renamed != text:
            return renamed.replace(year, str(next_start.year))
    numbers = list(re.finditer("[0-9]+", text))
    if next_start.year == start.year:
        # After "Q1 2028" the year stays.
        numbers = [number for number in numbers if number[0] != year]
    if not numbers:
        return f"{text}{separator}2"
    last = numbers[-1]
    return f"{text[: last.start()]}{int(last[0]) + 1:0{len(last[0])}}{text[last.end() :]}"


def compute_next_end(starts_at: datetime, planned_end: datetime, next_start: datetime, zone: ZoneInfo) -> datetime:
    """Returns the end of a successor that lasts as long as a season was planned to, by the zone's calendar.

    Whole months are followed by as many months. Where that would pass the last year, it returns `next_start`.
    """
    start, end, following = (at.astimezone(zone).replace(tzinfo=None) for at in (starts_at, planned_end, next_start))
    months = (end.year - start.year) * 12 + end.month - start.month
    years, month = divmod(following.month - 1 + months, 12)
    if following.year + years >= LAST_YEAR:
        return next_start
    if start.day == end.day == following.day == 1 and start.time() == end.time():
        return following.replace(year=following.year + years, month=month + 1, tzinfo=zone)
    return (following + (end - start)).replace(tzinfo=zone)
