"""The mapping from a file's headers to the fields of a play."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rankings.features.imports.options import AmbiguousInputError, ImportOptions
from rankings.features.imports.reading.keywords import PLACE_HEADERS, normalize_header
from rankings.rules.board import Rules
from rankings.rules.problems import Invalid, truncate_text

MAX_COLUMNS = 1000
# Record keys for columns that are not fields of a play. No fact, tiebreak or segment can have these names.
PLACE, GROUP, TIME_OF_DAY = "#place", "#group", "time of day"
SIDE_FIELDS = ("player1", "player2", "winner", "loser")
_MATCH_FIELDS = (
    "match player place points side name team player1 player2 points1 points2 result name1 name2 team1 team2 "
    "winner loser sides names played_at id metadata voided player_hidden undated"
)
EXPORTED_STATE_FIELDS = ("player_hidden", "undated", "held_at", "age_seconds", "unscreened_at")
_is_group_header = re.compile(r"(leader)?board(name|id|type)?|category|division|class|gender|mode|period").fullmatch
# The counter in a header such as R3, Player C or player1b.
_SERIES_COUNTER = re.compile(r"\d+|(?<=player)[a-h]$|(?<=\d)[a-d]$")


def list_board_fields(rules: Rules) -> tuple[str, ...]:
    """Lists the names of the board's facts, tiebreaks and segments."""
    return (*(rules.scoring or ()), *rules.tiebreak_names, *rules.segments)


def list_fields(rules: Rules) -> tuple[str, ...]:
    """Lists the fields that a file may have for this board, the required ones first."""
    if rules.takes_matches:
        return tuple(_MATCH_FIELDS.split())
    optional = ("name", "played_at", "id", *rules.tiebreak_names, *rules.segments, "team", "team_name", "attempts")
    fields = ("player", *(rules.scoring or ["score"]), *optional, "metadata", "voided", *EXPORTED_STATE_FIELDS)
    return tuple(dict.fromkeys(fields))


def list_unused_fields(rules: Rules) -> set[str]:
    """Lists the fields that a play stores, but that affect no ranking of this board."""
    unused = set() if rules.teams else {"team", "team_name"}
    return unused if rules.operator == "ratio" else unused | {"attempts"}


class Columns:
    player_field = "player"  # the first field that identifies a row's player
    json_fields: tuple[str, ...] = ("metadata",)

    def __init__(self, rules: Rules, options: ImportOptions) -> None:
        if options.rounds and rules.scoring:
            raise Invalid("rounds", "cannot be used on a board that computes its score from facts.")
        if options.points_order and not rules.takes_matches:
            raise Invalid("points_order", "applies only to matches. The board's `order` ranks its plays.")
        self.rounds = {f"round {number}": header for number, header in enumerate(options.rounds, 1)}
        self.score_fields = tuple(self.rounds or rules.scoring or ["score"])
        self.row_filter = RowFilter(options.where)
        self.headers: dict[str, str] = {}  # by field, for the fields that the file has
        self.ignored: dict[str, None] = {}  # an ordered set of headers
        self.auxiliary_headers: dict[str, str] = {}  # by record key, for ignored columns that checks read
        self.partner_fields: dict[str, list[str]] = defaultdict(list)  # by side field
        self._unused_fields = list_unused_fields(rules)
        self._excluded_headers = {normalize_header(header) for header in options.ignored_columns}
        default_fields = {normalize_header(field): field for field in list_fields(rules)}
        self._overrides = dict.fromkeys(["score"] if self.rounds else [], "")  # field -> header, or "" for none
        for name, headers in options.columns.items():
            if not (field := ({"place": PLACE} | default_fields).get(normalize_header(name))):
                raise Invalid(
                    "columns", f"'{truncate_text(name)}' is none of this board's: {', '.join(list_fields(rules))}."
                )
            self._add_override(field, [headers] if isinstance(headers, str) else headers or [""])
        self._mapped = {field: header for field, header in self._overrides.items() if header} | self.rounds
        mapped_fields = {normalize_header(header): field for field, header in self._mapped.items()}
        if len(mapped_fields) < len(self._mapped):
            raise Invalid("columns", "one header cannot be mapped to two fields.")
        self._fields = {  # by normalized header
            header: field
            for header, field in default_fields.items()
            if field not in self._overrides and header not in self._excluded_headers
        } | mapped_fields
        self.requested_headers = {*mapped_fields, *map(normalize_header, self.row_filter.headers.values())}

    def _add_override(self, field: str, headers: list[str]) -> None:
        first_header, *other_headers = headers
        if self._overrides.setdefault(field, first_header) != first_header and not self.rounds:
            raise Invalid("columns", f"{field} is mapped twice, under two spellings. Use one spelling.")
        if not other_headers:
            return
        if field in SIDE_FIELDS and all(headers):
            self.partner_fields[field] = [f"{field} partner {number}" for number in range(1, len(headers))]
            self._overrides |= zip(self.partner_fields[field], other_headers, strict=True)
        elif field == "played_at" and len(headers) == 2 and all(headers):
            self._overrides[TIME_OF_DAY] = other_headers[0]
        else:
            advice = " For a column a round, use --rounds." if field == "score" else ""
            raise Invalid("columns", f"{field} cannot be read from {len(headers)} columns.{advice}")

    def get_field(self, header: str) -> str | None:
        return self._fields.get(normalize_header(header))

    def is_enabled(self, field: str) -> bool:
        """Returns False after `--column FIELD=`."""
        return self._overrides.get(field) != ""

    def find_missing_fields(self, headers: Sequence[str]) -> list[str]:
        """Lists the required fields that none of `headers` maps to."""
        found = {self.get_field(header) for header in headers[:MAX_COLUMNS]}
        required = ["player", *self._mapped]
        if found.isdisjoint(self.score_fields):
            required.append(self.score_fields[0])
        return [field for field in dict.fromkeys(required) if field not in found]

    def resolve_headers(self, headers: Sequence[str]) -> None:
        """Validates the header row. Call it once, before any record is read."""
        filter_keys = set(map(make_filter_key, headers))
        for key, header in self.row_filter.headers.items():
            if key not in filter_keys:
                raise AmbiguousInputError("where", f"No column is headed '{truncate_text(header)}'. Check --where.")
        self._check_series(headers[:MAX_COLUMNS])

    def _check_series(self, headers: Sequence[str]) -> None:
        """Rejects an unmapped header, such as R3, that continues two mapped ones, or one that is mapped to a side."""
        series: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
        for header in headers:
            template, counters = _split_counters(header)
            if self.get_field(header) and any(map(str.isalpha, template)):
                series[template if counters else f"{template}#"].append((counters, header))
        for header in headers:
            template, counters = _split_counters(header)
            is_unmapped = not self.get_field(header) and normalize_header(header) not in self._excluded_headers
            if not is_unmapped or not (members := series.get(template)):
                continue
            first_counters, first_header = min(members)
            field = self.get_field(first_header)
            if counters > first_counters and (len(members) > 1 or field in SIDE_FIELDS):
                mapped_headers = truncate_text(", ".join(member for _, member in members), 100)
                detail = f"The column '{truncate_text(header)}' continues {mapped_headers}, but no field reads it."
                advice = f"{self._get_series_advice(field)} If it does not count, name it in --column =HEADER."
                raise AmbiguousInputError("columns", f"{detail} {advice}")

    def _get_series_advice(self, field: str | None) -> str:
        return "Add it to --rounds." if field in self.rounds else "The board's rules have no field for it."

    def index_headers(self, headers: Sequence[str]) -> list[tuple[str, int]]:
        """Returns each record key with its column index, and records `headers` for the summary."""
        if len(headers) > MAX_COLUMNS:
            raise Invalid(None, f"has more than {MAX_COLUMNS:,} columns, which is the limit.", code="too_large")
        indexes: dict[str, int] = {}
        for index, header in enumerate(headers):
            field = self.get_field(header)
            if (filter_key := make_filter_key(header)) in self.row_filter.headers:
                indexes.setdefault(filter_key, index)
            if field in indexes and field not in self._unused_fields:
                raise Invalid(field, "is there twice. Rename or delete one.")
            if field and field not in indexes:
                indexes[field] = index
                self.headers.setdefault(field, header)
            elif header and len(self.ignored) < MAX_COLUMNS:
                self.ignored[truncate_text(header)] = None
                normalized = normalize_header(header)
                key = None if normalized in self._excluded_headers else self._get_auxiliary_key(normalized)
                if key and indexes.setdefault(key, index) == index:
                    self.auxiliary_headers.setdefault(key, header)
        return list(indexes.items())

    def _get_auxiliary_key(self, normalized_header: str) -> str | None:
        if normalized_header in PLACE_HEADERS and PLACE not in self._overrides:
            return PLACE
        is_group = _is_group_header(normalized_header) and normalized_header not in self.requested_headers
        return f"{GROUP} {normalized_header}" if is_group else None

    @property
    def guessed(self) -> dict[str, str]:
        """Maps the fields that were found under a synonym to their headers."""
        return {
            field: header
            for field, header in self.headers.items()
            if field not in self._mapped and normalize_header(header) != normalize_header(field)
        }

    def describe_missing_field(self, field: str) -> str:
        if field in self._mapped:
            name = "played_at" if field == TIME_OF_DAY else field.removeprefix("#").partition(" ")[0]
            option = "--rounds" if field in self.rounds else f"--column {name}=HEADER"
            return f"No column is headed '{truncate_text(self._mapped[field])}'. Check {option}."
        return f"No column is headed {field}. Choose one with --column {field}=HEADER."


def _split_counters(header: str) -> tuple[str, list[str]]:
    """Splits `Round 2` into the template `round#` and its counters, zero-padded so that they sort."""
    normalized = normalize_header(header)
    return _SERIES_COUNTER.sub("#", normalized), [counter.zfill(9) for counter in _SERIES_COUNTER.findall(normalized)]


_parse_condition = re.compile(r"([^=]+?)(!?=)(.*)", re.DOTALL).fullmatch


def make_filter_key(header: str) -> str:
    """Returns the key under which a record stores the cell of a filtered column."""
    return f"#where {normalize_header(header)}"


class RowFilter:
    """Accepts a row if each filtered column has one of its `=` values and none of its `!=` values, ignoring case."""

    def __init__(self, conditions: Sequence[str]) -> None:
        self.headers: dict[str, str] = {}  # by filter key
        self._included: dict[str, set[str]] = defaultdict(set)
        self._excluded: dict[str, set[str]] = defaultdict(set)
        for condition in conditions:
            if not (parsed := _parse_condition(condition)):
                raise Invalid("where", f"'{truncate_text(condition)}' is neither COLUMN=VALUE nor COLUMN!=VALUE.")
            header, operator, value = parsed.groups()
            key = make_filter_key(header)
            self.headers[key] = header.strip()
            (self._included if operator == "=" else self._excluded)[key].add(value.strip().casefold())

    def test_row(self, cells: dict[str, Any]) -> bool:
        """Returns whether the row is accepted, and removes the filter keys from `cells`."""
        values = {key: str(cells.pop(key, "")).casefold() for key in self.headers}
        return all(values[key] in included for key, included in self._included.items()) and not any(
            values[key] in excluded for key, excluded in self._excluded.items()
        )
