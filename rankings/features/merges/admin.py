"""Admin pages for merges."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from rankings.features.merges import service
from rankings.models import Board, Merge
from rankings.rules.periods import CALENDAR_KINDS
from rankings.web.admin.base import ServiceModelAdmin, define_page, get_requested_board, redirect_with_message
from rankings.web.admin.contributions import MAX_HOME_ROWS, Alert, HomeItem, MenuSection, ModelEntry
from rankings.web.admin.display import build_admin_url, format_badge, format_link, format_object_link, format_time
from rankings.web.admin.forms import BoardField, Form, NumbersField, build_choice_field, build_slug_field
from rankings.web.admin.lists import BoardFilter
from rankings.web.admin.periods import PERIOD_LABELS
from rankings.web.admin.site import site


class MergeForm(Form):
    board = BoardField()
    slug = build_slug_field("Links and the API name the period merge:SLUG.")
    period = build_choice_field(
        {kind: f"{PERIOD_LABELS[kind]}s" for kind in CALENDAR_KINDS}, label="Made of", initial="week"
    )
    weights = NumbersField(
        max_length=2000,
        help_text="One for each period, newest first, such as 1, 0.5, 0.25. Seven 1s of days roll a week.",
    )
    until = forms.CharField(
        label="Newest period", required=False, help_text="Such as 2026-W34. Empty to roll on with the current one."
    )
    aggregate = build_choice_field({"sum": "The sum of the weighted scores", "best": "The best of them"}, label="Score")

    def get_merge_fields(self) -> dict[str, Any]:
        fields = {name: value for name, value in self.cleaned_data.items() if name != "board"}
        return fields | {"until": fields["until"] or None}


def _format_weights(merge: Merge) -> str:
    return ", ".join(map(str, merge.spec.weights))


@admin.register(Merge, site=site)
class MergeAdmin(ServiceModelAdmin):
    introduction = "A merge ranks several days, weeks, months or years together, each with its own weight."
    list_display = ("slug", "board_link", "spec_summary", "state", "computed")
    list_filter = (BoardFilter,)
    list_select_related = ("board",)
    ordering = ("board_id", "slug")

    @admin.display(description="Made of")
    def spec_summary(self, merge: Merge) -> str:
        spec = merge.spec
        return f"{len(spec.weights)} × {spec.period}, until {spec.until or 'now'}"

    @admin.display(description="State")
    def state(self, merge: Merge) -> str:
        if merge.requests > merge.requests_served:
            return format_badge("Computing", "busy")
        return format_badge("Failed", "bad", merge.error) if merge.error else format_badge("Ready", "good")

    @admin.display(description="Computed")
    def computed(self, merge: Merge) -> str:
        return format_time(merge.computed_at, merge.board.rules.timezone)

    def get_details(self, request: HttpRequest, merge: Merge) -> dict[str, Any]:
        ranking = format_link(build_admin_url(Board, "ranking", merge.board_id, period=merge.period), "See the ranking")
        return {"facts": {"State": self.state(merge), "Computed": self.computed(merge), "Ranking": ranking}}

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        form = MergeForm(request, {"board": get_requested_board(request)})
        return self.run_add_form(
            request, form, lambda: service.create_merge(form.cleaned_data["board"], form.get_merge_fields())
        )

    def edit_object(self, request: HttpRequest, merge: Merge) -> HttpResponseBase:
        form = MergeForm(
            request, service.get_merge_fields(merge) | {"board": merge.board, "weights": _format_weights(merge)}
        )
        form.disable_fields("board", "slug")
        return self.run_edit_form(
            request, merge, form, lambda: service.change_merge(merge, form.filter_edited(form.get_merge_fields()))
        )

    @define_page("Refresh", "rankings.change_merge", is_post_only=True)
    def refresh(self, request: HttpRequest, merge: Merge) -> HttpResponseBase:
        service.request_merges(Merge.objects.filter(pk=merge.pk))
        return redirect_with_message(request, "A new result was asked for.", build_admin_url(Merge, "change", merge.pk))

    @define_page("Delete", "rankings.delete_merge")
    def delete(self, request: HttpRequest, merge: Merge) -> HttpResponseBase:
        return self.confirm_deletion(
            request, merge, lambda: service.delete_merge(merge), "The periods that it merges stay."
        )


def iter_failure_alerts() -> Iterator[Alert]:
    for merge in Merge.objects.exclude(error="")[:MAX_HOME_ROWS]:
        yield Alert(format_object_link(merge, f"The merge {merge} failed."), merge.error)


MODEL_ENTRIES = [ModelEntry(Merge, MenuSection.COMPETITIONS, 30, viewer="view", manager="add change delete")]
HOME_ALERTS = [HomeItem(70, "rankings.view_merge", iter_failure_alerts)]
