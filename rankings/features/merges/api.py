"""Managing merges."""

from datetime import datetime
from typing import Annotated

from django.urls import path
from msgspec import Struct, structs

from rankings.engine.board_cache import BoardSnapshot
from rankings.features.boards.api import get_board_row
from rankings.features.merges import service
from rankings.features.merges.service import MergeFields
from rankings.models import Merge
from rankings.rules.problems import NotFound, truncate_text
from rankings.rules.shapes import describe_field
from rankings.web.api.access import AdminKey
from rankings.web.api.base import ApiView, Fields, define_operation


class ShownMerge(MergeFields, frozen=True, kw_only=True):
    computed_at: Annotated[datetime | None, describe_field("When its result was computed. Null while there is none.")]
    error: Annotated[str | None, describe_field("The error message, if its computation failed.")]


class Merges(Struct):
    merges: Annotated[list[ShownMerge], describe_field("All of the board's merges.")]


def _serialize_merge(merge: Merge) -> ShownMerge:
    return ShownMerge(
        **structs.asdict(merge.spec), slug=merge.slug, computed_at=merge.computed_at, error=merge.error or None
    )


def _find_merge(board: BoardSnapshot, slug: str) -> Merge:
    if merge := board.merges.get(f"merge:{slug}"):
        return merge
    raise NotFound(f"This board has no merge '{truncate_text(slug)}'.", code="no_such_merge")


class MergesView(ApiView):
    @define_operation("list_merges", AdminKey)
    def get(self, board: BoardSnapshot) -> Merges:
        """The board's merges."""
        return Merges([_serialize_merge(merge) for merge in board.merges.values()])

    @define_operation("create_merge", AdminKey, status=201, fields=MergeFields)
    def post(self, board: BoardSnapshot, body: Fields) -> ShownMerge:
        """Create a merge, which is then read as the period `merge:SLUG`."""
        return _serialize_merge(service.create_merge(get_board_row(board), body))


class MergeView(ApiView):
    @define_operation("get_merge", AdminKey)
    def get(self, board: BoardSnapshot, merge: str) -> ShownMerge:
        """One merge: when it was computed, or why that failed."""
        return _serialize_merge(_find_merge(board, merge))

    @define_operation("change_merge", AdminKey, fields=MergeFields)
    def patch(self, board: BoardSnapshot, merge: str, body: Fields) -> ShownMerge:
        """Change a merge, which is then recomputed."""
        return _serialize_merge(service.change_merge(_find_merge(board, merge), body))

    @define_operation("delete_merge", AdminKey, status=204)
    def delete(self, board: BoardSnapshot, merge: str) -> None:
        """Delete a merge."""
        service.delete_merge(_find_merge(board, merge))


class RefreshView(ApiView):
    @define_operation("refresh_merge", AdminKey, status=202)
    def post(self, board: BoardSnapshot, merge: str) -> ShownMerge:
        """Queue an immediate recomputation of a merge."""
        merge_row = _find_merge(board, merge)
        service.request_merges(Merge.objects.filter(pk=merge_row.pk))
        return _serialize_merge(merge_row)


OPENAPI_TAGS = {"Merges": "Weighted unions of consecutive periods."}
PATH_PARAMETERS = {"merge": "The merge's slug."}

urlpatterns = [
    path("boards/<str:slug>/merges", MergesView.as_view()),
    path("boards/<str:slug>/merges/<str:merge>", MergeView.as_view()),
    path("boards/<str:slug>/merges/<str:merge>/refresh", RefreshView.as_view()),
]
