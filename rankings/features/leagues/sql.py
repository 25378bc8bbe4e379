"""Reading and writing a league's periods, cohorts and seats."""

from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from rankings.engine.sql.bulk import Insert, Lookup, Update
from rankings.engine.sql.database import Database, Row
from rankings.models.leagues import SEAT_INDEX_BITS, get_seat_key_range, pack_seat_key, split_seat_key
from rankings.rules.leagues import League, parse_league

_PERIOD_COLUMNS = "id, period, starts_at, ends_at, league, filling, closed, settled"
_SEAT_COLUMNS = (
    "seat.player, seat.id, seat.league_period_id, cohort.division, cohort.zones, "
    "(SELECT period FROM rankings_leagueperiod WHERE id = seat.league_period_id), "
    "(SELECT league FROM rankings_leagueperiod WHERE id = seat.league_period_id)"
)
_SEAT_TABLES = "rankings_seat AS seat CROSS JOIN rankings_cohort AS cohort"
_COHORT_JOIN_CONDITION = f"cohort.id = seat.id >> {SEAT_INDEX_BITS}"
_COHORT_TABLES = "rankings_cohort AS cohort CROSS JOIN rankings_seat AS seat"
# Uses the lookup's key. With the cohort's column, PostgreSQL would estimate a ninth of all seats.
_SEAT_RANGE_CONDITION = "AND seat.id >= ({key} << {bits}) AND seat.id < (({key} + 1) << {bits})"
# With EXISTS, PostgreSQL may scan all hidden players for each statement.
_IS_HIDDEN = "(SELECT 1 FROM players_player WHERE id = seat.player AND hidden) IS NOT NULL"

LATEST_PERIODS = Lookup(
    "rankings_leagueperiod",
    "board_id bigint",
    _PERIOD_COLUMNS,
    "AND id = (SELECT max(id) FROM rankings_leagueperiod WHERE board_id = c0)",
)
LAST_SEATS = Lookup(
    _SEAT_TABLES,
    "seat.board_id bigint, seat.player text",
    _SEAT_COLUMNS,
    f"AND {_COHORT_JOIN_CONDITION} AND seat.league_period_id = "
    "(SELECT max(league_period_id) FROM rankings_seat WHERE player = c1 AND board_id = c0)",
)
DIVISION_MOVES = Lookup(
    "rankings_divisionmove", "board_id bigint, player text", "player, league, division, after_period"
)
_PERIODS_BY_NAME = Lookup("rankings_leagueperiod", "board_id bigint, period text", _PERIOD_COLUMNS)
_SEATS_IN_PERIOD = Lookup(
    _SEAT_TABLES,
    "seat.board_id bigint, seat.player text, seat.league_period_id bigint",
    _SEAT_COLUMNS,
    f"AND {_COHORT_JOIN_CONDITION}",
)
_OCCUPANTS = Lookup(
    _COHORT_TABLES,
    "cohort.id bigint",
    f"seat.id, seat.player, {_IS_HIDDEN}",
    _SEAT_RANGE_CONDITION.format(key="c0", bits=SEAT_INDEX_BITS),
)
_SORT_KEYS = Lookup(
    f"rankings_ranking AS ranking CROSS JOIN {_COHORT_TABLES}",
    "ranking.board_id bigint, ranking.name text, cohort.id bigint",
    f"seat.id, {_IS_HIDDEN}, "
    "(SELECT sort_key FROM rankings_standing WHERE ranking_id = ranking.id AND entrant = seat.player)",
    _SEAT_RANGE_CONDITION.format(key="c2", bits=SEAT_INDEX_BITS),
)

INSERT_COHORTS = Insert("rankings_cohort", "id bigint, division smallint")
INSERT_SEATS = Insert(
    "rankings_seat", "id bigint, board_id bigint, league_period_id bigint, player text, arrival bigint"
)
UPDATE_OCCUPANCY = Update("rankings_leagueperiod", "id bigint, filling text")
# An upsert always probes the index. A cohort that was settled concurrently is not overwritten.
SETTLE_COHORTS = Insert(
    "rankings_cohort",
    "id bigint, division smallint, zones text, result bytea",
    "(id) DO UPDATE SET zones = excluded.zones, result = excluded.result WHERE rankings_cohort.zones IS NULL",
)


class DivisionOccupancy(msgspec.Struct, array_like=True):
    """The occupancy of one division in one period."""

    cohort: int = 0  # the number of the division's latest cohort
    seats: int = 0


class PeriodState(NamedTuple):
    """A LeaguePeriod row with its JSON columns decoded."""

    id: int
    name: str | None
    starts_at: int
    ends_at: int
    league: League
    occupancy: list[DivisionOccupancy]
    closed: bool
    settled: bool

    @property
    def cohort_count(self) -> int:
        return max(division.cohort for division in self.occupancy)


class OccupiedSeat(NamedTuple):
    """A player's seat, joined with its cohort and period."""

    cohort: int
    seat_index: int
    period_id: int
    division: int
    zones: str | None  # None until the cohort is settled
    period: str | None
    league: League


class Occupant(NamedTuple):
    seat_index: int
    player: str
    hidden: bool


_decode_occupancy = msgspec.json.Decoder(list[DivisionOccupancy]).decode


def _parse_period_state(rows: list[Row]) -> PeriodState | None:
    if not rows:
        return None
    pk, name, starts_at, ends_at, league, occupancy, closed, settled = rows[0]
    return PeriodState(
        pk, name, starts_at, ends_at, parse_league(league), _decode_occupancy(occupancy), bool(closed), bool(settled)
    )


def read_latest_period(database: Database, board_id: int) -> PeriodState | None:
    return _parse_period_state(LATEST_PERIODS(database, [(board_id,)]))


def read_period_state(database: Database, board_id: int, name: str) -> PeriodState | None:
    return _parse_period_state(_PERIODS_BY_NAME(database, [(board_id, name)]))


def _parse_seats(rows: list[Row]) -> dict[str, OccupiedSeat]:
    return {
        player: OccupiedSeat(*split_seat_key(key), period_id, division, zones, period, parse_league(league))
        for player, key, period_id, division, zones, period, league in rows
    }


def read_last_seats(database: Database, board_id: int, players: Collection[str]) -> dict[str, OccupiedSeat]:
    """Returns the latest seat of each of `players` who has one."""
    return _parse_seats(LAST_SEATS(database, [(board_id, player) for player in players]))


def find_seat(database: Database, board_id: int, player: str, period_id: int) -> OccupiedSeat | None:
    return _parse_seats(_SEATS_IN_PERIOD(database, [(board_id, player, period_id)])).get(player)


def list_occupants(database: Database, cohorts: Collection[int]) -> dict[int, list[Occupant]]:
    """Returns the occupants of each of `cohorts`, in seat order."""
    occupants: dict[int, list[Occupant]] = {cohort: [] for cohort in cohorts}
    for key, player, hidden in sorted(_OCCUPANTS(database, [(cohort,) for cohort in cohorts])):
        cohort, seat_index = split_seat_key(key)
        occupants[cohort].append(Occupant(seat_index, player, hidden))
    return occupants


def list_cohort_players(database: Database, first_key: int, last_key: int) -> dict[int, list[str]]:
    """Returns the players of each cohort from `first_key` to `last_key`, in seat order."""
    statement = f"SELECT id >> {SEAT_INDEX_BITS}, player FROM rankings_seat WHERE id >= $1 AND id < $2 ORDER BY id"
    rows = database.fetch_rows(statement, pack_seat_key(first_key, 0), pack_seat_key(last_key + 1, 0))
    return {cohort: [player for _, player in seats] for cohort, seats in groupby(rows, itemgetter(0))}


def read_seat_sort_keys(database: Database, board_id: int, ranking: str, cohorts: Collection[int]) -> list[Row]:
    """Returns (seat key, is hidden, sort key) for each seat in `cohorts`, or no rows if `ranking` has no row."""
    return _SORT_KEYS(database, [(board_id, ranking, cohort) for cohort in cohorts])


def iter_settled_cohorts(database: Database, first_key: int, last_key: int, division: int) -> Iterator[list[Row]]:
    """Yields batches of (key, result) for the settled cohorts of `division` in a key range."""
    statement = (
        "SELECT id, result FROM rankings_cohort WHERE id BETWEEN $1 AND $2 AND division = $3 AND result IS NOT NULL "
        "ORDER BY id"
    )
    return database.iter_batches(statement, first_key, last_key, division, size=200)


def iter_cohort_sizes(database: Database, period_id: int) -> Iterator[list[Row]]:
    """Yields batches of (cohort key, division, last seat key). The division is None if the cohort has no row."""
    statement = (
        "SELECT cohort, (SELECT division FROM rankings_cohort WHERE id = cohort), last_seat FROM "
        f"(SELECT id >> {SEAT_INDEX_BITS} AS cohort, max(id) AS last_seat FROM rankings_seat "
        "WHERE id BETWEEN $1 AND $2 GROUP BY 1) AS seated"
    )
    return database.iter_batches(statement, *get_seat_key_range(period_id))


def list_orphaned_seats(database: Database, period_id: int) -> list[str]:
    """Lists up to 100 erased or merged players who still have a seat in `period_id`."""
    statement = (
        "SELECT player FROM rankings_seat WHERE id BETWEEN $1 AND $2 "
        "AND NOT EXISTS (SELECT 1 FROM players_player WHERE players_player.id = player AND merged_into_id IS NULL) "
        "LIMIT 100"
    )
    return [player for (player,) in database.fetch_rows(statement, *get_seat_key_range(period_id))]
