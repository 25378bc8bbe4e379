"""Routing a read to Redis or SQL, streaming a ranking, and detecting that it changed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import NamedTuple

from django.db import OperationalError, connection

from rankings.engine.board_cache import StaleBoardError
from rankings.engine.counters import count_sql_fallback
from rankings.engine.read.selection import Selection
from rankings.engine.read.sql_reader import SqlReader
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.redis.reader import BoardUncheckedError, RankingNotLoadedError
from rankings.engine.sql.database import Database, open_snapshot
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.engine.sql.standings import iter_members, read_ranking_state
from rankings.engine.sync import journal_sync, retention
from rankings.engine.sync.loading import load_ranking
from rankings.rules import clock
from rankings.rules.problems import Unavailable
from rankings.rules.windows import Reader

# A ranking up to this size is loaded by the read that misses it. An archived one is read from SQL instead.
INLINE_LOAD_LIMIT = 2_000
# Above this size, each process runs one SQL read at a time, with a deadline.
SMALL_RANKING_LIMIT = 20_000
SEMAPHORE_TIMEOUT_SECONDS, DEADLINE_SECONDS = 0.5, 5

_scan_semaphore = threading.Semaphore()


class NotInRedis(Unavailable):
    code = "loading"


def read_ranking[T](selection: Selection, query: Callable[[Reader], T], *, forbid_scan: bool = False) -> T:
    """Runs `query` on Redis, or else on SQL. With `cheaply`, raises NotInRedis instead of scanning a large ranking."""
    if not selection.is_complete:
        selection.check_readable()
    selection.board.was_read = True
    try:
        for _ in range(4):
            try:
                return query(selection.redis.skip_sql_check() if should_serve_unchecked() else selection.redis)
            except BoardUncheckedError:
                # Inside a transaction, the journal may show entries that will never be committed.
                if connection.in_atomic_block:
                    break
                if journal_sync.apply_journal(selection.board) != selection.board.revision:
                    raise StaleBoardError from None
            except RankingNotLoadedError:
                if not _try_load_ranking(selection):
                    break
    except RedisUnavailableError:
        pass
    count_sql_fallback()
    return read_from_sql(selection, query, selection.keep_top, forbid_scan=forbid_scan)


def _try_load_ranking(selection: Selection) -> bool:
    """Loads a small ranking, or queues the load of a large one. Returns whether it is now in Redis."""
    state = read_ranking_state(Database(), selection.board.id, selection.ranking.name)
    if state.total > INLINE_LOAD_LIMIT:
        journal_sync.request_load(selection.board, state.id)
        return False
    if not state.id or retention.is_archive(selection.period, clock.get_time()) or connection.in_atomic_block:
        return False
    return load_ranking(selection.board, selection.ranking)


def read_from_sql[T](
    selection: Selection, query: Callable[[Reader], T], keep_top: int | None, *, forbid_scan: bool = False
) -> T:
    with Database().read_snapshot(DEADLINE_SECONDS) as database:
        state = read_ranking_state(database, selection.board.id, selection.ranking.name)
        if state.revision != selection.board.revision:
            raise StaleBoardError
        with _acquire_scan_slot(forbid_scan) if state.total > SMALL_RANKING_LIMIT else nullcontext():
            return query(SqlReader(database, state, selection.order, keep_top))


@contextmanager
def _acquire_scan_slot(cheaply: bool) -> Iterator[None]:
    busy_error = NotInRedis("This ranking is not in Redis just now, and SQL is busy. Try again shortly.", retry_after=2)
    if cheaply or not _scan_semaphore.acquire(timeout=SEMAPHORE_TIMEOUT_SECONDS):
        raise busy_error
    try:
        yield
    except OperationalError as error:
        raise busy_error from error
    finally:
        _scan_semaphore.release()


class RankingVersion(NamedTuple):
    number: int  # of the board's last journal entry
    total: int
    is_cheap_to_read: bool  # False while each read would scan a large ranking in SQL


def get_ranking_version(selection: Selection) -> RankingVersion:
    try:
        total, number, _ = read_ranking(selection, lambda reader: reader.find_positions([]), forbid_scan=True)
    except NotInRedis:
        state = read_ranking_state(Database(), selection.board.id, selection.ranking.name)
        return RankingVersion(state.number, state.total, is_cheap_to_read=False)
    return RankingVersion(number, total, is_cheap_to_read=True)


def count_listed_entries(selection: Selection, total: int) -> int:
    return min(selection.keep_top or total, total)


Ranked = Iterator[tuple[int, bytes]]


@contextmanager
def stream_ranking(selection: Selection) -> Iterator[tuple[int, Ranked]]:
    """Yields the total and an iterator of (rank, member), which `build_entries` decodes."""
    selection.check_readable()
    with open_snapshot() as database:
        state = read_ranking_state(database, selection.board.id, selection.ranking.name)
        if state.revision != selection.board.revision:
            raise StaleBoardError
        yield state.total, selection.order.assign_ranks(chain.from_iterable(iter_members(database, state.id)))
