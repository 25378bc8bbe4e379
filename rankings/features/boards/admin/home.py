"""The boards' alerts and activity table on the admin's home page."""

from collections.abc import Iterator

from rankings.engine.write.rebuild_status import read_rebuild_statuses
from rankings.models import Board
from rankings.web.admin.contributions import MAX_HOME_ROWS, Alert
from rankings.web.admin.display import (
    Table,
    build_admin_url,
    format_age,
    format_link,
    format_object_link,
    format_play_count,
)


def iter_failed_rebuild_alerts() -> Iterator[Alert]:
    errors = {board_id: status.error for board_id, status in read_rebuild_statuses().items() if status.error}
    for board in Board.objects.filter(pk__in=errors)[:MAX_HOME_ROWS]:
        yield Alert(format_object_link(board, f"{board} could not be rebuilt."), errors[board.pk])


def build_activity_table() -> Table:
    rows = [
        (
            format_object_link(board),
            format_play_count(board),
            format_age(board.counters.written_at) if board.counters.arrivals else "no plays yet",
            format_link(build_admin_url(Board, "ranking", board.pk), "Ranking"),
        )
        for board in Board.objects.select_related("counters").order_by("-counters__written_at")[:MAX_HOME_ROWS]
    ]
    empty_text = "There are no boards yet. Add one, then make an API key for your game's server."
    return Table("Activity", ["Board", "Plays received", "Last change", ""], rows, empty_text)
