"""The API for managing boards."""

from datetime import datetime
from typing import Annotated

from django.db.models import Q
from django.urls import path
from msgspec import UNSET, Struct, UnsetType, structs

from rankings.engine.board_cache import BoardSnapshot, NoSuchBoard
from rankings.engine.write.rebuild_status import read_rebuild_statuses
from rankings.features.boards import service as board_setup
from rankings.features.boards.service import BoardFields
from rankings.features.tokens.service import get_readable_boards
from rankings.models import Board
from rankings.rules.board import convert_to_struct
from rankings.rules.shapes import ListTotal, describe_field
from rankings.web.api.access import AdminKey, UnrestrictedKey
from rankings.web.api.base import ApiView, Fields, define_operation
from rankings.web.api.parsing import PageQuery


class ShownBoard(BoardFields, frozen=True, kw_only=True):
    created_at: Annotated[datetime, describe_field("When it was created.")]
    refolding: Annotated[
        bool, describe_field("True while the board is being rebuilt. Reads use the previous rules meanwhile.")
    ]


class SentBoard(BoardFields, frozen=True, kw_only=True):
    created_at: Annotated[
        datetime | UnsetType, describe_field("Ignored, so that a response can be reused as a request body.")
    ] = UNSET
    refolding: Annotated[
        bool | UnsetType, describe_field("Ignored, so that a response can be reused as a request body.")
    ] = UNSET


class Boards(Struct):
    total: ListTotal
    boards: Annotated[list[ShownBoard], describe_field("The boards on this page.")]


def get_board_row(board: BoardSnapshot) -> Board:
    if row := Board.objects.filter(pk=board.id).first():
        return row
    raise NoSuchBoard("The board has been deleted.")


def _remove_read_only_fields(body: Fields) -> Fields:
    """Validates the types of the read-only fields in `body`, and returns `body` without them."""
    read_only_fields = {name: body[name] for name in ("created_at", "refolding") if name in body}
    convert_to_struct(read_only_fields | {"slug": "any"}, SentBoard)
    return {name: value for name, value in body.items() if name not in read_only_fields}


def _serialize_boards(rows: list[Board]) -> list[ShownBoard]:
    statuses = read_rebuild_statuses([row.pk for row in rows])
    rebuilding_ids = {board_id for board_id, status in statuses.items() if status.is_replacing}
    return [
        ShownBoard(
            **structs.asdict(row.rules),
            slug=row.slug or "",
            name=row.name,
            public=row.public,
            created_at=row.created_at,
            refolding=row.pk in rebuilding_ids,
        )
        for row in rows
    ]


class BoardsView(ApiView):
    @define_operation("list_boards")
    def get(self, query: PageQuery) -> Boards:
        """The boards that the caller may read."""
        readable_boards = Board.objects.all()
        if self.token:
            readable_boards = get_readable_boards(self.token)
        elif not self.caller or self.caller.boards is not None:
            readable_boards = readable_boards.filter(
                Q(public=True) | Q(pk__in=(self.caller and self.caller.boards) or ())
            )
        return Boards(readable_boards.count(), _serialize_boards(self.paginate_rows(readable_boards)))

    @define_operation("create_board", AdminKey, UnrestrictedKey, status=201, fields=SentBoard)
    def post(self, body: Fields) -> ShownBoard:
        """Create a board."""
        return _serialize_boards([board_setup.create_board(_remove_read_only_fields(body))])[0]


class BoardView(ApiView):
    @define_operation("get_board")
    def get(self, board: BoardSnapshot) -> ShownBoard:
        """A board and its rules."""
        return _serialize_boards([get_board_row(board)])[0]

    @define_operation("change_board", AdminKey, fields=SentBoard)
    def patch(self, board: BoardSnapshot, body: Fields) -> ShownBoard:
        """Update a board. `client_plays`, `league` and `rating` are merged. New rules rebuild it from its log."""
        return _serialize_boards(
            [board_setup.change_board(get_board_row(board), _remove_read_only_fields(body), merge_objects=True)]
        )[0]

    @define_operation("delete_board", AdminKey, status=204)
    def delete(self, board: BoardSnapshot) -> None:
        """Delete a board with all its plays."""
        board_setup.delete_board(get_board_row(board))


OPENAPI_TAGS = {"Boards": "Leaderboards and their rules."}

urlpatterns = [
    path("boards/<str:slug>", BoardView.as_view()),
    path("boards", BoardsView.as_view()),
]
