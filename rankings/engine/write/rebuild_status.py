"""The access to rebuilds that code outside the engine has. Only the engine uses the `Rebuild` model."""

from collections.abc import Collection

from django.db.models import QuerySet

from rankings.engine.board_cache import RebuildStatus
from rankings.engine.jobs import list_subjects
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.models import Board, Rebuild


def read_rebuild_statuses(board_ids: Collection[int] | None = None) -> dict[int, RebuildStatus]:
    """Returns the status of each running or failed rebuild by board id, for `board_ids` or for all boards."""
    rebuilds = Rebuild.objects.all() if board_ids is None else Rebuild.objects.filter(board_id__in=board_ids)
    return {rebuild.board_id: RebuildStatus.from_row(rebuild) for rebuild in rebuilds}


def join_rebuild_status(boards: QuerySet[Board]) -> QuerySet[Board]:
    """Returns `boards` with a join that saves `get_rebuild_status` its query."""
    return boards.select_related("rebuild")


def get_rebuild_status(board: Board) -> RebuildStatus | None:
    """Returns the status of `board`'s running or failed rebuild, or None if it has none."""
    rebuild = getattr(board, "rebuild", None)
    return RebuildStatus.from_row(rebuild) if rebuild else None


def find_due_rebuilds(now: int) -> list[int]:
    """Returns the ids of the boards for which a worker should call `run_rebuild`."""
    return list_subjects(Rebuild.objects.filter(error=""))


def filter_blocked_boards() -> QuerySet[Board]:
    """Selects the boards whose `RebuildStatus.blocks_reads` is set."""
    return Board.with_deleted.filter(rebuild__hides_board=True)


def cancel_rebuild(board_tx: BoardTransaction) -> None:
    """Deletes the rebuild of a board that `board_tx` deletes."""
    Rebuild.objects.filter(board_id=board_tx.board.id).delete()
