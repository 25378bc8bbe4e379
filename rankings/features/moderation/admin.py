"""Admin pages for moderation records. Only a record's reason can be edited, and the edit is itself recorded."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.text import Truncator

from rankings.audit import MAX_REASON_LENGTH, update_reason
from rankings.models import Moderation, Play
from rankings.web.admin.base import ServiceModelAdmin, define_page, redirect_with_message
from rankings.web.admin.contributions import MAX_HOME_ROWS, HomeItem, MenuSection, ModelEntry
from rankings.web.admin.display import (
    EMPTY_VALUE,
    Table,
    build_admin_url,
    format_age,
    format_board_link,
    format_link,
    format_list,
    format_object_link,
    format_pairs,
    format_player_link,
    format_time,
)
from rankings.web.admin.forms import ReasonForm
from rankings.web.admin.labels import format_value
from rankings.web.admin.lists import BoardFilter
from rankings.web.admin.site import site

MAX_LISTED_PLAYS = 50


class EditReasonForm(ReasonForm):
    text = forms.CharField(
        label="The record's reason", required=False, max_length=MAX_REASON_LENGTH, widget=forms.Textarea({"rows": 4})
    )

    def __init__(self, request: HttpRequest, record: Moderation) -> None:
        super().__init__(request, {"text": record.reason})
        self.fields["reason"].label = "Reason for the edit"


def describe_change(record: Moderation) -> str:
    return format_list(
        f"{name.replace('_', ' ')}: {format_value(record.before.get(name))} → {format_value(value)}"
        for name, value in record.after.items()
        if record.before.get(name) != value
    )


def _format_state(state: dict[str, Any]) -> str:
    return format_pairs(
        {name.replace("_", " "): format_value(value) for name, value in state.items() if name != "plays"}
    )


@admin.register(Moderation, site=site)
class ModerationAdmin(ServiceModelAdmin):
    introduction = "Who changed a play or a player, when and why, here or through the API."
    list_display = ("__str__", "recorded", "player_link", "board_link", "change_summary", "short_reason")
    list_filter = (BoardFilter,)
    search_fields = ("player",)
    search_help_text = "The whole id of a player."
    ordering = ("-pk",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Moderation]:
        return Moderation.objects.prefetch_related("board")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        return queryset.filter(player=text) if (text := search_term.strip()) else queryset, False

    @admin.display(description="When")
    def recorded(self, record: Moderation) -> str:
        return format_time(record.at)

    @admin.display(description="Player")
    def player_link(self, record: Moderation) -> str:
        return format_player_link(record.player)

    @admin.display(description="Change")
    def change_summary(self, record: Moderation) -> str:
        return describe_change(record)

    @admin.display(description="Reason")
    def short_reason(self, record: Moderation) -> str:
        return Truncator(record.reason).chars(80)

    def get_details(self, request: HttpRequest, record: Moderation) -> dict[str, Any]:
        play_ids = [record.play_id] if record.play_id else record.before.get("plays", [])
        plays: list[str] = [
            format_link(build_admin_url(Play, board=record.board and record.board.slug, q=play), play)
            for play in play_ids[:MAX_LISTED_PLAYS]
        ]
        if play_ids[MAX_LISTED_PLAYS:]:
            plays.append(f"{len(play_ids) - MAX_LISTED_PLAYS:,} more")
        facts = {
            "Who": record.actor,
            "When": self.recorded(record),
            "Reason": record.reason or EMPTY_VALUE,
            "Player": self.player_link(record),
            "Board": self.board_link(record),
            "Plays": format_list(plays),
            "Before": _format_state(record.before),
            "After": _format_state(record.after),
        }
        return {"facts": facts}

    @define_page("Edit reason", "rankings.change_moderation")
    def edit_reason(self, request: HttpRequest, record: Moderation) -> HttpResponseBase:
        def save() -> HttpResponse:
            if "text" not in form.edited_fields:
                return redirect_with_message(request, "Nothing was changed.", record_url)
            update_reason(record.pk, form.cleaned_data["text"], form.moderator)
            return redirect_with_message(request, "The reason was changed.", record_url)

        form, record_url = EditReasonForm(request, record), build_admin_url(Moderation, "change", record.pk)
        introduction = "Use this to remove personal data. The edit is recorded, and the earlier text is not kept."
        return self.run_form(request, "Edit the reason", record, form, save, introduction=introduction)


def build_latest_records_table() -> Table:
    rows = [
        (
            format_object_link(record),
            format_player_link(record.player),
            format_board_link(record.board),
            format_age(record.at),
        )
        for record in Moderation.objects.prefetch_related("board").order_by("-pk")[:MAX_HOME_ROWS]
    ]
    return Table("Latest moderation", ["What", "Player", "Board", "When"], rows)


MODEL_ENTRIES = [ModelEntry(Moderation, MenuSection.PLAYERS, 60, viewer="view", manager="change")]
HOME_TABLES = [HomeItem(30, "rankings.view_moderation", build_latest_records_table)]
