"""Whole-board queries for `verify` and for validating a change of rules."""

from collections.abc import Iterator

from rankings.engine.sql.database import Database, Row
from rankings.engine.sql.log import COLUMNS
from rankings.engine.sql.standings import RANKED
from rankings.models.fields import get_packed_range, pack_id

_PLAYS = "FROM rankings_play WHERE id BETWEEN $1 AND $2"
_MAX_DECIMALS = 6


def _get_key_range(board_id: int, after: int) -> tuple[int, int]:
    return pack_id(board_id, after + 1), get_packed_range(board_id)[1]


def find_overprecise_play(database: Database, board_id: int, after: int, decimals: int) -> Row | None:
    """Returns the id, score and decimals of a play after the sequence number `after` that `decimals` would round."""
    higher_decimals = range(decimals + 1, _MAX_DECIMALS + 1)
    loses_digits = " OR ".join(f"(decimals = {n} AND score % {10 ** (n - decimals)} <> 0)" for n in higher_decimals)
    rows = database.fetch_rows(
        f"SELECT play_id, score, decimals {_PLAYS} AND ({loses_digits}) LIMIT 1", *_get_key_range(board_id, after)
    )
    return rows[0] if rows else None


def iter_plays_with_details(database: Database, board_id: int, after: int) -> Iterator[Row]:
    """Streams the rows of the plays after the sequence number `after` that may have facts."""
    for rows in database.iter_batches(
        f"SELECT {COLUMNS} {_PLAYS} AND details IS NOT NULL", *_get_key_range(board_id, after)
    ):
        yield from rows


def list_largest_scores(database: Database, board_id: int) -> list[Row]:
    """Returns each number of decimals in the log, with its maximum absolute score and its play count."""
    return database.fetch_rows(
        f"SELECT decimals, max(abs(score)), count(*) {_PLAYS} GROUP BY decimals", *_get_key_range(board_id, 0)
    )


def list_totals_and_counts(database: Database, board_id: int) -> list[Row]:
    """Lists each served ranking's period, scope and stored total, and how many ranked standings it has."""
    count_query = f"SELECT count(*) {RANKED.replace('$1', 'rankings_ranking.id')}"
    query = f"SELECT period, scope, total, ({count_query}) FROM rankings_ranking WHERE board_id = $1 AND NOT retired"
    return database.fetch_rows(query, board_id)


def get_stored_total(database: Database, ranking_id: int) -> int:
    return database.fetch_value("SELECT total FROM rankings_ranking WHERE id = $1", ranking_id)


def count_values(database: Database, ranking_id: int, width: int) -> int:
    """Counts the distinct prefixes of `width` bytes among a ranking's sort keys."""
    return database.fetch_value(f"SELECT count(DISTINCT substr(sort_key, 1, {width})) {RANKED}", ranking_id)
