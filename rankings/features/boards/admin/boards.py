"""Admin pages that list, create, change, copy and delete boards."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import reverse

from rankings.engine.write.rebuild_status import get_rebuild_status, join_rebuild_status
from rankings.features.boards import service as board_setup
from rankings.features.boards.admin.form import ORDER_LABELS, BoardForm
from rankings.features.boards.admin.kinds import KIND_LABELS, get_board_kind
from rankings.features.boards.admin.presets import PRESETS
from rankings.models import (
    Board,
    Moderation,
    Play,
    RatingRecomputation,
)
from rankings.web.admin.base import ServiceModelAdmin, define_page
from rankings.web.admin.display import (
    Tool,
    build_admin_url,
    format_badge,
    format_code,
    format_count,
    format_link,
    format_list,
    format_play_count,
    format_row_tools,
)
from rankings.web.admin.forms import Form
from rankings.web.admin.lists import BoardFilter
from rankings.web.admin.periods import PERIOD_LABELS
from rankings.web.admin.site import site


class DeleteForm(Form):
    slug = forms.CharField(label="Its slug", help_text="Type it to confirm.")

    def __init__(self, request: HttpRequest, board: Board) -> None:
        super().__init__(request)
        self.board = board

    def clean_slug(self) -> None:
        if self.cleaned_data["slug"] != self.board.slug:
            raise forms.ValidationError(f"This board's slug is {self.board.slug}.")


def _list_related_models(request: HttpRequest) -> list[Any]:
    """Returns the models that the user may view and whose list has a board filter: Play, then in menu order."""
    models = [
        item["model"]
        for section in site.get_app_list(request)
        for item in section["models"]
        if item["perms"]["view"] and any(map(_is_board_filter, site.get_model_admin(item["model"]).list_filter))
    ]
    return sorted(models, key=lambda model: model is not Play)


def _is_board_filter(list_filter: object) -> bool:
    return isinstance(list_filter, type) and issubclass(list_filter, BoardFilter)


@admin.register(Board, site=site)
class BoardAdmin(ServiceModelAdmin):
    list_display = ("name", "slug", "rules", "play_count", "state", "row_tools")
    search_fields = ("slug", "name")
    ordering = ("slug",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Board]:
        return join_rebuild_status(Board.objects.select_related("counters"))

    @admin.display(description="Rules")
    def rules(self, board: Board) -> str:
        rules = board.rules
        periods = ", ".join(PERIOD_LABELS[kind].lower() for kind in rules.periods)
        summary = [KIND_LABELS[get_board_kind(board.rule_fields)].partition(":")[0]]
        if rules.count_best:
            summary.append(f"the best {rules.count_best} count")
        if not rules.takes_matches:
            summary.append(ORDER_LABELS[rules.order].lower())
        return f"{', '.join(summary)}; {periods}"

    @admin.display(description="Plays received")
    def play_count(self, board: Board) -> str:
        return format_play_count(board)

    @admin.display(description="State")
    def state(self, board: Board) -> str:
        if (rebuild := get_rebuild_status(board)) is None:
            if board.rules.rating and RatingRecomputation.objects.filter(board=board).exists():
                return format_badge("Rating again", "busy", "Readers get the earlier ratings until that ends.")
            return format_badge("Public", "good") if board.public else format_badge("Private", "plain")
        if rebuild.error:
            return format_badge("Rebuild failed", "bad", f"{rebuild.error} Change the rules to try again.")
        is_served = rebuild.is_replacing and not rebuild.blocks_reads
        return format_badge(
            "Rebuilding", "busy", "Readers get the earlier rankings until that ends." if is_served else ""
        )

    @admin.display(description="")
    def row_tools(self, board: Board) -> str:
        return format_row_tools([Tool("Ranking", build_admin_url(Board, "ranking", board.pk))])

    def get_details(self, request: HttpRequest, board: Board) -> dict[str, Any]:
        result_noun = "matches" if board.rules.takes_matches else "plays"
        related_links = [
            format_link(
                build_admin_url(model, board=board.slug),
                result_noun if model is Play else model._meta.verbose_name_plural,
            )
            for model in _list_related_models(request)
        ]
        facts = {
            "State": self.state(board),
            "Plays received": self.play_count(board),
            f"Games send {result_noun} to": format_code(
                request.build_absolute_uri(f"/api/v1/boards/{board.slug}/{result_noun}")
            ),
            "See its": format_list(related_links, " · "),
        }
        page_url = request.build_absolute_uri(reverse("pages:board", args=[board.slug]))
        facts["Public page" if board.public else "Private page"] = format_link(page_url, page_url)
        note = (
            "Changing how plays count or rank rebuilds the board from its log. Readers get the earlier rules meanwhile."
        )
        return {"facts": facts, "form_note": self.has_change_permission(request) and note}

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        preset = PRESETS.get(request.GET.get("preset", "blank" if request.method == "POST" else ""))
        if not preset:
            introduction = "What kind of board is it? You can change any rule on the next page, and later."
            cards = {f"?preset={name}": preset for name, preset in PRESETS.items()}
            return self.render_page(request, "Add board", introduction=introduction, cards=cards)
        return self._run_board_form(request, "Add board", preset.rules, preset.description)

    def _run_board_form(
        self, request: HttpRequest, title: str, fields: dict[str, Any], introduction: str
    ) -> HttpResponseBase:
        form = BoardForm(request, fields)
        form.fields["slug"].widget.attrs["data-slug-of"] = "id_name"
        return self.run_add_form(
            request, form, lambda: board_setup.create_board(form.get_board_fields()), title, introduction=introduction
        )

    def edit_object(self, request: HttpRequest, board: Board) -> HttpResponseBase:
        form = BoardForm(request, board_setup.get_board_fields(board))
        form.disable_fields("slug")
        return self.run_edit_form(
            request, board, form, lambda: board_setup.change_board(board, form.get_board_changes())
        )

    @define_page("Copy", "rankings.add_board")
    def copy(self, request: HttpRequest, board: Board) -> HttpResponseBase:
        fields = board_setup.get_board_fields(board) | {"slug": "", "name": f"Copy of {board}"[:128]}
        return self._run_board_form(request, f"Copy {board}", fields, "The new board has the same rules, and no plays.")

    @define_page("Delete", "rankings.delete_board")
    def delete(self, request: HttpRequest, board: Board) -> HttpResponseBase:
        record_count = Moderation.objects.filter(board=board).count()
        warning = (
            f"The board {board.slug} has received {format_count(board.counters.arrivals, 'play')}. They go for good, "
            "with its rankings, merges, imports, view tokens and scorekeepers' links, its awards and the record of "
            f"which were paid, and its {format_count(record_count, 'moderation record')}. "
            "Download the plays first if you may want them."
        )
        return self.confirm_deletion(
            request, board, lambda: board_setup.delete_board(board), warning, DeleteForm(request, board)
        )
