"""The endpoint for a period's sampled borders and top entries."""

from typing import Annotated

from django.urls import path
from msgspec import Meta, Struct

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import select_ranking
from rankings.features.history.samples import HistoryPoint, read_history_page
from rankings.rules.problems import Invalid
from rankings.rules.shapes import BoardSlug, PeriodEnd, PeriodName, PeriodStart, describe_field
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import Query
from rankings.web.api.ranking_shapes import RequestedPeriod


class HistoryQuery(Query, frozen=True, kw_only=True):
    period: RequestedPeriod = None
    cursor: Annotated[
        Annotated[int, Meta(ge=0, lt=2**62)] | None, describe_field("The `next_cursor` of the previous page.")
    ] = None


class History(Struct):
    board: BoardSlug
    period: PeriodName
    starts_at: PeriodStart
    ends_at: PeriodEnd
    points: Annotated[list[HistoryPoint], describe_field("Oldest first. A page has the latest, of up to 100 days.")]
    next_cursor: Annotated[
        str | None, describe_field("Pass it as `cursor` for the points before these. Null if there are none.")
    ]


class HistoryView(ApiView):
    openapi_tag = "Events"

    @define_operation("get_history")
    def get(self, board: BoardSnapshot, query: HistoryQuery) -> History:
        """A period's borders by the hour, and its top 100 by the day. Only the daily points stay after 35 days."""
        selection = select_ranking(board, query.period)
        if selection.merge:
            raise Invalid("period", "a merge has no history.")
        points, next_cursor = read_history_page(selection, query.cursor)
        cursor = None if next_cursor is None else str(next_cursor)
        return History(board.slug or "", selection.period.name, selection.starts_at, selection.ends_at, points, cursor)


urlpatterns = [path("boards/<str:slug>/history", HistoryView.as_view())]
