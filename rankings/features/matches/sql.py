"""Queries that read matches in time order, and statements that store their ratings."""

from collections.abc import Collection
from typing import NamedTuple

from rankings.engine.sql.bulk import Delete, Insert, Lookup, Update
from rankings.engine.sql.database import Database, Row
from rankings.engine.sql.log import LATEST

PUT_STEPS = Insert("rankings_ratingstep", "id bigint, before bytea", "(id) DO UPDATE SET before = excluded.before")
DELETE_STEPS = Delete("rankings_ratingstep", "id bigint")
STEPS_BY_KEY = Lookup("rankings_ratingstep", "id bigint", "id, before")
RECOMPUTATIONS_BY_NAME = Lookup("rankings_rerating", "board_id bigint, name text", "name")
# A row with a null `changed_at` leaves an existing row unchanged.
INSERT_RECOMPUTATIONS = Insert(
    "rankings_rerating",
    "board_id bigint, name text, moment bigint, changed_at bigint",
    "(board_id, name) DO UPDATE SET changed_at = excluded.changed_at "
    "WHERE excluded.changed_at < rankings_rerating.changed_at OR rankings_rerating.changed_at IS NULL",
)
SET_DETAILS = Update("rankings_play", "id bigint, details text")
REDACT_PRIMARY_PLAYS = Update("rankings_play", "id bigint, play_id text, metadata text")
DELETE_PLAYS = Delete("rankings_play", "id bigint")

_primary_key_lookup = Lookup("rankings_play", "id bigint", "coalesce(match, id)")
_secondary_key_lookup = Lookup("rankings_play", "match bigint", "id")
_PRIMARY_PLAYS = "FROM rankings_play WHERE board_id = $1 AND is_match"


class MatchPosition(NamedTuple):
    """A match's position in rating order."""

    played_at: int
    key: int


def find_primary_keys(database: Database, keys: Collection[int]) -> set[int]:
    """Returns the keys of the primary plays of the matches that contain the plays in `keys`."""
    return {primary_key for (primary_key,) in _primary_key_lookup(database, [(key,) for key in keys])}


def find_secondary_keys(database: Database, primary_keys: Collection[int]) -> list[int]:
    """Returns the keys of the secondary plays of the matches in `primary_keys`."""
    return [key for (key,) in _secondary_key_lookup(database, [(key,) for key in primary_keys])]


def read_matches_from(
    database: Database, board_id: int, start: MatchPosition, ends_at: int | None, limit: int
) -> list[Row]:
    """Reads the matches from `start` until `ends_at` that are unvoided or still have a rating step, in order.

    Each row is (played_at, key, voided, details, rating step).
    """
    step = "FROM rankings_ratingstep WHERE rankings_ratingstep.id = rankings_play.id"
    return database.fetch_rows(
        f"SELECT played_at, id, voided, details, (SELECT before {step}) {_PRIMARY_PLAYS} "
        "AND (played_at, id) >= ($2, $3) "
        f"AND played_at < $4 AND (NOT voided OR (SELECT 1 {step}) = 1) ORDER BY played_at, id LIMIT $5",
        board_id,
        start.played_at,
        start.key,
        LATEST if ends_at is None else ends_at,
        limit,
    )


def find_first_match_time(database: Database, board_id: int, since: int) -> int | None:
    """Returns the timestamp of the first match at or after `since`, including voided matches."""
    return database.fetch_value(
        f"SELECT played_at {_PRIMARY_PLAYS} AND played_at >= $2 ORDER BY played_at LIMIT 1", board_id, since
    )


def read_aggregates_after(database: Database, board_id: int, name: str, after: str, limit: int) -> list[Row]:
    """Reads (entrant, packed aggregate) rows of the ranking `name`, in entrant id order, starting after `after`."""
    ranking = "SELECT id FROM rankings_ranking WHERE board_id = $1 AND name = $2"
    return database.fetch_rows(
        f"SELECT entrant, tally FROM rankings_standing WHERE ranking_id = ({ranking}) AND entrant > $3 "
        "ORDER BY entrant LIMIT $4",
        board_id,
        name,
        after,
        limit,
    )
