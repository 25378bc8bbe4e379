"""Periods by a board's local clock. Times are whole microseconds since 1970, UTC."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple, get_args
from zoneinfo import ZoneInfo

from rankings.rules.problems import Invalid, truncate_text

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIRST_YEAR, LAST_YEAR = 1000, 9998
CALENDAR_KINDS = ("day", "week", "month", "year")
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[str, ...] = get_args(Weekday)

_MICROSECOND = timedelta(microseconds=1)
_NAME = re.compile(r"(\d{4})(?:-W(\d\d)|-(\d\d)(?:-(\d\d))?)?", re.ASCII)


def to_micros(value: datetime) -> int:
    return (value - EPOCH) // _MICROSECOND


def to_datetime(micros: int) -> datetime:
    return EPOCH + _MICROSECOND * micros


def parse_timestamp(field: str, value: datetime | str) -> int:
    try:
        parsed = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise Invalid(
            field, f"'{truncate_text(value)}' is not an ISO 8601 time, such as 2026-08-21T18:30:00Z."
        ) from None
    if parsed.tzinfo is None:
        raise Invalid(field, "needs an offset, such as Z or +09:00.")
    if not FIRST_YEAR < parsed.year < LAST_YEAR:
        raise Invalid(field, f"must fall after the year {FIRST_YEAR} and before {LAST_YEAR}.")
    return to_micros(parsed)


class Period(NamedTuple):
    name: str
    kind: str
    starts_at: int | None = None
    ends_at: int | None = None

    def contains_time(self, timestamp: int) -> bool:
        return self.starts_at is None or self.ends_at is None or self.starts_at <= timestamp < self.ends_at

    def has_ended(self, now: int) -> bool:
        return self.ends_at is not None and self.ends_at <= now


ALL_TIME = Period("all", "all")


class Calendar(NamedTuple):
    zone: ZoneInfo
    turnover: time
    first_weekday: int = 0  # of a week, with Monday as 0

    def get_day_start(self, day: date) -> int:
        # With fold=0 a repeated turnover counts the first time, and a skipped one by the offset before the jump.
        return to_micros(datetime.combine(day, self.turnover, self.zone))

    def get_day(self, timestamp: int) -> date:
        day = to_datetime(timestamp).astimezone(self.zone).date() + timedelta(1)
        while _build_period(self, "day", day).starts_at > timestamp:  # type: ignore[operator]
            day -= timedelta(1)
        return day

    def get_period_by_day(self, kind: str, day: date) -> Period:
        return _build_period(self, kind, day)

    def get_period_by_time(self, kind: str, timestamp: int) -> Period:
        return _build_period(self, kind, self.get_day(timestamp))

    def get_day_bounds(self, timestamp: int) -> tuple[int, int]:
        """Returns the start and end of the day that contains `timestamp`."""
        day = self.get_day(timestamp)
        return self.get_day_start(day), self.get_day_start(day + timedelta(1))

    def get_previous_period(self, period: Period) -> Period:
        assert period.starts_at is not None
        return self.get_period_by_time(period.kind, period.starts_at - 1)

    def parse_period(self, name: str) -> Period | None:
        """Finds the day, week, month or year of this name, if there is one."""
        match = _NAME.fullmatch(name)
        if not match or not FIRST_YEAR <= int(match[1]) <= LAST_YEAR:
            return None
        year, week, month, day = match.groups()
        try:
            if week:
                return self.get_period_by_day(
                    "week", date.fromisocalendar(int(year), int(week), 1 + self.first_weekday)
                )
            if day:
                return self.get_period_by_day("day", date(int(year), int(month), int(day)))
            return self.get_period_by_day("month" if month else "year", date(int(year), int(month or 1), 1))
        except ValueError:
            return None


@lru_cache(maxsize=32_768)
def _build_period(calendar: Calendar, kind: str, day: date) -> Period:
    match kind:
        case "day":
            name, first, after = day.isoformat(), day, day + timedelta(1)
        case "week":
            first = day - timedelta((day.weekday() - calendar.first_weekday) % 7)
            name, after = "{:04}-W{:02}".format(*first.isocalendar()), first + timedelta(7)
        case "month":
            first = day.replace(day=1)
            name, after = day.isoformat()[:7], (first + timedelta(31)).replace(day=1)
        case _:
            name, first, after = f"{day.year:04}", date(day.year, 1, 1), date(day.year + 1, 1, 1)
    return Period(name, kind, calendar.get_day_start(first), calendar.get_day_start(after))
