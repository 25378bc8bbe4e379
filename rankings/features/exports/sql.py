"""Queries that stream a board's whole log for an export."""

from collections.abc import Iterator

from rankings.engine.sql import log
from rankings.engine.sql.database import Database, Row
from rankings.models.fields import get_packed_range

_PLAYS = (
    f"SELECT {log.COLUMNS}, metadata, voided, stamped, held_at, unscreened_at, player.hidden, player.name, "
    "(SELECT name FROM rankings_team AS named WHERE named.board_id = $3 AND named.team = rankings_play.team) "
    "FROM rankings_play LEFT JOIN players_player AS player ON player.id = player_id "
    "WHERE rankings_play.id BETWEEN $1 AND $2 ORDER BY rankings_play.id"
)
# `is_match` selects the same rows, but its index orders them by time.
_PRIMARY_PLAYS = "id BETWEEN $1 AND $2 AND match IS NULL"
_MATCHES = f"SELECT {log.COLUMNS}, metadata, voided, stamped FROM rankings_play WHERE {_PRIMARY_PLAYS} ORDER BY id"


def iter_named_plays(database: Database, board_id: int, batch_size: int) -> Iterator[list[Row]]:
    """Streams a board's plays in sequence order, each with its state columns and its player and team names."""
    return database.iter_batches(_PLAYS, *get_packed_range(board_id), board_id, size=batch_size)


def iter_logged_matches(database: Database, board_id: int, batch_size: int) -> Iterator[list[Row]]:
    """Streams primary plays in sequence order. Each row has `log.COLUMNS`, `metadata`, `voided` and `stamped`."""
    return database.iter_batches(_MATCHES, *get_packed_range(board_id), size=batch_size)
