"""Rebuilds a board from its log, beside live writes. Each batch is a transaction, so it can resume after any one."""

from collections.abc import Callable

import msgspec
from django.db.models import Exists, OuterRef

from rankings.engine import board_cache
from rankings.engine.redis import maintenance
from rankings.engine.sql import log
from rankings.engine.sync import job_queue
from rankings.engine.sync.loading import get_resident_rankings, load_ranking, to_ranking_ref
from rankings.engine.write import generations
from rankings.engine.write.batch_sizing import BatchSizer
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.recompute import recompute_standings
from rankings.models import Play, Ranking, Rebuild, Standing
from rankings.rules.layouts import Layout
from rankings.rules.problems import Conflict, Invalid
from rankings.rules.scopes import MERGED, TEAMS

# A board with no more plays than this is rebuilt before the reply.
INLINE_REBUILD_LIMIT = 20_000


def begin_rebuild(board_tx: BoardTransaction, *, force: bool = False) -> None:
    """Starts building the rankings that the just-saved rules and seasons require, beside the served ones.

    A running rebuild restarts. With `force`, the served rankings are recomputed too. Call `continue_rebuild` once
    `board_tx` has closed.
    """
    served = board_tx.board
    earlier, layout = generations.assign_generations(board_tx)
    force = force or bool(served.rebuild and served.rebuild.mends)
    Rebuild(
        board_id=served.id, earlier=msgspec.to_builtins(earlier), hides_board=not served.is_readable, mends=force
    ).save()
    board_tx.bump_revision()
    keeps_generations = (layout.generation, layout.generations) == (earlier.generation, earlier.generations)
    if keeps_generations and not layout.list_extra_scopes(earlier):
        generations.swap_layout(board_tx, earlier, layout)
        Rebuild.objects.filter(board_id=served.id, mends=False).delete()


def continue_rebuild(board_tx: BoardTransaction) -> None:
    """Runs the rebuild now if the board has at most INLINE_REBUILD_LIMIT plays, and otherwise queues a job."""
    if board_tx.last_sequence_number <= INLINE_REBUILD_LIMIT:
        run_rebuild(board_tx.board.id)
    else:
        job_queue.enqueue_on_commit("refold_board", board_tx.board.id)


def run_rebuild(board_id: int, progress: Callable[[int], object] | None = None) -> None:
    """Runs a board's rebuild to its end. `progress` is called with the number of plays in each batch."""
    batch_sizer = BatchSizer()
    while rebuild := Rebuild.objects.filter(board_id=board_id, error="").first():
        if rebuild.folded and (board := board_cache.get_by_id(board_id)):
            board.latest.strategy.finish_pending_jobs(board_id)
            generations.load_built_rankings(board)
            _finish_rebuild(board_id, board.latest.layout)
            continue
        try:
            batch_size = rebuild_batch(board_id, batch_sizer)
        except Invalid as problem:
            _stop_rebuild(rebuild, problem)
        else:
            if progress and not rebuild.of_teams:
                progress(batch_size)


def rebuild_batch(board_id: int, batch_sizer: BatchSizer) -> int:
    """Recomputes the next players or teams. Returns the approximate number of plays covered."""
    with open_board_transaction(board_id, players=None) as board_tx:
        board, database = board_tx.board, board_tx.database
        if not (rebuild := Rebuild.objects.filter(board_id=board_id, error="", folded=False).first()):
            return 0
        if not board.latest.strategy.aggregates_plays:
            return _request_rebuild_jobs(board_tx, rebuild)
        batch_size = batch_sizer.get_batch_size(board.latest, board_tx.last_sequence_number)
        if entrants := log.list_next_entrants(database, board_id, rebuild.after, batch_size, of_teams=rebuild.of_teams):
            recompute_standings(
                board_tx, entrants, of_teams=rebuild.of_teams, only=None if rebuild.mends else board.building
            )
            rebuild.after = entrants[-1]
        # Checked in the same transaction, or a steady stream of new entrants could prevent the end.
        if not log.list_next_entrants(database, board_id, rebuild.after, 1, of_teams=rebuild.of_teams):
            rebuild.folded = rebuild.of_teams or not board.latest.rules.teams
            rebuild.of_teams, rebuild.after = True, ""
        rebuild.save()
    generations.trim_built_rankings(board_tx)
    return min(batch_size, board_tx.last_sequence_number)


def _request_rebuild_jobs(board_tx: BoardTransaction, rebuild: Rebuild) -> int:
    """Delegates the next batch to a strategy that does not compute standings one entrant at a time."""
    board = board_tx.board
    rebuilt_layouts = [layout for layout in board.maintained if rebuild.mends or layout is board.building]
    layouts = [layout for layout in rebuilt_layouts if not layout.strategy.aggregates_plays]
    cursor = board.latest.strategy.request_rebuild(board_tx, layouts, rebuild.after) if layouts else None
    rebuild.after, rebuild.folded = cursor or "", cursor is None
    rebuild.save()
    return board_tx.last_sequence_number if rebuild.folded else 0


def _finish_rebuild(board_id: int, layout: Layout) -> None:
    """Swaps in `layout`, which has been built and loaded, unless a later change has replaced it."""
    with open_board_transaction(board_id) as board_tx:
        board = board_tx.board
        if board.latest.strategy.has_pending_jobs(board_id):
            return
        if board.latest.layout == layout and (rebuild := Rebuild.objects.filter(pk=board_id, folded=True).first()):
            if board.latest is not board:
                generations.swap_layout(board_tx, board.layout, layout)
            rebuild.delete()
            board_tx.bump_revision()


def _stop_rebuild(rebuild: Rebuild, problem: Invalid) -> None:
    """Stops `rebuild` with `problem`, unless its cursor has moved. The earlier rankings stay served and updated."""
    with open_board_transaction(rebuild.board_id) as board_tx:
        if Rebuild.objects.filter(pk=rebuild.pk, after=rebuild.after).update(error=str(problem)):
            generations.discard_built_rankings(rebuild.board_id)
            board_tx.bump_revision()


def rebuild_board(board_id: int, progress: Callable[[int], object] | None = None) -> None:
    """Recomputes every standing from the log. Reads continue, since only the standings that differ are written."""
    with open_board_transaction(board_id) as board_tx:
        begin_rebuild(board_tx, force=True)
    run_rebuild(board_id, progress)
    if failed := Rebuild.objects.filter(board_id=board_id).exclude(error="").first():
        raise Conflict(failed.error, code="refold_failed")
    _remove_orphaned_standings(board_id)
    for ranking in Ranking.objects.filter(board_id=board_id, retired=False):
        ranked = Standing.objects.filter(ranking=ranking, sort_key__isnull=False)
        if ranked.count() != ranking.total:
            with open_board_transaction(board_id):
                Ranking.objects.filter(pk=ranking.pk).update(total=ranked.count())


def reload_rankings(board_id: int) -> None:
    """Replaces a board's rankings in Redis with those in SQL."""
    if board := board_cache.get_by_id(board_id):
        for ranking in get_resident_rankings(board_id):
            if not load_ranking(board, to_ranking_ref(ranking)):
                maintenance.drop_rankings(board.uid, [ranking.name])


def find_orphaned_entrants(board_id: int, *, of_teams: bool) -> list[str]:
    """Lists the entrants with a standing and no play, which a pass over the log does not visit."""
    rankings = Ranking.objects.filter(board_id=board_id, retired=False)
    rankings = rankings.filter(scope=TEAMS.text) if of_teams else rankings.exclude(scope__in=[TEAMS.text, MERGED.text])
    plays = Play.objects.filter(board_id=board_id, **{"team" if of_teams else "player_id": OuterRef("entrant")})
    orphans = Standing.objects.filter(~Exists(plays), ranking__in=rankings)
    return list(orphans.values_list("entrant", flat=True).distinct())


def _remove_orphaned_standings(board_id: int) -> None:
    for of_teams in (False, True):
        orphans = find_orphaned_entrants(board_id, of_teams=of_teams)
        for start in range(0, len(orphans), 1000):
            with open_board_transaction(board_id, players=None) as board_tx:
                recompute_standings(board_tx, orphans[start : start + 1000], of_teams=of_teams)
