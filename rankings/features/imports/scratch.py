"""The temporary SQLite databases in which a file is checked."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

CACHE_KIB = 3000
# Bounds the search among one player's plays.
NEAR_CANDIDATES = 50

_TABLES = """
CREATE TABLE batches (plays BLOB);
CREATE TABLE earlier (
    id TEXT UNIQUE, player TEXT, score INT, played_at INT, content_hash INT, voided INT, is_moderated INT,
    is_open INT, is_replaced INT, is_referenced INT, would_void INT, assigned_to TEXT
);
CREATE INDEX equal ON earlier (content_hash, voided, played_at) WHERE assigned_to IS NULL;
CREATE TABLE file_rows (id TEXT PRIMARY KEY, content_hash INT, played_at INT, import_id INT);
CREATE INDEX unpaired ON file_rows (content_hash, played_at) WHERE import_id IS NULL;
CREATE INDEX paired ON file_rows (import_id) WHERE import_id IS NOT NULL;
"""
# Created after the equal plays are assigned, when few rows remain to index.
_NEAR_INDEXES = """
CREATE INDEX near_by_score ON earlier (player, score) WHERE assigned_to IS NULL AND is_open;
CREATE INDEX near_by_time ON earlier (player, played_at) WHERE assigned_to IS NULL AND is_open;
"""
_OPEN = (
    "SELECT id, score, played_at, is_moderated FROM earlier WHERE assigned_to IS NULL AND is_open AND player = :player"
)
_NEAR_UNDATED = (f"{_OPEN} AND score >= :score ORDER BY score", f"{_OPEN} AND score < :score ORDER BY score DESC")
_NEAR_DATED = (f"{_OPEN} AND played_at = :time", f"{_OPEN} AND score = :score")


class EarlierPlay(NamedTuple):
    """A play of an earlier version of the file."""

    id: str
    player: str
    score: int
    played_at: int
    content_hash: int  # of all but its id, time and metadata
    voided: bool
    is_moderated: bool
    is_open: bool  # a changed row may still be matched with it
    is_replaced: bool  # it is dropped, unless it is assigned to a row
    is_referenced: bool  # by an import with the file's name
    would_void: bool


def _open_temporary_database(tables: str) -> sqlite3.Connection:
    """Opens a database that SQLite unlinks at once, so that a killed process leaves no personal data on disk."""
    connection = sqlite3.connect("")
    connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{CACHE_KIB}; {tables}")
    return connection


class Scratch:
    def __init__(self) -> None:
        self._connection = _open_temporary_database(_TABLES)
        self._execute = self._connection.execute

    def close(self) -> None:
        self._connection.close()

    def add_mapping(self, name: str) -> None:
        self._execute(f"CREATE TABLE {name} (label TEXT PRIMARY KEY, content TEXT) WITHOUT ROWID")

    def get_values(self, name: str, keys_json: str) -> str:
        """Takes a JSON array of keys, and returns a JSON object of those that have a value in the table `name`."""
        found = f"json_each(?) CROSS JOIN {name} ON label = value"
        return self._execute(f"SELECT json_group_object(label, json(content)) FROM {found}", [keys_json]).fetchone()[0]

    def put_values(self, name: str, items_json: str) -> None:
        self._execute(f"INSERT OR REPLACE INTO {name} SELECT key, value FROM json_each(?)", [items_json])

    def put_batch(self, index: int, plays: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO batches (rowid, plays) VALUES (?, ?)", [index, plays])

    def get_batch(self, index: int) -> bytes:
        return self._execute("SELECT plays FROM batches WHERE rowid = ?", [index]).fetchone()[0]

    def add_file_rows(self, rows: Iterable[tuple[str, int | None, int | None]]) -> None:
        """Takes each row's id, its content hash if it has no id or time of its own, and any time from an option."""
        self._connection.executemany("INSERT OR IGNORE INTO file_rows VALUES (?, ?, ?, NULL)", rows)

    def pair_row(self, import_id: int, play_id: str, content_hash: int, played_at: int | None) -> bool:
        """Returns whether a row has `play_id`, or else assigns an unpaired row with equal content to `import_id`."""
        if self._execute("SELECT 1 FROM file_rows WHERE id = ?", [play_id]).fetchone():
            return True
        row = (
            "SELECT rowid FROM file_rows WHERE import_id IS NULL AND content_hash = ?2 "
            "AND coalesce(played_at = ?3, TRUE) LIMIT 1"
        )
        update = f"UPDATE file_rows SET import_id = ?1 WHERE rowid = ({row})"
        return self._execute(update, [import_id, content_hash, played_at]).rowcount > 0

    def has_content_pairs(self, import_id: int) -> bool:
        return bool(self._execute("SELECT 1 FROM file_rows WHERE import_id = ?", [import_id]).fetchone())

    def unpair_rows(self, import_id: int) -> None:
        self._execute("UPDATE file_rows SET import_id = NULL WHERE import_id = ?", [import_id])

    def add_earlier(self, plays: Iterable[EarlierPlay]) -> None:
        placeholders = "?, " * len(EarlierPlay._fields)
        self._connection.executemany(f"INSERT OR IGNORE INTO earlier VALUES ({placeholders}NULL)", plays)

    def assign_play(self, play_id: str, row_id: str) -> None:
        """Assigns the earlier play `play_id` to the row whose original id is `row_id`."""
        self._execute("UPDATE earlier SET assigned_to = ? WHERE id = ?", [row_id, play_id])

    def get_assigned_row_id(self, play_id: str) -> str | None:
        found = self._execute("SELECT assigned_to FROM earlier WHERE id = ?", [play_id]).fetchone()
        return found and found[0]

    def find_equal(self, content_hash: int, played_at: int | None) -> str | None:
        """Finds the id of an unassigned play with `content_hash`, preferring one that is not voided."""
        time_condition = "?2 IS NULL" if played_at is None else "played_at = ?2"
        found = self._execute(
            "SELECT id FROM earlier WHERE assigned_to IS NULL AND content_hash = ?1 AND voided IN (0, 1) "
            f"AND {time_condition} ORDER BY voided LIMIT 1",
            [content_hash, played_at],
        ).fetchone()
        return found and found[0]

    def create_near_indexes(self) -> None:
        self._connection.executescript(_NEAR_INDEXES)

    def find_near(self, player: str, score: int, played_at: int | None) -> tuple[str, int, bool] | None:
        """Finds the player's open play with the nearest score, among those that share a dated row's time or score.

        Returns its id, its time and whether it was moderated, and closes it to other rows.
        """
        values = {"player": player, "score": score, "time": played_at}
        statements, limit = (_NEAR_UNDATED, 1) if played_at is None else (_NEAR_DATED, NEAR_CANDIDATES)
        found = [row for statement in statements for row in self._execute(f"{statement} LIMIT {limit}", values)]
        if not found:
            return None
        play_id, _, time, is_moderated = min(found, key=lambda row: (row[2] != played_at, abs(row[1] - score)))
        self._execute("UPDATE earlier SET is_open = 0 WHERE id = ?", [play_id])
        return play_id, time, bool(is_moderated)

    def count_missing(self) -> tuple[int, int]:
        """Counts the unassigned replaced plays: those that the file's name references, and those to be voided."""
        referenced, voided = self._execute(
            "SELECT total(is_referenced), total(would_void) FROM earlier WHERE is_replaced AND assigned_to IS NULL"
        ).fetchone()
        return int(referenced), int(voided)

    def iter_missing_ids(self) -> Iterator[str]:
        """Yields the ids of the unassigned replaced plays, ordered by player."""
        statement = "SELECT id FROM earlier WHERE is_replaced AND assigned_to IS NULL ORDER BY player"
        return (play_id for (play_id,) in self._execute(statement))


class DiskSorter:
    """Sorts values by their keys, and then by insertion order."""

    def __init__(self) -> None:
        self._connection = _open_temporary_database("CREATE TABLE pairs (key TEXT, value TEXT);")

    def close(self) -> None:
        self._connection.close()

    def add_pairs(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._connection.executemany("INSERT INTO pairs VALUES (?, ?)", pairs)

    def read_values(self) -> Iterator[str]:
        return (value for (value,) in self._connection.execute("SELECT value FROM pairs ORDER BY key, rowid"))


class RowSorter:
    """Groups rows by match, on disk."""

    def __init__(self) -> None:
        self._connection = _open_temporary_database(
            "CREATE TABLE rows (match TEXT, caseless TEXT, number INT, played_at INT, content BLOB);"
        )

    def close(self) -> None:
        self._connection.close()

    def add_row(self, match: str, caseless: str, number: int, played_at: int | None, content: bytes) -> None:
        self._connection.execute(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?)", (match, caseless, number, played_at, content)
        )

    def find_case_conflict(self) -> tuple[bytes, bytes] | None:
        """Finds the contents of two rows of one time whose match keys differ only in letter case."""
        return self._connection.execute(
            "SELECT first_content, content FROM (SELECT number, match, content, "
            "first_value(match) OVER same_key AS first, "
            "first_value(content) OVER same_key AS first_content FROM rows "
            "WINDOW same_key AS (PARTITION BY caseless, played_at ORDER BY number)) WHERE match <> first "
            "ORDER BY number"
        ).fetchone()

    def iter_by_match(self) -> Iterator[tuple[str, bytes]]:
        """Yields each row's match and content. Matches come by time, the undated last, and then by their first row."""
        return self._connection.execute(
            "SELECT match, content FROM rows WINDOW same_match AS (PARTITION BY match) "
            "ORDER BY min(played_at) OVER same_match NULLS LAST, min(number) OVER same_match, number"
        )
