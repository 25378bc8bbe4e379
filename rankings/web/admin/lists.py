"""Change lists whose cost is independent of the table's size: no COUNT, a fixed ordering, and only declared filters."""

from typing import Any, override

from django.contrib import admin
from django.contrib.admin.views.main import PAGE_VAR, ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

from rankings.models import Board
from rankings.models.fields import get_packed_range
from rankings.web.admin.forms import MAX_LISTED_BOARDS

MAX_PAGES = 200


class UncountedList(ChangeList):
    @override
    def get_ordering(self, request: HttpRequest, queryset: QuerySet) -> Any:
        return self.model_admin.get_ordering(request)

    @override
    def get_ordering_field_columns(self) -> dict[int, Any]:
        return {}

    @override
    def get_results(self, request: HttpRequest) -> None:
        page_size, page_number = self.list_per_page, min(max(self.page_num, 1), MAX_PAGES)
        rows = list(self.queryset[(page_number - 1) * page_size : page_number * page_size + 1])
        self.result_list: Any = rows[:page_size]
        self.result_count, self.full_result_count = len(self.result_list), None
        self.show_full_result_count = self.show_admin_actions = self.can_show_all = self.multi_page = False
        self.previous_url = page_number > 1 and self.get_query_string({PAGE_VAR: page_number - 1})
        self.has_more = len(rows) > page_size
        self.next_url = self.has_more and page_number < MAX_PAGES and self.get_query_string({PAGE_VAR: page_number + 1})


class Filter(admin.SimpleListFilter):
    """Renders as a line of links above the list, so that the table keeps its full width."""

    template = "admin/uncounted_list.html#filter"


class BoardFilter(Filter):
    """Lists the first MAX_LISTED_BOARDS boards and the selected one. A board's page links to each list that has it."""

    title = parameter_name = "board"
    field = "board"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.board = Board.objects.filter(slug=self.value() or "").first()
        boards = list(Board.objects.all()[:MAX_LISTED_BOARDS])
        if self.board and self.board not in boards:
            boards.append(self.board)
        return [(board.slug or "", board.name) for board in boards]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        if not self.value():
            return queryset
        return self.filter_by_board(queryset, self.board) if self.board else queryset.none()

    def filter_by_board(self, queryset: QuerySet, board: Board) -> QuerySet:
        return queryset.filter(**{self.field: board})


class PackedBoardFilter(BoardFilter):
    def filter_by_board(self, queryset: QuerySet, board: Board) -> QuerySet:
        return queryset.filter(pk__range=get_packed_range(board.pk))
