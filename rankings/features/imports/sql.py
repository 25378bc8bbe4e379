"""The statements that imports run, and a snapshot for index lookups outside a write transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

from rankings.engine.sql.bulk import Delete, Insert, Lookup, Update, Write
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import read_board_state
from rankings.engine.sql.log import ID_CONDITION, ID_KEY

_CONTENT = "player_id, score, decimals, played_at, attempts, team, details, metadata, age_seconds"
_HAS_VOID_MARKER = "EXISTS (SELECT 1 FROM rankings_withdrawal WHERE play_key = rankings_play.id)"
_IMPORTED = f"rankings_play.id, play_id, source, voided, {_HAS_VOID_MARKER}, original IS NOT NULL, stamped, {_CONTENT}"

# `source IS NOT NULL` would let PostgreSQL walk the index of imported plays, which looks empty before a first import.
IMPORTED_BY_ID = Lookup("rankings_play", ID_KEY, _IMPORTED, f"AND coalesce(source, 0) > 0 AND {ID_CONDITION}")
SECONDARY_PLAYS = Lookup("rankings_play", "match bigint", "rankings_play.id, match, player_id")
REWRITE_PLAYS = Update(
    "rankings_play",
    "id bigint, player_id text, score bigint, decimals smallint, played_at bigint, attempts bigint, team text, "
    "details text, metadata text, age_seconds bigint",
)


class _RaiseLatest(Write):
    def build_sql(self, is_postgres: bool, first: int = 1) -> str:
        board, player, time = self.list_value_expressions(is_postgres)
        source = f"FROM {self.build_unnest_sql(first)}" if is_postgres else ""
        where = f"board_id = {board} AND player_id = {player} AND latest_at < {time}"
        return f"UPDATE rankings_play SET latest_at = {time} {source} WHERE {where}"


RAISE_LATEST = _RaiseLatest("board_id bigint, player_id text, latest_at bigint")

_LAST_RENAMER = "SELECT source_id FROM rankings_importrename WHERE player_id = c0 ORDER BY id DESC LIMIT 1"
NAMES_BY_PLAYER = Lookup("players_player", "id text", f"id, name, named_at, ({_LAST_RENAMER})")
INSERT_RENAMES = Insert(
    "rankings_importrename",
    "source_id bigint, player_id text, old_name text, old_named_at bigint, new_name text, created_at bigint",
)

REFERENCES_BY_PLAY = Lookup("rankings_hold", "play_key bigint", "play_key, holder_id, dropped, content")
PUT_REFERENCES = Insert(
    "rankings_hold",
    "play_key bigint, holder_id bigint, dropped boolean, content text, player text",
    "(play_key, holder_id) DO UPDATE SET dropped = excluded.dropped, content = excluded.content, "
    "player = excluded.player",
)

INSERT_VOID_MARKERS = Insert(
    "rankings_withdrawal", "play_key bigint, cause_id bigint", "(play_key) DO UPDATE SET cause_id = excluded.cause_id"
)
DELETE_VOID_MARKERS = Delete("rankings_withdrawal", "play_key bigint")


@contextmanager
def open_index_snapshot(board_id: int) -> Iterator[Database]:
    """Disables sequential scans: the write path shares these plans, and one made for a small table would scan."""
    with Database().read_snapshot() as database:
        read_board_state(database, board_id)
        yield database
