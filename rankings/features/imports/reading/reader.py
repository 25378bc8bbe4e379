"""Reading the plays in a file, and validating each against a board's rules."""

import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import IO, Any

import msgspec
from msgspec import Raw

from rankings.features.imports.file_plays import FilePlay
from rankings.features.imports.options import AmbiguousInputError, ImportOptions, locate_error
from rankings.features.imports.reading.aggregate_rows import NumericRow, find_valid_aggregates
from rankings.features.imports.reading.cells import hash_cells, read_flag, read_text, read_unused_text
from rankings.features.imports.reading.columns import (
    EXPORTED_STATE_FIELDS,
    PLACE,
    TIME_OF_DAY,
    Columns,
    list_board_fields,
    list_unused_fields,
)
from rankings.features.imports.reading.formats import open_table
from rankings.features.imports.reading.keywords import Keyword, find_aggregate, find_keyword, is_blank, parse_place
from rankings.features.imports.reading.leaderboards import check_single_leaderboard
from rankings.features.imports.reading.numbers import NumberParser
from rankings.features.imports.reading.results import ResultParser
from rankings.features.imports.reading.tables import Records, check_heading
from rankings.features.imports.reading.times import TimeParser
from rankings.features.imports.scratch import RowSorter
from rankings.rules.board import Rules
from rankings.rules.periods import parse_timestamp
from rankings.rules.plays import MAX_AGE_SECONDS, SentPlay, ValidatedPlay, check_play
from rankings.rules.problems import Invalid, Problem, truncate_text
from rankings.rules.scores import MAX_UNITS, Number, to_units
from rankings.rules.text import MAX_TEXT

MAX_ATTEMPTS = 10**9
MAX_LISTED_ITEMS = 10
# The number of rows from which a column's type is inferred.
SAMPLE_ROW_COUNT = 1000
# Facts in which a blank cell means 0, even where low wins.
_is_penalty = re.compile("penalt|fault").search
_PLAIN_FIELDS = frozenset({"id", "player", "name", "score", "played_at"})
_is_decimal = re.compile(r"-?\d+(?:[.,]\d+)?").fullmatch


class RowList:
    """Counts rows by label, and stores the first few row numbers of each label."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._rows: dict[str, list[int]] = defaultdict(list)

    def add_row(self, label: str, row: int) -> None:
        if label not in self.counts and len(self.counts) >= 3 * MAX_LISTED_ITEMS:
            label = "others"
        self.counts[label] += 1
        if len(rows := self._rows[label]) <= MAX_LISTED_ITEMS and row not in rows:
            rows.append(row)

    def __str__(self) -> str:
        parts = []
        for label, rows in self._rows.items():
            listed = ", ".join(map(str, rows[:MAX_LISTED_ITEMS]))
            if len(rows) > MAX_LISTED_ITEMS:
                listed += f"…, {self.counts[label]:,} in all"
            parts.append(f"{label} ({'row' if len(rows) == 1 else 'rows'} {listed})")
        return "; ".join(parts)


class FileReader(ABC):
    """Opens a file as a table, with parsers for its numbers and times."""

    is_truncated = False  # reading stopped before the end of the file

    def __init__(
        self, file: IO[bytes], rules: Rules, options: ImportOptions, columns: Columns, numeric_fields: Collection[str]
    ) -> None:
        self.rules, self.columns, self._options = rules, columns, options
        table = open_table(file, columns, options)
        check_heading(table.heading, columns)
        columns.resolve_headers(table.heading.headers)
        conditions = f", where {truncate_text(' and '.join(options.where), 200)}" if options.where else ""
        self.table = table._replace(read_as=table.read_as + conditions + (", in reverse" if options.reverse else ""))
        self.skipped, self.zeroed, self.unplaced = RowList(), RowList(), RowList()
        # Where the decimal mark is a comma, spreadsheets separate cells with semicolons.
        default_to_point = table.delimiter == "," or (table.delimiter != ";" and rules.decimals >= 3)
        self._numbers = NumberParser(
            options.decimal, lambda: self._read_text_cells(numeric_fields), default_to_point=default_to_point
        )
        self._results = ResultParser(rules, options, self._numbers)
        self._times = TimeParser(rules, options, lambda: self._read_text_cells(["played_at"]))
        self._default_time = self._times.read_option(options.played_at) if options.played_at else None

    @abstractmethod
    def read_plays(self) -> Generator[FilePlay]:
        """Reads the file. Call it once."""

    def locate_error(self, problem: Problem, row: int) -> Problem:
        # An error from a nested pass has no field, and already names its own row.
        return locate_error(problem, row, self.columns.headers) if problem.field else problem

    def _read_records(self) -> Records:
        """Starts a pass over the rows that `--where` accepts."""
        return self._filter_records() if self._options.where else self.table.read_records()

    def _filter_records(self) -> Records:
        is_empty = True
        with closing(self.table.read_records()) as records:
            for record in records:
                if self.columns.row_filter.test_row(record[1]) and record[1]:
                    is_empty = False
                    yield record
        if is_empty:
            raise AmbiguousInputError(
                "where", f"No row has {truncate_text(' and '.join(self._options.where), 200)}. Check --where."
            )

    def _read_cells(self, row_limit: int | None = None) -> Iterator[dict[str, Any]]:
        with closing(self._read_records()) as records:
            yield from (cells for _, cells, _ in islice(records, row_limit))

    def _read_text_cells(self, fields: Collection[str]) -> Iterator[str]:
        return (cells[field] for cells in self._read_cells() for field in fields if type(cells.get(field)) is str)

    def _read_played_at(self, cells: dict[str, Any]) -> datetime | None:
        cell, is_missing = cells.get("played_at"), self._results.is_missing
        if cell is None or (not (type(cell) is str and cell[0].isdigit()) and is_missing(cell)):
            return None
        if TIME_OF_DAY in cells and not is_missing(cells[TIME_OF_DAY]):
            return self._times.read_joined(cell, cells[TIME_OF_DAY])
        return self._times.read(cell)


class PlayReader(FileReader):
    def __init__(self, file: IO[bytes], rules: Rules, options: ImportOptions) -> None:
        columns = Columns(rules, options)
        super().__init__(file, rules, options, columns, (*columns.score_fields, *rules.tiebreak_names, "attempts"))
        self._round_times = self._times.read_headers(columns.rounds)
        self._unused_fields = list_unused_fields(rules)
        self._text_fields = {"id", "player", "name", "team", "team_name", "metadata", *rules.segments}
        self._state_fields = set(EXPORTED_STATE_FIELDS).difference(list_board_fields(rules))
        # Omitting a play would improve the player's total.
        self._needs_every_play = rules.order == "low" and rules.operator == "sum" and not rules.count_best
        self._incomplete_players: dict[object, int] = {}  # the row in which each has no result
        self._previous_row = 0  # the last that had a player

    def read_plays(self) -> Generator[FilePlay]:
        return self._read_reversed() if self._options.reverse else self._read_plays()

    def _read_reversed(self) -> Generator[FilePlay]:
        encode, decode = msgspec.json.Encoder(decimal_format="number").encode, msgspec.json.Decoder(FilePlay).decode
        with closing(RowSorter()) as sorter:
            for item in self._read_plays():
                sorter.add_row(str(item.row), "", -item.row, None, encode(item))
            yield from (decode(encoded) for _, encoded in sorter.iter_by_match())

    def _read_plays(self) -> Generator[FilePlay]:
        check_single_leaderboard(self.columns, self._read_records)
        has_fast_path = not (
            self._options.no_result or list_board_fields(self.rules) or self.rules.display == "duration"
        )
        with closing(self._read_records()) as records:
            for row, cells, all_cells in records:
                try:
                    if has_fast_path and (item := self._read_plain_row(row, cells, all_cells)):
                        yield item
                    elif label := self._classify_non_player_row(row, cells, all_cells):
                        self.skipped.add_row(label, row)
                        continue
                    else:
                        yield from self._read_row(row, cells, all_cells)
                except Problem as problem:
                    raise self.locate_error(problem, row) from None
                if "player" in cells:
                    self._previous_row = row
        self._check_incomplete_players()

    def _read_plain_row(self, row: int, cells: dict[str, Any], all_cells: Sequence[Any]) -> FilePlay | None:
        """The fast path of `_read_row`, for short printable text in `_PLAIN_FIELDS`. Returns None for other rows."""
        try:
            text, player, score = "".join(cells.values()), cells["player"], cells["score"]
        except KeyError, TypeError:
            return None
        play_id = cells.get("id")
        if not (
            len(text) <= MAX_TEXT
            and text.isprintable()
            and _PLAIN_FIELDS.issuperset(cells)
            and (score.isdecimal() or _is_decimal(score))
            and player[0] != "."
            and (play_id[0] != "." if play_id else not find_aggregate(player))
        ):
            return None
        rules, row_time = self.rules, self._read_played_at(cells) if "played_at" in cells else None
        number = int(score) if score.isdecimal() else self._numbers.read("score", score)
        played_at = row_time or self._default_time
        play = ValidatedPlay(
            play_id or "-",
            player,
            to_units(number, rules.decimals, rules.rounding),
            parse_timestamp("played_at", played_at) if played_at else 0,
            time_stated=played_at is not None,
            name=cells.get("name"),
        )
        return FilePlay(row, play, bool(play_id), bool(row_time), False, hash_cells(all_cells) if play_id else 0)

    def _classify_non_player_row(self, row: int, cells: dict[str, Any], all_cells: Sequence[Any]) -> str | None:
        """Returns the summary's label for a row of units or a verified aggregate, and None for any other row."""
        fields = self.columns.score_fields
        if not self._previous_row and {find_keyword(str(cells[f])) for f in fields if f in cells} == {Keyword.UNIT}:
            return "units"
        if not self._find_row_aggregate(cells, all_cells):
            return None
        if row in self._valid_aggregate_rows:
            return "a total"
        if "player" not in cells and not any(map(find_aggregate, all_cells)):
            raise Invalid("player", "is empty.")
        label = truncate_text(next(filter(find_aggregate, [cells.get("player"), *all_cells])))
        detail = (
            f"'{label}' labels a total, mean or median, but the row's value is not that of the other rows. "
            "Exclude the row with --where COLUMN!=VALUE or, if it is a player's, say --no-totals."
        )
        raise AmbiguousInputError("no_totals", detail, "player")

    def _find_row_aggregate(self, cells: dict[str, Any], all_cells: Sequence[Any]) -> Keyword | None:
        """Returns the aggregate that the row appears to contain. A score with no player or label may be a total."""
        if "player" in cells:
            aggregate = None if "id" in cells else find_aggregate(cells["player"])
        else:
            aggregate = next(filter(None, map(find_aggregate, all_cells)), Keyword.TOTAL)
        if not aggregate or self._options.no_totals:
            return None
        return None if all(self._results.is_missing(cells.get(f)) for f in self.columns.score_fields) else aggregate

    @cached_property
    def _valid_aggregate_rows(self) -> set[int]:
        with closing(self._read_records()) as records:
            rows = (
                NumericRow(row, self._find_row_aggregate(cells, all_cells), self._read_valid_numbers(cells))
                for row, cells, all_cells in records
            )
            return find_valid_aggregates(rows, self.columns.score_fields)

    def _read_valid_numbers(self, cells: dict[str, Any]) -> dict[str, Number]:
        numbers = {}
        for field in cells.keys() & self.columns.score_fields:
            try:
                numbers[field] = self._results.read_number(field, cells[field], durations=True)[0]
            except Problem as problem:
                if isinstance(problem, AmbiguousInputError):
                    raise
        return numbers

    @cached_property
    def _required_fields(self) -> set[str]:
        """The facts or rounds without which a total would be too good. One that nobody has is not required."""
        rules = self.rules
        if rules.scoring and rules.order == "low":
            fields = {name for name, weight in rules.scoring.items() if weight > 0}
        else:
            fields = set(self.columns.rounds if self._needs_every_play else ())
        found: set[str] = set()
        for cells in self._read_cells():
            found.update(field for field in fields if not self._results.is_missing(cells.get(field)))
            if found == fields:
                break
        return found

    @cached_property
    def _has_places(self) -> bool:
        """False if a column such as Position contains no places: there, MC is a midfielder and not a missed cut."""
        return any(parse_place(cells.get(PLACE)) for cells in self._read_cells(SAMPLE_ROW_COUNT))

    def _find_no_result_label(self, cells: dict[str, Any], missing_fields: list[str]) -> str | None:
        """Returns the cell that leaves the whole row without a result, or None if the row has one."""
        if len(missing_fields) == len(self.columns.score_fields):
            return next((truncate_text(cells[field]) for field in missing_fields if field in cells), "empty")
        place = cells.get(PLACE)
        if type(place) is str and self._results.is_missing(place) and not is_blank(place) and self._has_places:
            return truncate_text(place)
        for field in missing_fields:
            # An export leaves a fact empty where the play omitted it, which counts as 0.
            is_optional = _is_penalty(field) or self.columns.headers.keys() >= {"id", "metadata", "voided"}
            text = str(cells.get(field, ""))
            if field in self._required_fields and not (is_optional and is_blank(text)):
                return truncate_text(text) or "empty"
        return None

    def _check_incomplete_players(self) -> None:
        """Rejects a file in which a skipped row would lower a player's total, where low wins."""
        for cells in self._read_cells() if self._incomplete_players else ():
            player, is_missing = str(cells.get("player")), self._results.is_missing(cells.get("score"))
            row = self._incomplete_players.get(player)
            if row and not self._find_no_result_label(cells, ["score"] if is_missing else []):
                detail = (
                    f"'{truncate_text(player)}' has no result here, and their other rows alone would give too "
                    "low a total. Exclude the player with --where COLUMN!=VALUE, write a score, or set the board's "
                    "`count_best`."
                )
                raise locate_error(AmbiguousInputError("where", detail), row)

    def _read_row(self, row: int, cells: dict[str, Any], all_cells: Sequence[Any]) -> Iterator[FilePlay]:
        rules, score_fields = self.rules, self.columns.score_fields
        present_fields = [field for field in score_fields if not self._results.is_missing(cells.get(field))]
        missing_fields = [field for field in score_fields if field not in present_fields]
        if (missing_fields or PLACE in cells) and (label := self._find_no_result_label(cells, missing_fields)):
            self._skip_row(row, cells, label, present_fields)
            return
        for field in missing_fields:
            if field in cells:
                (self.zeroed if rules.scoring else self.skipped).add_row(truncate_text(cells[field]), row)
        row_time = self._read_played_at(cells)
        voided = "voided" in cells and read_flag("voided", cells["voided"])
        cells_hash = hash_cells(all_cells) if "id" in cells else 0
        for field in present_fields[:1] if rules.scoring else present_fields:
            play_input, played_at = self._build_play(cells), self._round_times.get(field, row_time)
            if rules.scoring:
                play_input.facts = {name: self._results.read_number(name, cells[name])[0] for name in present_fields}
            elif rules.display == "duration":
                play_input.score = self._read_duration(field, cells, row, played_at)
            else:
                play_input.score, maximum = self._results.read_number(field, cells[field])
                if maximum is not None and rules.operator == "ratio" and "attempts" not in cells:
                    play_input.attempts = self._numbers.read_integer(field, maximum, 0, MAX_ATTEMPTS)
            if "id" in cells and self.columns.rounds:
                play_input.id = f"{play_input.id}:{self.columns.rounds[field]}"
            play = check_play(rules, play_input, played_at or self._default_time)
            item = FilePlay(row, play, "id" in cells, played_at is not None, voided, cells_hash)
            if not self._state_fields.isdisjoint(cells):
                self._set_exported_state(item, {name: cells[name] for name in self._state_fields.intersection(cells)})
            yield item

    def _skip_row(self, row: int, cells: dict[str, Any], label: str, present_fields: list[str]) -> None:
        self.skipped.add_row(label, row)
        if self._needs_every_play and self.columns.score_fields == ("score",) and "player" in cells:
            self._incomplete_players.setdefault(str(cells["player"]), row)
        if self.rules.display == "duration" and not self.rules.scoring:
            # The gaps below a disqualified leader are relative to that leader's time.
            for field in present_fields:
                self._read_duration(field, cells, row, self._round_times.get(field, self._read_played_at(cells)))

    def _read_duration(self, field: str, cells: dict[str, Any], row: int, played_at: datetime | None) -> Number:
        after_break = row > self._previous_row + 1
        return self._results.read_duration(field, cells, row, played_at or self._default_time, after_break=after_break)

    def _set_exported_state(self, item: FilePlay, cells: dict[str, Any]) -> None:
        if read_flag("player_hidden", cells.get("player_hidden", False)):
            item.hidden_players = (item.play.player,)
        item.undated = read_flag("undated", cells.get("undated", False))
        item.held_at, item.unscreened_at = (
            parse_timestamp(field, str(cells[field])) if field in cells else None
            for field in ("held_at", "unscreened_at")
        )
        if "age_seconds" in cells:
            item.age_seconds = self._numbers.read_integer("age_seconds", cells["age_seconds"], 0, MAX_AGE_SECONDS)

    def _build_play(self, cells: dict[str, Any]) -> SentPlay:
        """Reads every field of a play except its result and its time."""
        rules, texts = self.rules, {}
        for field in self._text_fields.intersection(cells):
            if text := (read_unused_text if field in self._unused_fields else read_text)(field, cells[field]):
                texts[field] = text
        if "player" not in texts:
            raise Invalid("player", "is empty.")
        play_input = SentPlay(texts.get("id", "-"), texts["player"], name=texts.get("name"), team=texts.get("team"))
        if play_input.team or rules.teams:
            play_input.team_name = texts.get("team_name")
        if "attempts" in cells and not self._results.is_missing(cells["attempts"]):
            try:
                play_input.attempts = self._numbers.read_integer("attempts", cells["attempts"], 0, MAX_ATTEMPTS)
            except Problem:
                if "attempts" not in self._unused_fields:
                    raise
        if rules.tiebreaks:
            play_input.tiebreaks = {
                name: self._numbers.read_integer(name, cells[name], -MAX_UNITS, MAX_UNITS)
                for name in rules.tiebreak_names
                if not self._results.is_missing(cells.get(name))
            }
        if rules.segments:
            play_input.segments = {name: texts[name] for name in rules.segments if name in texts}
        if "metadata" in texts:
            play_input.metadata = Raw(texts["metadata"])
        return play_input
