"""The lock order: players first, in one statement, then boards by id. SQLite has one writer, and needs neither.

Writing a play locks its player shared; hiding, renaming and erasing lock them exclusively. Players are locked by
stripe, with advisory locks, so that one who has no row yet can be locked too, and a lock writes nothing.
"""

from collections.abc import Collection, Iterable
from zlib import crc32

from django.db import OperationalError
from psycopg.errors import QueryCanceled

from rankings.engine.sql.bulk import Lookups, run_with_prefetch
from rankings.engine.sql.database import Database, Row
from rankings.engine.sql.lock_timeouts import LockTimeout, get_lock_timeout_ms
from rankings.engine.sql.pipeline import Statement

STRIPES = 64
_LOCK_NAMESPACE = 0x62616E7A  # distinguishes these advisory locks from other applications'
_LOCK_STRIPES = (
    "SELECT count(pg_advisory_xact_lock{}(" + str(_LOCK_NAMESPACE) + ", stripe)) FROM unnest($1::int[]) AS stripe"
)
# Every statement under a board lock probes an index. A plan made while a table was tiny would go on scanning it.
_SET_PLANNER = "set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)"
_STATE_COLUMNS = "number, token, revision, arrivals, written_at, earliest_at, latest_at"
# `lock_timeout` restarts for each lock that a statement waits for, so `statement_timeout` bounds the total.
_SET_TIMEOUT = "SELECT set_config('statement_timeout', $1, true), set_config('lock_timeout', $1, true)"
_RESET_TIMEOUT = "set_config('statement_timeout', NULL, true)"
# A node that hangs or is cut off must not keep the board locked.
_SET_IDLE_TIMEOUT = "set_config('idle_in_transaction_session_timeout', '60s', true)"
_LOCK_BOARD = (
    f"SELECT {_STATE_COLUMNS}, {_SET_PLANNER}, {_SET_IDLE_TIMEOUT}, {_RESET_TIMEOUT} FROM rankings_head "
    f"WHERE board_id = $2 AND ({_LOCK_STRIPES.format('_shared')}) >= 0 FOR NO KEY UPDATE"
)
_LOCK_BOARDS = (
    f"SELECT board_id, {_STATE_COLUMNS}, {_SET_PLANNER}, {_SET_IDLE_TIMEOUT}, {_RESET_TIMEOUT} FROM rankings_head "
    f"WHERE board_id = ANY($2::bigint[]) AND ({_LOCK_STRIPES.format('_shared')}) >= 0 "
    "ORDER BY board_id FOR NO KEY UPDATE"
)


def _encode_stripes(players: Iterable[str] | None) -> str:
    stripes = range(STRIPES) if players is None else sorted({crc32(player.encode()) % STRIPES for player in players})
    return "{" + ",".join(map(str, stripes)) + "}"


def lock_players(database: Database, players: Iterable[str]) -> None:
    if database.is_postgres:
        _wait_for_lock(
            database,
            Statement(f"SELECT ({_LOCK_STRIPES.format('')}), {_RESET_TIMEOUT}", [_encode_stripes(players)]),
            {},
        )


def lock_board(
    database: Database, board_id: int, players: Iterable[str] | None, prefetch: Lookups | None = None
) -> Row | None:
    """Acquires shared locks on `players` (all if None), then the board lock. Returns the board state's row."""
    if not database.is_postgres:
        return read_board_state(database, board_id)
    rows = _wait_for_lock(database, Statement(_LOCK_BOARD, (_encode_stripes(players), board_id)), prefetch or {})
    return rows[0][:7] if rows else None


def lock_boards(database: Database, board_ids: Collection[int], players: Iterable[str]) -> dict[int, Row]:
    """Acquires shared locks on `players`, then the board locks, under one timeout. Returns board states by id."""
    if not database.is_postgres:
        return {board_id: state for board_id in board_ids if (state := read_board_state(database, board_id))}
    ids = "{" + ",".join(map(str, board_ids)) + "}"
    return {
        row[0]: row[1:8]
        for row in _wait_for_lock(database, Statement(_LOCK_BOARDS, (_encode_stripes(players), ids)), {})
    }


def _wait_for_lock(database: Database, lock_statement: Statement, prefetch: Lookups) -> list[Row]:
    try:
        return run_with_prefetch(
            database, [Statement(_SET_TIMEOUT, [str(get_lock_timeout_ms())]), lock_statement], prefetch
        )
    except OperationalError as error:
        if isinstance(error.__cause__, QueryCanceled):
            raise LockTimeout from error
        raise


def read_board_state(database: Database, board_id: int) -> Row | None:
    planning = f", {_SET_PLANNER}" if database.is_postgres else ""
    rows = database.fetch_rows(f"SELECT {_STATE_COLUMNS}{planning} FROM rankings_head WHERE board_id = $1", board_id)
    return rows[0][:7] if rows else None
