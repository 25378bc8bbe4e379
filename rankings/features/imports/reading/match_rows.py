"""Parsing the results in a file of matches, and joining the rows of one match into sides."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from rankings.features.imports.options import locate_error
from rankings.features.imports.reading.keywords import is_blank, parse_place
from rankings.features.imports.reading.numbers import make_result_error, read_seconds
from rankings.features.imports.reading.results import ResultParser
from rankings.rules.matches import SentSide
from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.scores import Number

_POINTS = r"(\d+(?:[.,]\d+)?|\d*½|1/2)"
_match_points_pair = re.compile(rf"{_POINTS}\s*[-‐–—−:]\s*{_POINTS}").fullmatch
_DRAWS = ("draw", "drawn", "tie", "tied")


class MatchRow(Struct, array_like=True, gc=False):
    """A parsed row: a whole match, or one player as a single side."""

    row: int
    sides: list[SentSide]
    names: dict[str, str] | None = None
    label: str | None = None  # the match's id or name
    side: str | None = None  # the name of the player's side
    played_at: int | None = None
    metadata: str | None = None
    voided: bool = False
    cells_hash: int = 0
    no_result: str | None = None  # the keyword in the result cell, or "" if that is empty
    ordinals: dict[str, int] = {}  # see `ListedMatch`
    is_hidden: bool = False
    undated: bool = False


class MatchResultParser:
    """Parses the cells that contain a match's result."""

    def __init__(self, results: ResultParser, *, durations: bool) -> None:
        """`durations` allows points such as 1:23.040."""
        self._results, self._allows_durations = results, durations
        self._has_plus_sign = False
        self.has_durations = False

    def read_place(self, cell: object) -> int:
        if not (place := parse_place(cell)):
            raise make_result_error("place", cell, "a place, such as 1, =2 or 3rd")
        return place

    def read_points(self, field: str, cell: object) -> Number | None:
        if self._results.is_missing(cell):
            return None
        if self._allows_durations:
            # +3 is a golf score among numbers, and a gap among durations.
            self.has_durations |= read_seconds(cell) is not None and not re.fullmatch(r"[-+\d.,]+", str(cell))
            self._has_plus_sign |= str(cell).startswith(("+", "＋"))
            if self.has_durations and self._has_plus_sign:
                raise Invalid(field, "mixes times and gaps. Write full times, or add a column of places.")
        if cell == "1/2":
            return Decimal("0.5")
        points, maximum = self._results.read_number(field, cell, durations=self._allows_durations)
        if maximum is not None:
            raise make_result_error(field, cell, "a number")
        return points

    def read_points_pair(self, lineups: Sequence[list[str | int]], cells: dict[str, Any]) -> list[SentSide]:
        """Reads `points1` and `points2`. A side with a status such as DNF has no place."""
        sides = []
        for players, field in zip(lineups, ("points1", "points2"), strict=True):
            # Missing data or a formula's error must not count as a loss.
            if is_blank(str(cells.get(field, ""))):
                raise Invalid(field, "has no points, though the other side has. Write 0, or DNF.")
            points = self.read_points(field, cells[field])
            sides.append(SentSide(players, None if points is None else UNSET, points))
        return sides

    def read_result(self, lineups: Sequence[list[str | int]], cell: object) -> list[SentSide]:
        """Reads `result`, which contains both sides' points, a winning player, or a word for a draw."""
        text = str(cell)
        if any(text in players for players in lineups):
            return [SentSide(players, 1 if text in players else 2) for players in lineups]
        if text.casefold() in _DRAWS:
            return [SentSide(players, 1) for players in lineups]
        if not (parsed := _match_points_pair(text)):
            detail = f"'{truncate_text(cell)}' is not a result such as 2-1, one of the row's players, or `draw`."
            if type(cell) is not str:
                detail += " In a spreadsheet, format the column as text."
            elif len(text) > 1 and not any(map(str.isdigit, text)):
                detail += " If it means that the match was not played, say so with --no-result."
            raise Invalid("result", detail, code="not_a_number")
        pairs = zip(lineups, parsed.groups(), strict=True)
        return [SentSide(players, points=self.read_points("result", points)) for players, points in pairs]


def assign_places_ascending(sides: Sequence[SentSide]) -> None:
    """Gives first place to the lowest points, among the sides that have no explicit place."""
    all_points = [side.points for side in sides if side.place is UNSET and side.points is not None]
    for side in sides:
        if side.place is UNSET and side.points is not None:
            side.place = 1 + sum(points < side.points for points in all_points)


def decode_json_cell(field: str, cell: object, expected_type: Any) -> Any:
    """Decodes a cell that has the API's JSON format."""
    try:
        return msgspec.json.decode(str(cell), type=expected_type)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(field, f"is not as the API takes it ({truncate_text(error, 100)}).") from None


def get_shared_value(rows: Sequence[MatchRow], field: str, advice: str) -> Any:
    """Returns the value of `field` in a match's rows. Rows may omit it, but must not differ."""
    first = next((row for row in rows if getattr(row, field) is not None), rows[0])
    for row in rows:
        if getattr(row, field) not in (None, getattr(first, field)):
            detail = f"differs from that of row {first.row}, which is of the same match. {advice}"
            raise locate_error(Invalid(field, detail.rstrip()), row.row)
    return getattr(first, field)


def join_sides(rows: Sequence[MatchRow]) -> list[SentSide]:
    """Makes a match's sides from its players' rows."""
    by_team = _has_teams_as_sides(rows)
    groups: dict[object, list[MatchRow]] = {}
    for row in rows:
        name = row.sides[0].team if by_team else row.side
        groups.setdefault(row.row if name is None else name, []).append(row)
    return [_merge_partners(group) for group in groups.values()]


def _has_teams_as_sides(rows: Sequence[MatchRow]) -> bool:
    """Returns whether all players of each team have the same result, which a race's teams do not."""
    if any(row.side is not None or row.sides[0].team is None for row in rows):
        return False
    outcomes = {(side.team, side.points if side.place is UNSET else side.place) for row in rows for side in row.sides}
    return 1 < len(outcomes) == len({team for team, _ in outcomes})


def _merge_partners(rows: Sequence[MatchRow]) -> SentSide:
    """Makes one side of partners' rows, of which only one need give the result."""
    first = next((row for row in rows if row.no_result != ""), rows[0])
    side = first.sides[0]
    for row in rows:
        row_side = row.sides[0]
        if row.no_result != "" and row_side.place != side.place:
            raise locate_error(
                Invalid(None, f"has another result than row {first.row}, which is of the same side."), row.row
            )
        if row_side.points not in (None, side.points):
            detail = f"has other points than row {first.row}, which is of the same side. Give each the side's points."
            raise locate_error(Invalid(None, detail), row.row)
        if row_side.team not in (None, side.team):
            raise locate_error(
                Invalid(None, f"has another team than row {first.row}, which is of the same side."), row.row
            )
    return SentSide([row.sides[0].players[0] for row in rows], side.place, side.points, side.team)
