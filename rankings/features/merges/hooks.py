"""Keeps merge results consistent with renames and rebuilds."""

from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.merges.result_updates import restart_merges, update_merge_results
from rankings.models import Merge

after_board_rename = update_merge_results


def after_layout_change(board_tx: BoardTransaction) -> None:
    restart_merges(Merge.objects.filter(board_id=board_tx.board.id))
