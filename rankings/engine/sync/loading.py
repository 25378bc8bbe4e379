"""Loading rankings from SQL into Redis, concurrently with writes."""

from collections.abc import Iterable
from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Q, QuerySet, Sum

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.redis import job_leases, maintenance
from rankings.engine.redis.journal import JournalPosition
from rankings.engine.redis.staging import StagedRanking, StagingLostError, stage_ranking
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_board
from rankings.engine.sql.standings import iter_members, read_ranking_state
from rankings.engine.sync import journal_sync, retention
from rankings.engine.sync.throttling import iter_throttled
from rankings.models import Ranking
from rankings.rules import clock
from rankings.rules.periods import Period, to_micros
from rankings.rules.scopes import Scope


def to_ranking_ref(ranking: Ranking) -> RankingRef:
    starts_at, ends_at = (bound and to_micros(bound) for bound in (ranking.starts_at, ranking.ends_at))
    return RankingRef(ranking.name, Period(ranking.period, "", starts_at, ends_at), Scope.from_text(ranking.scope))


def get_resident_rankings(board_id: int) -> QuerySet[Ranking]:
    """Finds a board's rankings that may be in Redis."""
    return Ranking.objects.filter(Q(ends_at=None) | Q(leaves_at__isnull=False), board_id=board_id, retired=False)


def load_ranking(board: BoardSnapshot, ref: RankingRef, *, throttled: bool = False) -> bool:
    """Stages a snapshot, applies the journal to it and publishes it. Returns False if Redis or the journal lost a
    part.

    `throttled` halves the rate, for a ranking that no reader is waiting for.
    """
    keep_top = board.rules.keep_top
    with suppress(StagingLostError), stage_ranking(board.uid, ref.name, board.order) as staging:
        with Database().read_snapshot() as database:
            state = read_ranking_state(database, board.id, ref.name)
            position = JournalPosition(state.number, state.token)
            batches = iter_members(database, state.id)
            staging.add_members(
                iter_throttled(batches) if throttled else batches,
                position,
                keep_top and retention.get_max_entry_count(keep_top),
            )
        position = _apply_journal_to_staging(board, staging, position, max_backlog=20)
        with transaction.atomic():
            lock_board(Database(), board.id, ())
            now = clock.get_time()
            leaves_at = retention.get_eviction_time(ref.period, now)
            if not Ranking.objects.filter(pk=state.id).exclude(retired=True).update(leaves_at=leaves_at):
                return False
            _apply_journal_to_staging(board, staging, position, max_backlog=1)
            journal_sync.apply_journal(board)
            staging.publish_ranking(retention.get_key_expiry(ref.period, now))
        return True
    return False


def _apply_journal_to_staging(
    board: BoardSnapshot, staging: StagedRanking, position: JournalPosition, max_backlog: int
) -> JournalPosition:
    while True:
        entries = journal_sync.read_entries_after(board.id, position)
        for entry in entries:
            staging.apply_entry(entry)
            position = JournalPosition(entry.number, entry.token)
        if len(entries) < max_backlog:
            return position


def needs_loading(board: BoardSnapshot, ref: RankingRef) -> bool:
    """Returns whether the ranking is missing from Redis, or its trimmed top has too few entries left."""
    marker = maintenance.read_marker(board.uid, ref.name, board.order)
    if marker is None:
        return True
    keep_top = board.rules.keep_top
    return marker.size < (min(marker.total, retention.get_min_entry_count(keep_top)) if keep_top else marker.total)


def load_missing_rankings(board_id: int) -> None:
    """Loads a board's missing rankings one at a time, those that readers requested first."""
    current_ranking_ids: list[int] = []
    while (board := board_cache.get_by_id(board_id)) and board.slug:
        if not (
            ranking_id := job_leases.pop_load_request(board.uid) or (current_ranking_ids and current_ranking_ids.pop(0))
        ):
            return
        journal_sync.apply_journal(board)
        if ranking_id == journal_sync.EVERY_RANKING:
            current_ranking_ids = _prepare_reload(board)
        else:
            _load_if_missing(board, Ranking.objects.filter(pk=ranking_id, board_id=board.id, retired=False))


def _prepare_reload(board: BoardSnapshot) -> list[int]:
    """Drops the rankings of an earlier epoch, and returns the ids of those that a play's reply needs.

    The others are loaded when they are read.
    """
    rankings = dict(get_resident_rankings(board.id).values_list("name", "pk"))
    for name in rankings:
        # Keys from a restored snapshot may contain players who have since been erased.
        if maintenance.read_marker(board.uid, name, board.order) is None:
            maintenance.drop_rankings(board.uid, [name])
    return [rankings[ref.name] for ref in board.list_rankings_at(clock.get_time()) if ref.name in rankings]


def _load_if_missing(board: BoardSnapshot, rankings: Iterable[Ranking]) -> None:
    for ranking in rankings:
        ref = to_ranking_ref(ranking)
        if needs_loading(board, ref) and _fits_archive_budget(ranking, ref):
            load_ranking(board, ref)


def _fits_archive_budget(ranking: Ranking, ref: RankingRef) -> bool:
    """Returns whether `ranking` may be loaded. Archives share ARCHIVE_ENTRIES, so that a crawler cannot fill Redis."""
    now = clock.get_time()
    if ranking.leaves_at or not retention.is_archive(ref.period, now):
        return True
    archives = Ranking.objects.filter(leaves_at__isnull=False, ends_at__lte=now - retention.RETENTION_PERIOD)
    loaded = archives.aggregate(entries=Sum("total", default=0), count=Count("pk"))
    return not loaded["count"] or loaded["entries"] + ranking.total <= settings.ARCHIVE_ENTRIES
