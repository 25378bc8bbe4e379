"""Reading a board's journal."""

from rankings.engine.sql.database import Database, Row
from rankings.models.fields import get_packed_range, pack_id


def read_journal_entries(database: Database, board_id: int, first: int, last: int) -> list[Row]:
    """Returns the number, token, previous token and changes of the entries from `first` to `last`, in order."""
    return database.fetch_rows(
        "SELECT id - $1, token, previous, changes FROM rankings_journalentry WHERE id BETWEEN $2 AND $3 ORDER BY id",
        pack_id(board_id, 0),
        pack_id(board_id, first),
        min(pack_id(board_id, last), get_packed_range(board_id)[1]),
    )


def read_journal_end(database: Database, board_id: int) -> Row | None:
    """Returns the board's journal number, token, revision and last sequence number, or None if it was purged."""
    rows = database.fetch_rows(
        "SELECT number, token, revision, arrivals FROM rankings_head WHERE board_id = $1", board_id
    )
    return rows[0] if rows else None


def find_entries_containing(database: Database, board_id: int, last_number: int, needle: bytes) -> list[int]:
    """Returns the primary keys of a board's entries up to `last_number` whose changes contain `needle`."""
    position = "position($3::bytea IN changes)" if database.is_postgres else "instr(changes, $3)"
    statement = f"SELECT id FROM rankings_journalentry WHERE id BETWEEN $1 AND $2 AND {position} > 0"
    return [
        key for (key,) in database.fetch_rows(statement, pack_id(board_id, 0), pack_id(board_id, last_number), needle)
    ]
