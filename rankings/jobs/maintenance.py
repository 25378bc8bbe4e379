"""Jobs that synchronize, trim and evict rankings in Redis, and prune the journal."""

import logging

from django.db import InterfaceError, OperationalError
from django.db.models import F, QuerySet

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.redis import job_leases, journal, maintenance
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sync import job_queue, journal_sync, retention
from rankings.engine.sync.loading import get_resident_rankings, load_ranking, needs_loading, to_ranking_ref
from rankings.engine.sync.purging import delete_in_batches
from rankings.models import Board, JournalEntry, Ranking
from rankings.models.fields import NUMBER_BITS, get_packed_range
from rankings.registry import collect_items
from rankings.rules import clock
from rankings.rules.periods import MINUTE

JOURNAL_RETENTION = 2 * MINUTE
MIN_COMPACTION_ROWS = 100_000
# The subjects of `sync_boards`.
CHANGED_BOARDS, ALL_BOARDS = 0, 1

logger = logging.getLogger(__name__)


def find_unsynced_boards() -> QuerySet[Board]:
    return Board.objects.exclude(synced_entry=F("counters__number")).order_by("pk")


def find_boards_to_trim() -> QuerySet[Board]:
    return find_unsynced_boards().filter(rule_fields__keep_top__gt=0)


def sync_boards(selection: int) -> None:
    """Applies the journal to Redis. `selection` is CHANGED_BOARDS or ALL_BOARDS."""
    boards = Board.objects.order_by("pk") if selection == ALL_BOARDS else find_unsynced_boards()
    synced_boards = []
    for pk, uid, journal_number, token, keep_top in boards.values_list(
        "pk", "uid", "counters__number", "counters__token", "rule_fields__keep_top"
    ):
        try:
            if journal.get_position(uid) != (journal_number, token) and (board := board_cache.get_by_id(pk)):
                journal_sync.apply_journal(board)
        except RedisUnavailableError, OperationalError, InterfaceError:
            raise
        except Exception:
            logger.exception("Applying the journal failed for board_id=%s", pk)
            continue
        if not keep_top:
            synced_boards.append(Board(pk=pk, synced_entry=journal_number))
        elif selection == ALL_BOARDS:
            # Restoring an old Redis snapshot may have undone a trim that `synced_entry` records as done.
            job_queue.enqueue_job("trim_board", pk)
    Board.objects.bulk_update(synced_boards, ["synced_entry"], batch_size=200)


def trim_board(board_id: int) -> None:
    """Trims each ranking to `keep_top` plus its margin, and reloads any that has too few entries."""
    journal_number = Board.objects.filter(pk=board_id).values_list("counters__number", flat=True).first()
    board = board_cache.get_by_id(board_id)
    if journal_number is None or not board or not (keep_top := board.rules.keep_top):
        return
    max_entry_count = retention.get_max_entry_count(keep_top)
    rankings = list(get_resident_rankings(board_id).filter(total__gt=keep_top))
    # Trim first: at `maxmemory` Redis allows nothing else, and it frees memory for the journal.
    sizes = [_trim_ranking(board, ranking, max_entry_count) for ranking in rankings]
    journal_sync.apply_journal(board)
    for ranking, size in zip(rankings, sizes, strict=True):
        is_loaded = _trim_ranking(board, ranking, max_entry_count) is not None
        if size and size > max(4 * max_entry_count, MIN_COMPACTION_ROWS):
            # Reload it, because Redis is slow to free the hash tables of a set that has shrunk.
            load_ranking(board, to_ranking_ref(ranking))
        elif is_loaded and needs_loading(board, to_ranking_ref(ranking)):
            journal_sync.request_load(board, ranking.pk)
    Board.objects.filter(pk=board_id).update(synced_entry=journal_number)


def _trim_ranking(board: BoardSnapshot, ranking: Ranking, max_entry_count: int) -> int | None:
    """Trims one ranking in Redis. Returns its size before that, or None if it is not loaded."""
    if not (marker := maintenance.read_marker(board.uid, ranking.name, board.order)):
        return None
    maintenance.trim_ranking(board.uid, ranking.name, board.order, max_entry_count)
    return marker.size


def find_evictable_rankings(now: int) -> QuerySet[Ranking]:
    return Ranking.objects.filter(leaves_at__lte=now)


def evict_rankings() -> None:
    """Drops the rankings of ended periods from Redis. They remain readable from SQL."""
    evictable = find_evictable_rankings(clock.get_time())
    while rows := list(evictable.values_list("pk", "board__uid", "name")[:500]):
        for _, uid, name in rows:
            maintenance.drop_rankings(uid, [name])
        evictable.filter(pk__in=[pk for pk, *_ in rows]).update(leaves_at=None)


def delete_expired_rows() -> None:
    """Deletes old journal entries, and runs each feature's cleanups."""
    expired_entries = JournalEntry.objects.filter(written_at__lt=clock.get_time() - JOURNAL_RETENTION)
    for board_id in expired_entries.values_list(F("pk").bitrightshift(NUMBER_BITS), flat=True).distinct():
        # A running load needs every entry since its snapshot.
        if not job_leases.is_leased("load_rankings", board_id):
            delete_in_batches(expired_entries.filter(pk__range=get_packed_range(board_id)), 500)
    for cleanup in collect_items("jobs", "CLEANUPS"):
        cleanup()
