"""Uploading a file of plays, previewing it, following its import, and undoing that."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.utils.html import format_html
from django.utils.text import Truncator

from rankings.audit import Moderator
from rankings.engine import board_cache
from rankings.features.imports import undoing, uploads
from rankings.features.imports.admin.form import OptionsForm, replace_option_names
from rankings.features.imports.file_plays import FilePlay
from rankings.features.imports.options import ImportOptions, make_options
from rankings.features.imports.summary import describe_undo
from rankings.models import Import, ImportState
from rankings.rules.board import Rules
from rankings.rules.display import format_score
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Problem
from rankings.rules.scores import to_number
from rankings.web.admin.base import ServiceModelAdmin, define_page, get_requested_board, redirect_with_message
from rankings.web.admin.display import (
    EMPTY_VALUE,
    BadgeStyle,
    Table,
    build_admin_url,
    format_badge,
    format_board_link,
    format_list,
    format_pairs,
    format_time,
)
from rankings.web.admin.forms import BoardField, Form, ReasonForm
from rankings.web.admin.labels import format_value
from rankings.web.admin.lists import BoardFilter
from rankings.web.admin.site import site

STATES: dict[str, tuple[str, BadgeStyle]] = {
    ImportState.UPLOADED: ("Not started", "plain"),
    ImportState.CHECKING: ("Checking", "busy"),
    ImportState.ADDING: ("Adding", "busy"),
    ImportState.INTERRUPTED: ("Interrupted", "bad"),
    ImportState.DONE: ("Done", "good"),
    ImportState.UNDOING: ("Undoing", "busy"),
    ImportState.UNDONE: ("Undone", "plain"),
}
UNSTARTED = (ImportState.UPLOADED, ImportState.CHECKING)


class UploadForm(Form):
    board = BoardField()
    file = forms.FileField(
        help_text="CSV, TSV, JSON or xlsx, with players and their scores or matches. You choose the columns next."
    )


def _build_preview(upload: Import, options: ImportOptions) -> dict[str, Any]:
    preview, rules = uploads.preview_upload(upload, options), upload.board.rules
    checked = preview.row_count_text
    notes = [replace_option_names(note) for note in preview.notes]
    if not preview.is_complete:
        checked = f"The first {checked}"
        notes.append("The rest, and what is gone from an earlier file, is checked before anything goes in.")
    facts = {
        "Board": format_board_link(upload.board),
        "Read as": preview.read_as,
        "Checked": checked,
        "Will be": preview.counts,
        "Columns": format_list(
            field if field == header else f"{field} from “{header}”" for field, header in preview.columns.items()
        ),
        "Ignored": format_list(preview.ignored),
        "Notes": format_list(notes, " "),
    }
    if rules.takes_matches:
        rows = [_build_match_row(rules, item) for item in preview.plays]
        table = Table("First matches", ["Row", "Sides", "Played", "Id"], rows)
    else:
        rows = [_build_play_row(rules, item) for item in preview.plays]
        table = Table("First plays", ["Row", "Player", "Name", "Score", "Played", "More"], rows)
    return {"facts": facts, "tables": [table], "previewed_options": msgspec.json.encode(options).decode()}


def _get_previewed_options(request: HttpRequest) -> ImportOptions | None:
    """Returns the options of the preview on which Import was pressed. None if it was not, or they are malformed."""
    if "start" in request.POST:
        with suppress(msgspec.DecodeError):
            return make_options(msgspec.json.decode(request.POST.get("previewed_options", ""), type=dict))
    return None


def _format_played_at(rules: Rules, item: FilePlay) -> str:
    return format_time(to_datetime(item.play.played_at), rules.timezone) if item.play.time_stated else "When imported"


def _build_match_row(rules: Rules, item: FilePlay) -> tuple[object, ...]:
    sides = format_value(msgspec.to_builtins(item.play.sides))
    return (
        item.row,
        Truncator(sides).chars(300),
        _format_played_at(rules, item),
        item.play.id if item.has_id else EMPTY_VALUE,
    )


def _build_play_row(rules: Rules, item: FilePlay) -> tuple[object, ...]:
    play = item.play
    more: dict[str, object] = {"id": play.id if item.has_id else None, "team": play.team}
    if details := play.details:
        more |= {**(details.facts or {}), **(details.tiebreaks or {}), **(details.segments or {})}
    return (
        item.row,
        play.player,
        play.name or EMPTY_VALUE,
        format_score(rules, to_number(play.score, rules.decimals)),
        _format_played_at(rules, item),
        format_pairs({name: value for name, value in more.items() if value is not None}),
    )


def _is_waiting(upload: Import) -> bool:
    return upload.state == ImportState.UPLOADED


@admin.register(Import, site=site)
class ImportAdmin(ServiceModelAdmin):
    introduction = "Files of plays or matches. Each is checked whole before any of it goes in, and can be undone."
    add_label = "Upload a file"
    list_display = ("file_name", "number", "board_link", "progress", "plays_added", "uploaded", "actor")
    list_filter = (BoardFilter,)
    ordering = ("-pk",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Import]:
        return Import.objects.filter(board__slug__isnull=False).select_related("board")

    def number(self, upload: Import) -> int:
        return upload.pk

    @admin.display(description="State")
    def progress(self, upload: Import) -> str:
        if _is_waiting(upload) and upload.error:
            return format_badge("Refused", "bad")
        bar = format_html('<progress max="100" value="{0}"></progress> {0}%', upload.percent)
        if upload.state == ImportState.UNDONE and upload.still_held:
            return format_badge("Undone", "waiting", f"{upload.still_held:,} of its results still count")
        return format_badge(*STATES[upload.state], bar if upload.is_running else "")

    @admin.display(description="Results added")
    def plays_added(self, upload: Import) -> str:
        return f"{upload.added:,}"

    def uploaded(self, upload: Import) -> str:
        return format_time(upload.created_at)

    def get_details(self, request: HttpRequest, upload: Import) -> dict[str, Any]:
        facts = {
            "Number": upload.pk,
            "State": self.progress(upload),
            "Board": self.board_link(upload),
            "Uploaded": format_list([self.uploaded(upload), upload.actor], " · "),
            "Rows": f"{upload.rows:,}",
            "Results added": self.plays_added(upload),
            "Finished": format_time(upload.finished_at),
        }
        counts = {
            "Results corrected": upload.corrected,
            "Earlier results voided": upload.voided,
            "Kept out": upload.kept_out,
        }
        facts |= {label: f"{count:,}" for label, count in counts.items() if count}
        if upload.state == ImportState.UNDONE:
            facts["Since the undo"] = describe_undo(upload)
        advice = upload.state == ImportState.INTERRUPTED and (
            "Part of it is in, and the board's awards wait. Upload the file again to finish it, undo it, or keep it."
        )
        problem = replace_option_names(upload.error)
        return {"is_refreshed": True, "facts": facts, "problem": problem, "introduction": advice}

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        def store_file() -> HttpResponse:
            board, file = board_cache.get_by_slug(form.cleaned_data["board"].slug), form.cleaned_data["file"]
            upload = uploads.store_upload(board, file.name, file, request.user.get_username())
            return HttpResponseRedirect(build_admin_url(Import, "preview", upload.pk))

        form = UploadForm(request, {"board": get_requested_board(request)})
        introduction = "Nothing goes in until you have seen a preview."
        return self.run_form(
            request, self.add_label, None, form, store_file, introduction=introduction, submit="Preview"
        )

    @define_page("Preview and import", "rankings.add_import", is_applicable=_is_waiting)
    def preview(self, request: HttpRequest, upload: Import) -> HttpResponseBase:
        progress = build_admin_url(Import, "change", upload.pk)
        if not _is_waiting(upload):
            return HttpResponseRedirect(progress)
        form = OptionsForm(request, upload)

        def render_preview(**parts: Any) -> HttpResponse:
            tools, title = self.list_tools(request, upload, ["discard"]), f"Preview of {upload}"
            return self.render_page(
                request, title, upload, template="admin/preview.html", form=form, tools=tools, **parts
            )

        def preview_or_start() -> HttpResponse:
            options = form.build_options()
            if (previewed_options := _get_previewed_options(request)) is None:
                return render_preview(**_build_preview(upload, options))
            uploads.start_upload(upload, previewed_options)
            if options != previewed_options:
                messages.warning(request, "The import uses the previewed options, not those changed after the preview.")
            return HttpResponseRedirect(progress)

        if form.is_bound:
            return form.run_action(preview_or_start) or render_preview()
        try:
            previewed = _build_preview(upload, make_options(upload.option_fields))
        except Problem as problem:
            return render_preview(problem=replace_option_names(str(problem)))
        return render_preview(problem=replace_option_names(upload.error), **previewed)

    @define_page(
        "Discard", "rankings.add_import", is_applicable=lambda upload: upload.state in UNSTARTED, is_post_only=True
    )
    def discard(self, request: HttpRequest, upload: Import) -> HttpResponseBase:
        uploads.discard_upload(upload)
        return redirect_with_message(request, "The file was discarded.", build_admin_url(Import))

    def _run_confirmed_action(
        self,
        request: HttpRequest,
        upload: Import,
        verb: str,
        action: Callable[[Import, Moderator], None],
        introduction: str,
    ) -> HttpResponseBase:
        def run_action() -> HttpResponse:
            action(upload, form.moderator)
            return HttpResponseRedirect(build_admin_url(Import, "change", upload.pk))

        form = ReasonForm(request)
        return self.run_form(
            request, f"{verb} {upload}?", upload, form, run_action, introduction=introduction, submit=verb
        )

    @define_page("Undo", "rankings.change_import", is_applicable=lambda upload: upload.can_undo)
    def undo(self, request: HttpRequest, upload: Import) -> HttpResponseBase:
        introduction = "Voids the plays that no other import holds, and restores the plays and names that it changed."
        return self._run_confirmed_action(request, upload, "Undo", undoing.request_undo, introduction)

    @define_page(
        "Keep as it is", "rankings.change_import", is_applicable=lambda upload: upload.state == ImportState.INTERRUPTED
    )
    def keep(self, request: HttpRequest, upload: Import) -> HttpResponseBase:
        introduction = "The plays that went in stay, the rest are left out, and awards wait for it no longer."
        return self._run_confirmed_action(request, upload, "Keep", undoing.keep_import, introduction)
