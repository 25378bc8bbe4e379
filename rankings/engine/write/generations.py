"""Assigns generations to the rankings that a rebuild builds beside the served ones, and swaps them in."""

from contextlib import suppress

import msgspec
from django.db.models import Q, QuerySet

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.hooks import run_after_layout_change
from rankings.engine.redis import maintenance
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sync import job_queue, journal_sync, retention
from rankings.engine.sync.loading import load_ranking, needs_loading, to_ranking_ref
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.models import Board, BoardState, Ranking, Rebuild, SeasonBoard
from rankings.rules.layouts import Layout
from rankings.rules.scopes import MERGED, TEAMS, Scope

# A smaller ranking is loaded inline by the first read that misses it.
MIN_PRELOAD_ENTRIES = 2_000


def assign_generations(board_tx: BoardTransaction) -> tuple[Layout, Layout]:
    """Assigns new generations to what the just-saved rules and seasons alter. Returns the served and new layouts.

    It discards the rankings that an unfinished rebuild has built.
    """
    served = board_tx.board
    discard_built_rankings(served.id)
    rules = Board.objects.get(pk=served.id).rules
    links = SeasonBoard.objects.filter(board_id=served.id, counted=False).select_related("season")
    uncounted = {link.season.period for link in links}
    moved = [season.ranking for period, season in served.seasons.items() if season.counted and period in uncounted]
    earlier = msgspec.structs.replace(served.layout, spans={ranking.name: ranking.period[2:] for ranking in moved})
    # The journal's next number has never named a generation of this board.
    new_generation = board_tx.journal_number + 1
    layout = earlier.derive_next_layout(rules, uncounted, new_generation)
    # A scope has no generation of its own, so a re-added one must not reuse its rankings that await the purge.
    retired = Ranking.objects.filter(board_id=served.id, retired=True)
    if not served.is_readable or _filter_by_scopes(retired, layout.list_extra_scopes(earlier)).exists():
        layout = Layout(rules, new_generation)
    Board.objects.filter(pk=served.id).update(generation=layout.generation)
    BoardState.objects.filter(pk=served.id).update(generations=layout.generations or None)
    return earlier, layout


def discard_built_rankings(board_id: int) -> None:
    if _filter_built_rankings(board_id).update(retired=True):
        job_queue.enqueue_on_commit("purge_board", board_id)


def trim_built_rankings(board_tx: BoardTransaction) -> None:
    """Trims the unserved rankings that the committed `board_tx` added to, so that a rebuild respects `keep_top`."""
    board = board_tx.board.building
    if not board or not (keep_top := board.rules.keep_top):
        return
    max_entry_count = retention.get_max_entry_count(keep_top)
    with suppress(RedisUnavailableError):
        for changes in board_tx.ranking_changes.values():
            if changes.board is board and changes.total > max_entry_count:
                maintenance.trim_ranking(board.uid, changes.ranking.name, board.order, max_entry_count)


def load_built_rankings(served: BoardSnapshot) -> None:
    """Loads the built rankings that Redis has lost. It received the others through the journal."""
    if not (board := served.building):
        return
    running = Q(ends_at=None) | Q(leaves_at__isnull=False)
    with suppress(RedisUnavailableError):
        journal_sync.apply_journal(served)
        for ranking in _filter_built_rankings(board.id).filter(running, total__gt=MIN_PRELOAD_ENTRIES):
            if needs_loading(board, to_ranking_ref(ranking)):
                load_ranking(board, to_ranking_ref(ranking))


def swap_layout(board_tx: BoardTransaction, earlier: Layout, layout: Layout) -> None:
    """Serves the rankings that have been built, and retires those that the new layout does not keep."""
    board_id = board_tx.board.id
    served = Ranking.objects.filter(board_id=board_id, retired=False).exclude(scope=MERGED.text)
    periods = served.order_by().values_list("period", flat=True).distinct()
    replaced = [period for period in periods if not earlier.has_same_period(layout, period)]
    for start in range(0, len(replaced), 500):
        served.filter(period__in=replaced[start : start + 500]).update(retired=True)
    _filter_by_scopes(served, earlier.list_extra_scopes(layout)).update(retired=True)
    for name, season in board_tx.board.latest.seasons.items():
        # A season whose dates changed again without affecting any play has not restarted the rebuild.
        _, _, starts_at, ends_at = season.ranking.period
        _filter_built_rankings(board_id).filter(period=name).update(starts_at=starts_at, ends_at=ends_at)
    _filter_built_rankings(board_id).update(retired=False)
    if layout.generation != earlier.generation or layout.rules.calendar != earlier.rules.calendar:
        run_after_layout_change(board_tx)
    SeasonBoard.objects.filter(board_id=board_id).update(counted=True)
    Rebuild.objects.filter(board_id=board_id).update(earlier=None, hides_board=False)
    job_queue.enqueue_on_commit("purge_board", board_id)
    board_tx.bump_revision()


def _filter_built_rankings(board_id: int) -> QuerySet[Ranking]:
    return Ranking.objects.filter(board_id=board_id, retired=None)


def _filter_by_scopes(rankings: QuerySet[Ranking], scopes: list[Scope]) -> QuerySet[Ranking]:
    """Filters `rankings` to `scopes`. A segment's scope matches any value of that segment."""
    condition = Q(pk__in=[])
    for scope in scopes:
        # A range, since LIKE ignores case on SQLite. ";" follows ":".
        of_segment = Q(scope__gte=f"{scope.segment}:", scope__lt=f"{scope.segment};")
        condition |= Q(scope=TEAMS.text) if scope.of_teams else of_segment
    return rankings.filter(condition)
