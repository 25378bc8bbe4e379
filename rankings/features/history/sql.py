"""Reading one player's latest plays."""

from rankings.engine.sql import log
from rankings.engine.sql.database import Database, Row

# The row comparison keeps the planner on the player index, even if most of the plays are that player's.
_UP_TO_KEY = "board_id = $1 AND player_id >= $2 AND (player_id, id) <= ($2, $3) ORDER BY player_id DESC, id DESC"


def read_recent_plays(database: Database, board_id: int, player: str, last_key: int, limit: int) -> list[Row]:
    """Reads the plays of `player` up to `last_key`, newest first. Each row has `log.COLUMNS` and `voided`."""
    statement = f"SELECT {log.COLUMNS}, voided FROM rankings_play WHERE {_UP_TO_KEY} LIMIT {limit}"
    return database.fetch_rows(statement, board_id, player, last_key)


def read_plays_in_range(
    database: Database,
    board_id: int,
    player: str,
    last_key: int,
    scan_limit: int,
    time_range: tuple[int, int],
    limit: int,
) -> list[Row]:
    """Reads the latest unvoided plays in `time_range`, among the player's last `scan_limit` up to `last_key`.

    Each row has `log.COLUMNS` and the key of its match's primary play.
    """
    statement = (
        f"SELECT {log.COLUMNS}, coalesce(match, id) FROM (SELECT {log.COLUMNS}, match, voided FROM rankings_play "
        f"WHERE {_UP_TO_KEY} LIMIT {scan_limit}) AS rankings_play "
        f"WHERE NOT voided AND played_at >= $4 AND played_at < $5 ORDER BY played_at DESC, id DESC LIMIT {limit}"
    )
    return database.fetch_rows(statement, board_id, player, last_key, *time_range)


def find_key_at_offset(database: Database, board_id: int, player: str, key: int, offset: int) -> int:
    """Returns the greatest key among the first `offset` plays of `player` from `key` on, or else `key`."""
    condition = "board_id = $1 AND player_id <= $2 AND (player_id, id) >= ($2, $3) ORDER BY player_id, id"
    statement = f"SELECT max(id) FROM (SELECT id FROM rankings_play WHERE {condition} LIMIT {offset}) AS later"
    return database.fetch_value(statement, board_id, player, key) or key
