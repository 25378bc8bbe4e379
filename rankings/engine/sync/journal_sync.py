"""Applying the journal to Redis.

A retry, a crash between commit and apply, a failover and a restored snapshot all leave Redis at some journal
position.
If the journal has the entries after it, they are applied. Otherwise the board starts a new epoch and is reloaded.
"""

from collections.abc import Sequence

import msgspec

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.redis import job_leases, journal
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.redis.journal import ChangeSet, JournalPosition, RankingDelta
from rankings.engine.sql.database import Database
from rankings.engine.sql.journal import read_journal_end, read_journal_entries
from rankings.engine.sync import job_queue

# Beyond this many entries, reloading is faster than applying them.
MAX_CATCH_UP_ENTRIES = 1000
EVERY_RANKING = -1

decode_changes = msgspec.msgpack.Decoder(tuple[str, list[RankingDelta]]).decode


def serialize_changes(entry: ChangeSet) -> bytes:
    return msgspec.msgpack.encode((entry.revision, entry.sections))


def publish_entries(board: BoardSnapshot, entries: Sequence[ChangeSet]) -> bool:
    """Applies committed `entries`. Returns False if Redis could not be updated."""
    try:
        if not entries or not all(journal.apply_entry(board.uid, entry) for entry in entries):
            apply_journal(board)
    except RedisUnavailableError:
        return False
    return True


def read_entries_after(board_id: int, start: JournalPosition) -> list[ChangeSet]:
    """Returns the entries after `start`, or none unless the first one's predecessor has the token of `start`."""
    first = start.number + 1
    entries = [
        ChangeSet(number, token, previous, *decode_changes(changes))
        for number, token, previous, changes in read_journal_entries(
            Database(), board_id, first, first + MAX_CATCH_UP_ENTRIES
        )
    ]
    return entries if entries and (entries[0].number, entries[0].previous) == (first, start.token) else []


def apply_journal(board: BoardSnapshot) -> str | None:
    """Advances Redis at least to SQL's current position. Returns the board's revision, or None if it was purged."""
    target_number = None
    for _ in range(10):
        # Read Redis first: every entry that it has applied was then committed before the SQL query.
        redis_position = journal.get_position(board.uid)
        if not (end := read_journal_end(Database(), board.id)):
            return None
        number, token, revision, last_sequence_number = end
        target_number = number if target_number is None else min(target_number, number)
        entries = (
            read_entries_after(board.id, redis_position)
            if redis_position and 0 < number - redis_position.number <= MAX_CATCH_UP_ENTRIES
            else []
        )
        if redis_position and (
            redis_position == (number, token) or (entries and redis_position.number >= target_number)
        ):
            journal.mark_board_checked(board.uid)
            return revision
        for entry in entries:
            journal.apply_entry(board.uid, entry)  # a no-op if another process applied it first
        if (
            not entries
            and journal.start_epoch(board.uid, redis_position, JournalPosition(number, token), revision)
            and last_sequence_number
        ):
            request_load(board, EVERY_RANKING)
    raise RedisUnavailableError(f"Redis did not reach journal entry {target_number} of board_id={board.id}.")


def request_load(board: BoardSnapshot, ranking_id: int) -> None:
    job_leases.enqueue_load(board.uid, ranking_id)
    job_queue.enqueue_job("load_rankings", board.id)
