"""Reading the matches in a file in chronological order, and validating each against a board's rules."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from typing import IO, Any

import msgspec
from msgspec import UNSET, Raw

from rankings.features.imports.confusable_ids import fold_case
from rankings.features.imports.file_plays import FilePlay
from rankings.features.imports.options import AmbiguousInputError, ImportOptions, locate_error
from rankings.features.imports.reading.cells import hash_cells, read_flag, read_text, read_unused_text
from rankings.features.imports.reading.columns import SIDE_FIELDS, TIME_OF_DAY
from rankings.features.imports.reading.keywords import find_aggregate, is_blank, normalize_header
from rankings.features.imports.reading.match_columns import ROUND, MatchColumns
from rankings.features.imports.reading.match_order import (
    MAX_GROUP_SIZE,
    ListedMatch,
    check_match_order,
    check_mirrored_rows,
    parse_round_ordinal,
)
from rankings.features.imports.reading.match_rows import (
    MatchResultParser,
    MatchRow,
    assign_places_ascending,
    decode_json_cell,
    get_shared_value,
    join_sides,
)
from rankings.features.imports.reading.reader import SAMPLE_ROW_COUNT, FileReader
from rankings.features.imports.reading.times import has_time_of_day, normalize_time_of_day
from rankings.features.imports.scratch import RowSorter
from rankings.rules.board import MAX_PLAYERS, Rules
from rankings.rules.matches import SentMatch, SentSide, SentSides, check_match
from rankings.rules.periods import parse_timestamp, to_datetime
from rankings.rules.problems import Invalid, Problem, truncate_text
from rankings.rules.text import check_id, check_text

_encode_row = msgspec.json.Encoder(decimal_format="number").encode
_decode_row = msgspec.json.Decoder(MatchRow).decode
# Headers of points under which low may win.
_has_unknown_order = re.compile(r"score|time|stroke|gross|total|topar|^net").search


class MatchReader(FileReader):
    """Reads the whole file before yielding the first match, since a match's rows need not be adjacent."""

    columns: MatchColumns

    def __init__(self, file: IO[bytes], rules: Rules, options: ImportOptions, row_limit: int | None = None) -> None:
        """Reads at most `row_limit` rows, and omits the matches that the limit truncates."""
        super().__init__(file, rules, options, MatchColumns(rules, options), ("points", "points1", "points2"))
        self._layout, self._row_limit = self.columns.layout, row_limit
        self._headers = {self.columns.get_field(header): header for header in self.table.heading.headers}
        self._parser = MatchResultParser(self._results, durations=bool(options.points_order))
        self._later_count = self._earlier_count = 0  # of rows whose time differs from that of the previous row
        if self._layout.result_fields == ("points",):
            self._check_points_order(self._headers["points"])
        if self.columns.has_inferred_time_of_day and not self._has_times_of_day():
            self.columns.remove_time_of_day()

    def _check_points_order(self, header: str) -> None:
        if not self._options.points_order and _has_unknown_order(normalize_header(header)):
            detail = f"The file has no places, and either a high or a low '{truncate_text(header)}' may win."
            raise AmbiguousInputError("points_order", f"{detail} Say --points-order high or --points-order low.")
        self._parser.has_durations = "time" in normalize_header(header)

    def _has_times_of_day(self) -> bool:
        """Returns whether the Time column completes the dates. Race times differ within a match, and do not."""
        sample = [cells for cells in self._read_cells(SAMPLE_ROW_COUNT) if "played_at" in cells]
        if any(has_time_of_day(cells["played_at"]) for cells in sample):
            return False
        if self._layout.has_row_per_player:
            keys = {tuple(str(cells.get(field)) for field in ("match", "played_at", TIME_OF_DAY)) for cells in sample}
            if len(keys) > len({key[:2] for key in keys}):
                return False
        return any(normalize_time_of_day(cells.get(TIME_OF_DAY)) for cells in sample)

    def read_plays(self) -> Generator[FilePlay]:
        """Yields each match as its primary play. Call it once."""
        group: list[ListedMatch] = []
        with closing(self._read_matches()) as matches:
            for item, first_row in matches:
                if group and group[0].match.played_at != item.play.played_at:
                    self._check_group(group)
                    group = []
                if len(group) < MAX_GROUP_SIZE:
                    group.append(ListedMatch(item.row, item.play, first_row.ordinals))
                yield item
        self._check_group(group)

    def _check_group(self, group: list[ListedMatch]) -> None:
        """Validates the matches that have the same time, or none."""
        if "id" not in self._headers and normalize_header(self._headers.get("player2", "")).startswith("opp"):
            check_mirrored_rows(group)
        # An export is in the order of the log.
        is_export = self._headers.keys() >= {"match", "metadata", "voided"}
        if self.rules.operator == "rating" and self._options.reverse is None and not is_export:
            # A few postponed matches may be out of order.
            check_match_order(group, has_descending_times=self._earlier_count > 4 * self._later_count)

    def _read_matches(self) -> Generator[tuple[FilePlay, MatchRow]]:
        """Yields each match with its first row."""
        direction, has_row_per_player = -1 if self._options.reverse else 1, self._layout.has_row_per_player
        with closing(RowSorter()) as sorter:
            last_key: str | None = None
            previous_time: int | None = None
            for row in self._read_rows():
                last_key = self._get_match_key(row)
                sorter.add_row(last_key, fold_case(last_key), direction * row.row, row.played_at, _encode_row(row))
                if row.played_at is not None:
                    if previous_time is not None:
                        self._later_count += row.played_at > previous_time
                        self._earlier_count += row.played_at < previous_time
                    previous_time = row.played_at
            if has_row_per_player and (pair := sorter.find_case_conflict()):
                raise _make_spelling_error(*map(_decode_row, pair))
            for key, group in groupby(sorter.iter_by_match(), itemgetter(0)):
                rows = [_decode_row(encoded) for _, encoded in islice(group, MAX_PLAYERS + 1)]
                rows.sort(key=attrgetter("row"))
                is_truncated = self.is_truncated and has_row_per_player and key == last_key
                if not is_truncated and (item := self._build_match(rows)):
                    yield item, rows[0]

    def locate_error(self, problem: Problem, row: int) -> Problem:
        if problem.field == "id" and "id" not in self.columns.headers:
            problem.field = "match"
        return super().locate_error(problem, row)

    def _get_match_key(self, row: MatchRow) -> str:
        """Returns the key that all rows of a match share."""
        if not self._layout.has_row_per_player:
            return str(row.row)
        return str(row.label) if self._has_id(row) else f"{row.played_at} {row.label}"

    def _has_id(self, row: MatchRow) -> bool:
        return row.label is not None and self.columns.is_enabled("id")

    def _read_rows(self) -> Iterator[MatchRow]:
        with closing(self._read_records()) as records:
            for number, cells, all_cells in islice(records, self._row_limit):
                try:
                    if label := self._classify_skipped_row(cells, all_cells):
                        self.skipped.add_row(label, number)
                    else:
                        yield self._read_row(number, cells, all_cells)
                except Problem as problem:
                    raise self.locate_error(problem, number) from None
            self.is_truncated = next(records, None) is not None

    def _classify_skipped_row(self, cells: dict[str, Any], all_cells: Sequence[Any]) -> str | None:
        """Returns the summary's label for a row that belongs to no played match, and None for any other row."""
        layout = self._layout
        if not self._options.no_totals:
            is_incomplete = any(field not in cells and self.columns.is_enabled(field) for field in layout.player_fields)
            if is_incomplete and any(map(find_aggregate, all_cells)):
                return "a total"
            if "points" in cells and "place" not in cells and find_aggregate(cells.get("player")):
                detail = "Exclude the row with --where COLUMN!=VALUE or, if it is a player's, say --no-totals."
                raise AmbiguousInputError(
                    "no_totals", f"'{truncate_text(cells['player'])}' may label a total. {detail}", "player"
                )
        if layout.has_row_per_player:
            return None if "player" in cells or layout.result_fields[0] in cells else "empty"
        if any(str(cells.get(field)).casefold() == "bye" for field in ("player1", "player2", "loser")):
            return "a bye"
        results = [cells[field] for field in layout.result_fields if field in cells]
        if "loser" in layout.result_fields:
            return None if results or "winner" in cells else "empty"
        # In chess, * is an unfinished game.
        if not all(cell == "*" or self._results.is_missing(cell) for cell in results):
            return None
        # A winner's id may also be a keyword, such as Mc.
        if "result" in cells and cells["result"] in (cells[key] for key in cells if key.startswith(SIDE_FIELDS)):
            return None
        return truncate_text(results[0]) if results else "empty"

    def _read_row(self, number: int, cells: dict[str, Any], all_cells: Sequence[Any]) -> MatchRow:
        row = (self._read_player_row if self._layout.has_row_per_player else self._read_match_row)(number, cells)
        if "id" in cells:
            row.label, row.cells_hash = _read_id("id", cells), hash_cells(all_cells)
        if played_at := self._read_played_at(cells):
            row.played_at = parse_timestamp("played_at", played_at)
        if "metadata" in cells:
            row.metadata = read_text("metadata", cells["metadata"])
        row.voided, row.undated, row.is_hidden = (
            field in cells and read_flag(field, cells[field]) for field in ("voided", "undated", "player_hidden")
        )
        if self.rules.operator == "rating":
            keys = [key for key in cells if key in ("id", "match") or key.startswith(ROUND)]
            row.ordinals = {key: ordinal for key in keys if (ordinal := parse_round_ordinal(cells[key])) is not None}
        return row

    def _read_player_row(self, number: int, cells: dict[str, Any]) -> MatchRow:
        player, (result_field,) = _read_id("player", cells), self._layout.result_fields
        points = self._parser.read_points("points", cells.get("points"))
        side = SentSide([player], UNSET, points, self._read_team("team", cells))
        row = MatchRow(number, [side], _read_names({player: "name"}, cells))
        if self._results.is_missing(cells.get(result_field)):
            side.place, row.no_result = None, truncate_text(cells.get(result_field, ""))
        elif result_field == "place":
            side.place = self._parser.read_place(cells["place"])
        if self.columns.is_enabled("match"):
            row.label = _read_id("match", cells)
        if "side" in cells:
            row.side = fold_case(read_text("side", cells["side"]))
        return row

    def _read_match_row(self, number: int, cells: dict[str, Any]) -> MatchRow:
        if "sides" in cells:
            names = decode_json_cell("names", cells["names"], dict[str, str]) if "names" in cells else None
            return MatchRow(number, decode_json_cell("sides", cells["sides"], SentSides), names)
        if "loser" in self._layout.result_fields:
            winners, losers = self._read_lineup("winner", cells), self._read_lineup("loser", cells)
            return MatchRow(number, [SentSide(winners, 1), SentSide(losers, 2)])
        first, second = lineups = self._read_lineup("player1", cells), self._read_lineup("player2", cells)
        if "result" in cells:
            sides = self._parser.read_result(lineups, cells["result"])
        else:
            sides = self._parser.read_points_pair(lineups, cells)
        sides[0].team, sides[1].team = self._read_team("team1", cells), self._read_team("team2", cells)
        return MatchRow(number, sides, _read_names({str(first[0]): "name1", str(second[0]): "name2"}, cells))

    def _read_lineup(self, field: str, cells: dict[str, Any]) -> list[str | int]:
        """Reads the players of one side. A partner's cell is blank in a singles match."""
        partner_fields = [key for key in self.columns.partner_fields.get(field, ()) if key in cells]
        # Nan and Na are names, so among the blank markers only those with punctuation count.
        partners = [key for key in partner_fields if str(cells[key]).isalpha() or not is_blank(str(cells[key]))]
        return [_read_id(key, cells) for key in (field, *partners)]

    def _read_team(self, field: str, cells: dict[str, Any]) -> str | None:
        if field not in cells:
            return None
        return _read_id(field, cells) if self.rules.teams else read_unused_text("team", cells[field]) or None

    def _build_match(self, rows: list[MatchRow]) -> FilePlay | None:
        """Validates the match that `rows` form. Returns None if it is skipped."""
        first = rows[0]
        sides = self._build_sides(rows) if self._layout.has_row_per_player else first.sides
        if sides is None:
            return None
        if self._options.points_order == "low":
            assign_places_ascending(sides)
        has_id = self._has_id(first)
        names = {player: name for row in rows for player, name in (row.names or {}).items()}
        match_input = SentMatch(str(first.label) if has_id else "-", sides, names=names)
        if (metadata := get_shared_value(rows, "metadata", "")) is not None:
            match_input.metadata = Raw(metadata)
        played_at = get_shared_value(rows, "played_at", "Give a match one time, and each match a name of its own.")
        try:
            match = check_match(
                self.rules, match_input, self._default_time if played_at is None else to_datetime(played_at)
            )
        except Problem as problem:
            if problem.field not in self.columns.headers:
                problem.detail, problem.field = str(problem).removeprefix("sides: "), None
            raise locate_error(problem, first.row, self.columns.headers) from None
        item = FilePlay(first.row, match, has_id, played_at is not None, any(r.voided for r in rows), first.cells_hash)
        item.undated = any(row.undated for row in rows)
        item.hidden_players = tuple(str(row.sides[0].players[0]) for row in rows if row.is_hidden)
        return item

    def _build_sides(self, rows: list[MatchRow]) -> list[SentSide] | None:
        """Builds a match's sides from its players' rows. Returns None if it is unplayed or truncated."""
        if all(row.no_result is not None and is_blank(row.no_result) for row in rows):
            for row in rows:
                self.skipped.add_row(row.no_result or "empty", row.row)
            return None
        _check_players(rows)
        sides = join_sides(rows)
        if len(sides) < 2:
            if self.is_truncated:
                return None
            detail = f"{_describe_match(rows[0])} has only one side. If another column names the matches, say so with "
            raise locate_error(Invalid(None, f"{detail}--column match=HEADER."), rows[0].row)
        unplaced = {player for side in sides if side.place is None for player in side.players}
        for row in rows:
            if row.sides[0].players[0] in unplaced:
                self.unplaced.add_row(row.no_result or "empty", row.row)
        # Race results often list points only for those who scored. The places alone determine the result.
        finishers = [side for side in sides if side.place is not None]
        if not self.rules.tiebreaks and any(side.points is None for side in finishers):
            for side in finishers:
                side.points = None
        return sides


def _check_players(rows: list[MatchRow]) -> None:
    """Rejects a match with a duplicate player, or with more than MAX_PLAYERS."""
    first_rows: dict[object, MatchRow] = {}
    for row in rows:
        player = row.sides[0].players[0]
        if (first := first_rows.setdefault(player, row)) is not row:
            advice = "If the file has several rounds, choose one with --where COLUMN=VALUE."
            if None not in (first.played_at, row.played_at) and first.played_at != row.played_at:
                advice = "If matches of different times share a name, say --column id="
            detail = f"{_describe_match(row)} has '{truncate_text(player)}' in row {first.row} too. {advice}"
            raise locate_error(Invalid(None, detail), row.row)
    if len(rows) > MAX_PLAYERS:
        raise locate_error(
            Invalid(None, f"{_describe_match(rows[0])} has more than {MAX_PLAYERS} players."), rows[-1].row
        )


def _make_spelling_error(first: MatchRow, second: MatchRow) -> Problem:
    detail = f"{_describe_match(second)} is '{truncate_text(first.label)}' in row {first.row}"
    return locate_error(Invalid(None, f"{detail}, and would count apart. Write one way."), second.row)


def _describe_match(row: MatchRow) -> str:
    return "its match" if row.label is None else f"the match '{truncate_text(row.label)}'"


def _read_id(field: str, cells: dict[str, Any]) -> str:
    if field not in cells:
        raise Invalid(field, "is empty.")
    return check_id(field, read_text(field, cells[field]))


def _read_names(fields: dict[str, str], cells: dict[str, Any]) -> dict[str, str] | None:
    """Reads display names. `fields` maps each player to the field of their name."""
    present = {player: field for player, field in fields.items() if field in cells}
    return {player: check_text(field, read_text(field, cells[field])) for player, field in present.items()} or None
