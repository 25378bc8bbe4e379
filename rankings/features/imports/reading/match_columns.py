"""The mapping from a file's headers to the fields of a match, for each supported layout."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rankings.features.imports.options import ImportOptions
from rankings.features.imports.reading.columns import MAX_COLUMNS, TIME_OF_DAY, Columns, list_fields
from rankings.features.imports.reading.keywords import PLACE_HEADERS, normalize_header
from rankings.rules.board import Rules
from rankings.rules.problems import Invalid

# The prefix of the record keys of columns that may show the order of matches.
ROUND = "#round"


class Layout(NamedTuple):
    """The fields of one way to write matches."""

    player_fields: tuple[str, ...]
    result_fields: tuple[str, ...]
    optional_fields: tuple[str, ...]

    @property
    def has_row_per_player(self) -> bool:
        return "match" in self.player_fields

    @property
    def required_fields(self) -> tuple[str, ...]:
        return (*self.player_fields, *self.result_fields)

    @property
    def fields(self) -> tuple[str, ...]:
        return (*self.required_fields, *self.optional_fields, "played_at", "metadata", "voided", "undated")


_PLAYER_FIELDS = ("side", "name", "team", "player_hidden")
_PAIR_FIELDS = ("id", "name1", "name2", "team1", "team2")
# A file has the first layout whose required fields it has.
LAYOUTS = (
    Layout(("player", "match"), ("place",), ("points", *_PLAYER_FIELDS)),
    Layout(("player", "match"), ("points",), _PLAYER_FIELDS),
    Layout(("player1", "player2"), ("points1", "points2"), _PAIR_FIELDS),
    Layout(("player1", "player2"), ("result",), _PAIR_FIELDS),
    Layout(("winner",), ("loser",), ("id",)),
    Layout((), ("sides",), ("id", "names")),
)

# Alternative headers, in order of priority. Required fields are assigned their headers before optional ones.
_SYNONYMS = {
    "match": "matchid raceid gameid race game heat fixture grandprix event id",
    "id": "matchid gameid match",
    "player": "playerid driver rider runner athlete competitor playername name team",
    "place": " ".join(PLACE_HEADERS),
    "points": "pts goals score",
    "player1": "playera p1 home hometeam homeplayer white whiteplayer team1 teama name1",
    "player2": "playerb p2 away awayteam awayplayer visitor black blackplayer team2 teamb name2",
    "points1": "pointsa score1 scorea goals1 player1score homepoints homescore homegoals fthg hg whitescore",
    "points2": "pointsb score2 scoreb goals2 player2score awaypoints awayscore awaygoals ftag ag blackscore",
    "result": "winner score ft fulltime",
    "winner": "winnername",
    "loser": "losername",
    "played_at": "datetime timestamp date matchdate racedate gamedate",
    TIME_OF_DAY: "starttime kickoff kickofftime matchtime gametime time",
}
_is_round_header = re.compile(r"(round|stage|phase|week|matchday|match|game)(no|num|number|name)?|rd|wk|no|#").fullmatch
_is_time_header = re.compile("date|datum|time|played|created|when").search
_LAYOUT_HELP = "A file of matches has match, player and place, or player1, player2, points1 and points2."


class MatchColumns(Columns):
    layout = LAYOUTS[0]
    json_fields = ("metadata", "sides", "names")

    def __init__(self, rules: Rules, options: ImportOptions) -> None:
        if options.rounds:
            raise Invalid("rounds", "cannot be used on a board of matches. Give each player's place a row of its own.")
        super().__init__(rules, options)
        self._unused_fields = set()
        fields = [field for field in self._mapped if field in list_fields(rules)]
        self._layouts = [layout for layout in LAYOUTS if set(fields) <= set(layout.fields)]
        if not self._layouts:
            raise Invalid("columns", f"{', '.join(fields)} do not go together. {_LAYOUT_HELP}")
        if self.partner_fields:
            # name2 would be the second player's name, and player2 is now the second side.
            self._overrides = {"name1": "", "name2": ""} | self._overrides

    def find_missing_fields(self, headers: Sequence[str]) -> list[str]:
        return self._find_missing_in_layout(self._select_layout(headers), headers)

    def resolve_headers(self, headers: Sequence[str]) -> None:
        """Selects the layout and assigns the synonyms, then validates `headers`."""
        self.layout = layout = self._select_layout(headers)
        assigned = self._assign_headers(layout, headers)
        # In JSON, a later object may have keys that the sampled ones lack.
        absent_fields = set(layout.fields).difference(assigned, self._overrides)
        self._fields = {header: field for header, field in self._fields.items() if field in absent_fields}
        self._fields |= {header: field for field, header in assigned.items()}
        self.player_field, self.score_fields = layout.required_fields[0], layout.result_fields
        super().resolve_headers(headers)

    @property
    def has_inferred_time_of_day(self) -> bool:
        return TIME_OF_DAY in self._fields.values() and TIME_OF_DAY not in self._mapped

    def remove_time_of_day(self) -> None:
        self._fields = {header: field for header, field in self._fields.items() if field != TIME_OF_DAY}
        self.headers.pop(TIME_OF_DAY, None)

    def describe_missing_field(self, field: str) -> str:
        description = super().describe_missing_field(field)
        if field in self._mapped:
            return description
        if field == "match":
            return f"{description} If rows with the same time, or with none, are one match, say --column match="
        return f"{description} {_LAYOUT_HELP}"

    def _get_series_advice(self, field: str | None) -> str:
        return (
            "For doubles, list both partners of each side: repeat --column player1=HEADER and --column player2=HEADER. "
            "A match of more than two sides needs a row for each player."
        )

    def _get_auxiliary_key(self, normalized_header: str) -> str | None:
        is_ordered = _is_round_header(normalized_header) or _is_time_header(normalized_header)
        return f"{ROUND} {normalized_header}" if is_ordered else None

    def _select_layout(self, headers: Sequence[str]) -> Layout:
        def get_distance(layout: Layout) -> tuple[bool, int]:
            missing = self._find_missing_in_layout(layout, headers)
            return (True, -len(set(layout.required_fields).difference(missing))) if missing else (False, 0)

        return min(self._layouts, key=get_distance)

    def _find_missing_in_layout(self, layout: Layout, headers: Sequence[str]) -> list[str]:
        assigned = self._assign_headers(layout, headers)
        required = dict.fromkeys([*layout.required_fields, *self._mapped])
        if not self.is_enabled("match"):
            required.pop("match", None)
        return [field for field in required if field not in assigned]

    def _assign_headers(self, layout: Layout, headers: Sequence[str]) -> dict[str, str]:
        """Maps each field of `layout` that is among `headers` to its normalized header."""
        available = {normalize_header(header) for header in headers[:MAX_COLUMNS]} - self._excluded_headers
        candidates = {field: [normalize_header(header)] for field, header in self._mapped.items()}
        for field in (*layout.fields, TIME_OF_DAY):
            if field not in self._overrides:
                candidates[field] = [normalize_header(field), *_SYNONYMS.get(field, "").split()]
        if "points" in layout.result_fields and "points" not in self._overrides:
            candidates["points"].append("time")
        assigned = {}
        for field, names in candidates.items():
            if header := next((name for name in names if name in available), None):
                assigned[field] = header
                available.remove(header)
        return assigned


def build_columns(rules: Rules, options: ImportOptions) -> Columns:
    return MatchColumns(rules, options) if rules.takes_matches else Columns(rules, options)
