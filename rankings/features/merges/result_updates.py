"""Applies other writes to merge results, which are copies of standings and are not aggregated from the log."""

from collections.abc import Collection

from django.db.models import F, QuerySet

from rankings.engine.board_cache import RankingRef
from rankings.engine.sync import job_queue
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.merges.sql import find_visible_names
from rankings.models import Merge, Ranking
from rankings.rules.periods import Period
from rankings.rules.scopes import MERGED

# Only a load, which trims it, may put a result in Redis. So writes treat it as a period that ended long ago.
_ENDED_AT = 0


def build_merge_ranking_ref(name: str, period: str) -> RankingRef:
    """Returns the reference under which a board transaction changes one result of a merge."""
    return RankingRef(name, Period(period, "", None, _ENDED_AT), MERGED)


def get_result_rankings(board_id: int) -> QuerySet[Ranking]:
    """Selects the rankings that contain the results of a board's merges."""
    return Ranking.objects.filter(board_id=board_id, scope=MERGED.text, retired=False)


def retire_results(merge: Merge) -> None:
    """Removes `merge`'s results, which stops its job. The caller holds the board's lock and bumps its revision."""
    get_result_rankings(merge.board_id).filter(period=merge.period).update(retired=True)
    merge.results.all().delete()
    Merge.objects.filter(pk=merge.pk).update(result="", computed_at=None, error="", inputs="")
    job_queue.enqueue_on_commit("purge_board", merge.board_id)


def restart_merges(merges: QuerySet[Merge]) -> None:
    """Queues a full computation of `merges`. The caller holds the board's lock and bumps its revision."""
    for merge in merges:
        retire_results(merge)
        job_queue.enqueue_on_commit("compute_merge", merge.pk)
    merges.update(requests=F("requests") + 1)


def update_merge_results(board_tx: BoardTransaction, players: Collection[str]) -> None:
    """Renames `players` in the board's merges, and removes the hidden ones. Their rows must be updated already."""
    if not board_tx.board.merges:
        return
    results = get_result_rankings(board_tx.board.id)
    refs = [build_merge_ranking_ref(name, period) for name, period in results.values_list("name", "period")]
    board_tx.fetch_standings([(ref, player) for ref in refs for player in players])
    names = find_visible_names(board_tx.database, players)
    for ref in refs:
        changes = board_tx.ranking_changes[ref.name]
        for player in players:
            aggregate = changes.get_aggregate(player) if player in names else None
            board_tx.put_standing(changes, player, names.get(player, ""), aggregate)
