"""Parsing result cells: a number, a duration, a gap, or a keyword for no result."""

import re
from collections import defaultdict
from datetime import date, datetime
from typing import Any

from rankings.features.imports.options import ImportOptions
from rankings.features.imports.reading.columns import PLACE
from rankings.features.imports.reading.keywords import Keyword, find_keyword, normalize_word, parse_place
from rankings.features.imports.reading.numbers import NumberParser, read_seconds
from rankings.features.imports.reading.tables import ErrorCell
from rankings.rules.board import Rules
from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.scores import Number

_match_gap = re.compile(r"[+＋]\s*(.+)").fullmatch
_match_fraction = re.compile(r"([^/]{1,30}?)\s*(?:/|out of)\s*(\d[^/]{0,30})").fullmatch
_DISCARD_HELP = (
    "is in parentheses, which may mark a round that was dropped. Import the column of net totals as the score, "
    "or write every round as a plain number and let the board's `count_best` drop the worst."
)


class ResultParser:
    def __init__(self, rules: Rules, options: ImportOptions, numbers: NumberParser) -> None:
        self._rules, self._numbers = rules, numbers
        self._may_have_discards = bool(options.rounds) or "low" in (rules.order, options.points_order)
        self._no_result_words = {normalize_word(word) for word in options.no_result}
        self._gap_resolvers: dict[str, GapResolver] = defaultdict(GapResolver)

    def is_missing(self, cell: object) -> bool:
        """Returns whether `cell` means no result. None is an empty cell."""
        if type(cell) is not str:
            return cell is None or type(cell) is ErrorCell
        if self._no_result_words and normalize_word(cell) in self._no_result_words:
            return True
        return not (cell[0].isdigit() and cell[-1].isdigit()) and find_keyword(cell) is Keyword.NO_RESULT

    def read_number(self, field: str, cell: object, *, durations: bool = False) -> tuple[Number, Number | None]:
        """Returns the cell's number and, for a mark such as 8 / 10, its maximum."""
        if type(cell) is str:
            if cell.isdecimal() and len(cell) < 20:
                return int(cell), None
            self._reject_discard(field, cell)
            if cell[0].isalpha() and find_keyword(cell) is Keyword.ZERO:
                return 0, None
            if ("/" in cell or "out of" in cell) and (mark := _match_fraction(cell)):
                number, maximum = self._numbers.read(field, mark[1]), self._numbers.read(field, mark[2])
                # In chess, 1/2 is half a point.
                if number > maximum or cell == "1/2":
                    raise Invalid(
                        field, f"'{truncate_text(cell)}' is not clearly a mark out of a total. Write one number."
                    )
                return number, maximum
        return self._numbers.read(field, cell, durations=durations), None

    def read_duration(
        self, field: str, cells: dict[str, Any], row: int, played_at: datetime | None, *, after_break: bool
    ) -> Number:
        """Returns the seconds in `cells[field]`. Call it in row order, since a gap depends on the rows above."""
        cell, gaps = cells[field], self._gap_resolvers[field]
        day = played_at.astimezone(self._rules.calendar.zone).date() if played_at else None
        if type(cell) is str and not cell[0].isdigit():
            self._reject_discard(field, cell)
            if find_keyword(cell) is Keyword.SAME_TIME:
                return gaps.get_previous_time(field, cell)
            if gap := _match_gap(cell):
                if (seconds := read_seconds(gap[1], bare=True)) is None:
                    raise Invalid(field, f"'{truncate_text(cell)}' is not a gap, such as +3.250 or +1:02.100.")
                return gaps.resolve_gap(field, cell, seconds, day)
        duration = self._numbers.read(field, cell, durations=True)
        gaps.record_time(duration, row, day, parse_place(cells.get(PLACE)), after_break=after_break)
        return duration

    def _reject_discard(self, field: str, cell: str) -> None:
        if cell[0] in "([（" and (self._may_have_discards or not cell[-2:-1].isdigit()):
            raise Invalid(field, f"'{truncate_text(cell)}' {_DISCARD_HELP}")


_ADVICE = "Write its full time, or put each race in a file of its own, with its leading time first."


class GapResolver:
    """Tracks the leading time of one column, in row order. The file may contain several races."""

    def __init__(self) -> None:
        self._leading: Number | None = None
        self._previous: Number | None = None
        self._leading_row = self._conflicting_row = 0
        self._day: date | None = None
        self._is_placed_first = self._has_gaps = False

    def record_time(self, seconds: Number, row: int, day: date | None, place: int | None, *, after_break: bool) -> None:
        """Records a full time. Unless it starts a new race or the leader has place 1, it makes later gaps ambiguous."""
        leading, self._previous, is_first = self._leading, seconds, place == 1
        if (
            leading is None
            or is_first
            or day != self._day
            or (not place and self._has_gaps and (after_break or seconds < leading))
        ):
            self._leading, self._leading_row, self._conflicting_row, self._day = seconds, row, 0, day
            self._is_placed_first, self._has_gaps = is_first, False
        elif seconds != leading and not self._is_placed_first:
            self._conflicting_row = row

    def resolve_gap(self, field: str, cell: str, gap: Number, day: date | None) -> Number:
        if self._leading is None or day not in (None, self._day):
            raise Invalid(
                field, f"'{truncate_text(cell)}' is a gap, but its race has no leading time above it. {_ADVICE}"
            )
        if self._conflicting_row:
            rows = f"row {self._leading_row} or row {self._conflicting_row}"
            raise Invalid(field, f"'{truncate_text(cell)}' is a gap, but it could be to the time in {rows}. {_ADVICE}")
        self._previous, self._has_gaps = self._leading + gap, True
        return self._previous

    def get_previous_time(self, field: str, cell: str) -> Number:
        if self._previous is None:
            raise Invalid(field, f"'{truncate_text(cell)}' means the same time, but there is no time above it.")
        return self._previous
