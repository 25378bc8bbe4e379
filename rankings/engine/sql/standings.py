"""Reading rankings and their standings."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from rankings.engine.sql.bulk import Lookup
from rankings.engine.sql.database import Database
from rankings.rules.order import encode_member

RANKED = "FROM rankings_standing WHERE ranking_id = $1 AND sort_key IS NOT NULL"

_ranked_by_entrant = Lookup(
    "rankings_standing", "ranking_id bigint, entrant text", "sort_key, entrant, name", "AND sort_key IS NOT NULL"
)


class RankingState(NamedTuple):
    """A ranking's counters and its board state, from one query. A ranking with no row has id 0 and is empty."""

    id: int
    total: int
    version: int
    number: int
    token: str
    revision: str
    arrivals: int


def read_ranking_state(database: Database, board_id: int, name: str) -> RankingState:
    """Reads a ranking's counters together with its board's."""
    rows = database.fetch_rows(
        "SELECT coalesce(id, 0), coalesce(total, 0), coalesce(version, 0), number, token, revision, arrivals "
        "FROM rankings_head "
        "LEFT JOIN rankings_ranking ON rankings_ranking.board_id = $1 AND name = $2 WHERE rankings_head.board_id = $1",
        board_id,
        name,
    )
    return RankingState(*rows[0]) if rows else RankingState(0, 0, 0, 0, "", "", 0)


def iter_members(database: Database, ranking_id: int) -> Iterator[list[bytes]]:
    """Streams a ranking's members from first to last, in batches."""
    for rows in database.iter_batches(f"SELECT sort_key, entrant, name {RANKED} ORDER BY sort_key", ranking_id):
        yield [encode_member(*row) for row in rows]


def read_members(database: Database, ranking_id: int, entrants: Collection[str]) -> dict[str, bytes]:
    """Returns the member of each of `entrants` that is ranked."""
    return {
        row[1]: encode_member(*row)
        for row in _ranked_by_entrant(database, [(ranking_id, entrant) for entrant in entrants])
    }


def read_members_from(database: Database, ranking_id: int, offset: int, limit: int) -> list[bytes]:
    """Reads consecutive members from a zero-based position."""
    return _query_members(database, ranking_id, "ORDER BY sort_key LIMIT $2 OFFSET $3", limit, offset)


def read_members_above(database: Database, ranking_id: int, key: bytes, limit: int) -> list[bytes]:
    """Reads the members just ahead of a sort key, in order."""
    return _query_members(database, ranking_id, "AND sort_key < $2 ORDER BY sort_key DESC LIMIT $3", key, limit)[::-1]


def read_members_below(database: Database, ranking_id: int, key: bytes, limit: int) -> list[bytes]:
    """Reads the members just behind a sort key, in order."""
    return _query_members(database, ranking_id, "AND sort_key > $2 ORDER BY sort_key LIMIT $3", key, limit)


def count_before(database: Database, ranking_id: int, key: bytes) -> int:
    """Counts the standings whose sort key is less than `key`."""
    return database.fetch_value(f"SELECT count(*) {RANKED} AND sort_key < $2", ranking_id, key)


def count_values_before(database: Database, ranking_id: int, key: bytes, width: int) -> int:
    """Counts the distinct prefixes of `width` bytes among the sort keys less than `key`."""
    distinct_values = f"DISTINCT substr(sort_key, 1, {width})"
    return database.fetch_value(f"SELECT count({distinct_values}) {RANKED} AND sort_key < $2", ranking_id, key)


def read_value_at(database: Database, ranking_id: int, position: int, width: int, *, distinct: bool) -> bytes | None:
    """Reads the first `width` bytes of the sort key at a position, where `distinct` counts equal ones once."""
    values = f"{'DISTINCT ' if distinct else ''}substr(sort_key, 1, {width})"
    return database.fetch_value(f"SELECT {values} {RANKED} ORDER BY 1 LIMIT 1 OFFSET $2", ranking_id, position)


def _query_members(database: Database, ranking_id: int, clauses: str, *params: object) -> list[bytes]:
    rows = database.fetch_rows(f"SELECT sort_key, entrant, name {RANKED} {clauses}", ranking_id, *params)
    return [encode_member(*row) for row in rows]
