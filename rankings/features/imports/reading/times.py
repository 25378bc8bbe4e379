"""Parsing dates and times."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

from dateutil import parser

from rankings.features.imports.options import AmbiguousInputError, ImportOptions
from rankings.features.imports.reading.columns import TIME_OF_DAY
from rankings.features.imports.reading.format_inference import FormatInference
from rankings.rules.board import Rules
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Invalid, Problem, truncate_text

_MAX_LENGTH = 64
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:|$)|\d{8}T\d{4}").match
_UNIX = re.compile(r"(?P<seconds>\d{9,10}(?:\.\d+)?)|\d{12,13}", re.ASCII).fullmatch
# Excel counts days, and these are the years 1954 to 2091.
_SERIAL = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?", re.ASCII).fullmatch
_SERIAL_ZERO = datetime(1899, 12, 30)
_CLOCK = re.compile(
    r"(?:(?<=\d)t|\bat |(?<![\d:]))(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?P<zone> ?(?:z|utc|gmt)?(?: ?(?P<sign>[+-])(?P<h>\d\d?):?(?P<m>[0-5]\d)?)?)"
    r"(?:(?<=[ (])\(?(?!jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)"
    r"(?P<abbreviation>[a-z]{2,5})\b\)?)?",
    re.ASCII,
).search
_NUMERIC = re.compile(r"(\d{1,4})[-/.] ?(\d\d?)[-/.] ?(\d{1,4})\.?", re.ASCII).fullmatch
_JAPANESE = str.maketrans({"年": "/", "月": "/", "日": " ", "時": ":", "分": ":", "秒": None})


def _expand_year(year: int) -> int:
    """Returns the latest year that ends in the last two digits of `year`. Next year is allowed, for fixtures."""
    latest = datetime.now(UTC).year + 1
    return latest - (latest - year) % 100


class _ParserInfo(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year > 99 else _expand_year(year)


_parse_date = parser.parser(_ParserInfo()).parse


def has_time_of_day(cell: object) -> bool:
    """Returns whether a date cell also contains a time other than midnight."""
    text = str(cell)[:_MAX_LENGTH]
    clock = _split_date_and_clock(text)[1]
    return bool(_UNIX(text) or (clock and (int(clock["hour"]) or int(clock["minute"]))))


def normalize_time_of_day(cell: object) -> str | None:
    """Returns `cell` as text such as 18:30, or None if it is not a time of day."""
    text = re.sub(r"^(\d\d?)[.h](\d\d)\b", r"\1:\2", str(cell)[:_MAX_LENGTH].lower())
    text = re.sub(r"^(\d\d?)(?= ?[ap]\.?m)", r"\1:00", text)
    date_text, clock = _split_date_and_clock(text)
    return text if clock and not date_text and int(clock["hour"]) < 24 and int(clock["minute"]) < 60 else None


def _split_date_and_clock(text: str) -> tuple[str, re.Match[str] | None]:
    """Splits text into its date and its time of day."""
    text = unicodedata.normalize("NFKC", text).lower()
    if not text.isascii():
        text = re.sub(r"\(.\)", " ", text).translate(_JAPANESE).rstrip(": ")
    clock = _CLOCK(text)
    return (f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text).strip(" ,"), clock


@lru_cache(maxsize=32_768)
def _parse_date_candidates(text: str) -> dict[str, date]:
    """Parses a date in each order of day, month and year. An unambiguous date has the same value in all."""
    orders, candidates = ("dmy", "mdy", "ymd"), {}
    numeric = _NUMERIC(text)
    if numeric and len(numeric[1]) < 4:
        for order in orders:
            year = "%Y" if len(numeric[order.index("y") + 1]) == 4 else "%y"
            with suppress(ValueError):
                form = " ".join(year if part == "y" else f"%{part}" for part in order)
                parsed = datetime.strptime(" ".join(numeric.groups()), form).date()
                candidates[order] = parsed.replace(year=_expand_year(parsed.year)) if year == "%y" else parsed
    elif numeric or re.search(r"[a-z]{3}|^(19|20)\d{6}$", text):
        with suppress(ValueError, OverflowError):
            # dateutil takes a missing part from the default, so two defaults show whether one is missing.
            first, second = (_parse_date(text, default=datetime(n, n, n), ignoretz=True) for n in (1, 3))
            if first == second and first.time() == time():
                candidates = dict.fromkeys(orders, first.date())
    return candidates


def _parse_clock(clock: re.Match[str]) -> time:
    hour, zone = int(clock["hour"]), None
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (clock["half"] == "p")
    if clock["zone"].strip():
        offset = timedelta(hours=int(clock["h"] or 0), minutes=int(clock["m"] or 0))
        zone = timezone(-offset if clock["sign"] == "-" else offset)
    micros = int((clock["part"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), micros, zone)


def _make_time_error(cell: object) -> Invalid:
    detail = f"'{truncate_text(cell)}' is not a date or a time, such as 2026-08-21 or 2026-08-21 18:30:00+09:00."
    if str(cell).replace(".", "").isdigit():
        detail += " In a spreadsheet, format the column as dates."
    return Invalid("played_at", detail)


class TimeParser:
    def __init__(self, rules: Rules, options: ImportOptions, cells: Callable[[], Iterable[str]]) -> None:
        self._calendar = rules.calendar._replace(zone=ZoneInfo(options.timezone or rules.timezone))
        self._get_day_start = lru_cache(maxsize=1024)(lambda day: to_datetime(self._calendar.get_day_start(day)))
        self._rules, self._options, self._repeated = rules, options, options.repeated_time
        self._order = FormatInference(
            "date_order", options.date_order, lambda text: _parse_date_candidates(_split_date_and_clock(text)[0]), cells
        )

    def read(self, cell: object) -> datetime:
        try:
            # Fast path: ISO 8601 in UTC.
            if type(cell) is str and cell[-1:] == "Z" and cell[10:11] == "T" and cell[13:14] == ":":
                return datetime.fromisoformat(cell)
            parsed = self._parse_cell(cell)
            if not isinstance(parsed, datetime):
                # Midnight would fall in the day before, on a board whose day starts later.
                return self._get_day_start(parsed)
            return parsed if parsed.tzinfo else self._apply_zone(parsed)
        except ValueError, OverflowError:
            raise _make_time_error(cell) from None

    def _parse_cell(self, cell: object) -> date:
        try:
            return cell if isinstance(cell, date) else self._parse_text(str(cell))
        except ValueError, OverflowError:
            raise _make_time_error(cell) from None

    def read_joined(self, date_cell: object, time_cell: object) -> datetime:
        """Combines a date and a time of day from separate cells."""
        if not (time_of_day := normalize_time_of_day(time_cell)):
            detail = "is not a time of day, such as 18:30. If the column holds no times of day, name it in"
            raise Invalid(TIME_OF_DAY, f"'{truncate_text(time_cell)}' {detail} --column =HEADER.")
        day = self._parse_cell(date_cell)
        if isinstance(day, datetime) and day.time() != time():
            raise Invalid("played_at", f"'{truncate_text(date_cell)}' has a time of day, and so has another column.")
        return self.read(f"{day:%Y-%m-%d} {time_of_day}")

    def read_option(self, text: str) -> datetime:
        try:
            return self._make_parser([]).read(text)
        except Problem as problem:
            raise AmbiguousInputError("played_at", f"--played-at: {problem.detail}") from None

    def read_headers(self, headers: Mapping[str, str]) -> dict[str, datetime]:
        """Parses the headers that are dates, by field."""
        dated = {
            field: header
            for field, header in headers.items()
            if _parse_date_candidates(_split_date_and_clock(header)[0])
        }
        times = self._make_parser(list(dated.values()))
        # A workbook's header that is a date has become text, perhaps with a midnight that it did not show.
        return {field: times.read(header.removesuffix(" 00:00:00")) for field, header in dated.items()}

    def _make_parser(self, cells: list[str]) -> TimeParser:
        """Returns a parser that infers the date order from `cells`, and not from the file's rows."""
        return TimeParser(self._rules, self._options, lambda: cells)

    def _parse_text(self, text: str) -> date:
        if len(text) > _MAX_LENGTH:
            raise ValueError
        if _ISO(text):
            try:
                return date.fromisoformat(text) if len(text) == len("2026-08-21") else datetime.fromisoformat(text)
            except ValueError:
                pass
        if unix := _UNIX(text):
            return to_datetime(int(Decimal(text).scaleb(6 if unix["seconds"] else 3)))
        if _SERIAL(text):
            days = Decimal(text.replace(",", "."))
            parsed = _SERIAL_ZERO + timedelta(seconds=round(days * 86_400))
            return parsed if days % 1 else parsed.date()
        date_text, clock = _split_date_and_clock(text)
        if not (candidates := _parse_date_candidates(date_text)):
            raise ValueError
        day = self._order.select_value("played_at", text, candidates)
        if not clock:
            return day
        parsed = datetime.combine(day, _parse_clock(clock))
        if clock["abbreviation"] and not parsed.tzinfo:
            return self._apply_zone_abbreviation(parsed, clock["abbreviation"].upper())
        return parsed

    def _apply_zone_abbreviation(self, local: datetime, abbreviation: str) -> datetime:
        """Localizes `local` if `abbreviation` belongs to the import's zone. Abbreviations are not unique."""
        zone = self._calendar.zone
        by_abbreviation = {
            parsed.tzname(): parsed for parsed in (local.replace(tzinfo=zone, fold=fold) for fold in (1, 0))
        }
        if abbreviation in by_abbreviation:
            return by_abbreviation[abbreviation].astimezone(UTC)
        # ET stands for both EST and EDT.
        if any(re.sub("[SD]T$", "T", name or "") == abbreviation for name in by_abbreviation):
            return self._apply_zone(local)
        detail = f"{abbreviation} is not the time of {zone} on {local.date()}. Name its zone with --timezone."
        raise AmbiguousInputError("timezone", detail, "played_at")

    def _apply_zone(self, local: datetime) -> datetime:
        zone = self._calendar.zone
        first, second = local.replace(tzinfo=zone), local.replace(tzinfo=zone, fold=1)
        if first.utcoffset() == second.utcoffset():
            return first
        if first.timestamp() > second.timestamp():
            detail = f"{local} never came in {zone}, as the clocks went forward. Correct it, or name a --timezone."
            raise AmbiguousInputError("timezone", detail, "played_at")
        if not self._repeated:
            detail = f"{local} is ambiguous: it came twice in {zone}. Say --repeated-time first or second."
            raise AmbiguousInputError("repeated_time", detail, "played_at")
        return (first if self._repeated == "first" else second).astimezone(UTC)
