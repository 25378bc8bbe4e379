"""Admin pages that create, change, end, finalize and delete seasons."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.timesince import timeuntil

from rankings.features.awards.admin.award_lists import format_list_status
from rankings.features.awards.admin.top_ups import FinalizationForm
from rankings.features.awards.finalization import count_finalized_awards
from rankings.features.awards.lists import get_current_lists
from rankings.features.awards.period_ends import find_blocking_work, get_finalization_time
from rankings.features.awards.top_ups import Account, TopUpsRequired
from rankings.features.seasons import service
from rankings.models import Board, Season
from rankings.rules.problems import Problem
from rankings.rules.tiers import describe_shadowed_tiers
from rankings.web.admin.base import ServiceModelAdmin, define_page, get_requested_board, redirect_with_message
from rankings.web.admin.contributions import MAX_HOME_ROWS, Alert, HomeItem, MenuSection, ModelEntry
from rankings.web.admin.display import (
    BadgeStyle,
    Table,
    build_admin_url,
    format_badge,
    format_count,
    format_link,
    format_list,
    format_object_link,
    format_time,
)
from rankings.web.admin.forms import (
    BoardsField,
    Form,
    TimeZoneField,
    WallClockField,
    build_slug_field,
    localize_field,
    to_wall_clock,
)
from rankings.web.admin.lists import BoardFilter, Filter
from rankings.web.admin.rows import TiersField, set_tier_score_format, to_tier_rows
from rankings.web.admin.site import site

TIME_FIELDS = ("starts_at", "ends_at")
STATUS_TONES: dict[str, BadgeStyle] = {"upcoming": "waiting", "running": "good", "ended": "plain"}


class RemovalForm(Form):
    """A form that may remove boards from a season, and then requires confirmation to delete their finalized awards."""

    deletes_awards = False

    def confirm_removal(self, season: Season, boards: Sequence[Board]) -> None:
        if count := count_finalized_awards([board.pk for board in boards], season.period):
            awards = format_count(count, "frozen award")
            # The field's name contains `count`, so that a checked box never confirms more than the page displayed.
            self.fields[f"delete_{count}_awards"] = forms.BooleanField(
                label=f"Delete {awards}",
                initial=bool,
                help_text="Those that have been claimed stay claimed.",
                error_messages={"required": f"This deletes {awards}. Tick the box to confirm it."},
            )
            self.deletes_awards = True


class SeasonForm(RemovalForm):
    name = forms.CharField(max_length=128, help_text="What players see.")
    slug = build_slug_field("Links and the API name the period season:SLUG.")
    boards = BoardsField(required=False, help_text="Their plays count, even those already made.")
    timezone = TimeZoneField(
        label="Time zone",
        required=False,
        help_text="Of the times below. One that you leave alone does not move. Empty for the first board's.",
    )
    starts_at = WallClockField(help_text="A play at this very time counts.")
    ends_at = WallClockField(help_text="A play at this very time does not, so the next season can start then.")
    tiers = TiersField(help_text="Best first. With none, each board's own tiers apply.")

    def __init__(self, request: HttpRequest, season_fields: dict[str, Any]) -> None:
        self.initial_times = {name: season_fields[name] for name in TIME_FIELDS if name in season_fields}
        naive_times = {
            name: to_wall_clock(value, season_fields["timezone"]) for name, value in self.initial_times.items()
        }
        super().__init__(request, season_fields | naive_times | {"tiers": to_tier_rows(season_fields.get("tiers", []))})
        set_tier_score_format(self)

    def clean(self) -> None:
        cleaned = self.cleaned_data
        zone = cleaned["timezone"] = cleaned.get("timezone") or service.get_default_time_zone(cleaned.get("boards", ()))
        for name in TIME_FIELDS:
            # An unedited time keeps its microseconds, so that adjacent seasons still have no gap.
            is_unedited = name in self.initial_times and name not in self.edited_fields
            cleaned[name] = self.initial_times[name] if is_unedited else localize_field(self, name, zone)

    def get_season_fields(self) -> dict[str, Any]:
        fields = {name: self.cleaned_data[name] for name in self.base_fields}
        return fields | {"boards": [board.slug for board in fields["boards"]]}

    def add_problem(self, problem: Problem) -> None:
        super().add_problem(problem)
        if problem.code == "seasons_overlap":
            self.add_error(None, "A board is in one season at a time. Move one of the two, or leave that board out.")


def _get_form_values(season: Season) -> dict[str, Any]:
    times = {name: getattr(season, name) for name in TIME_FIELDS}
    return service.get_season_fields(season) | times | {"boards": list(season.boards.all())}


def _has_tiers(season: Season, board: Board) -> bool:
    return bool(season.tier_fields or board.rules.tiers)


def _format_awards_state(season: Season, board: Board) -> str:
    """Returns a link to the awards of `board` for `season`, or says when they will be finalized."""
    if award_list := get_current_lists().filter(board=board, period=season.period).first():
        return format_list(
            [format_object_link(award_list, format_count(award_list.total, "award")), format_list_status(award_list)],
            " ",
        )
    if not _has_tiers(season, board):
        return "None: there are no tiers"
    if not (finalizes_at := get_finalization_time(board, season.period)):
        return "Frozen when an admin finalizes them"
    if finalizes_at <= timezone.now() and (work := find_blocking_work(board.pk)):
        return f"Freeze once {work} has finished"
    return format_list(["Freeze at", format_time(finalizes_at, season.timezone)], " ")


def _has_status(status: str, season: Season) -> bool:
    return season.get_status(timezone.now()) == status


class StatusFilter(Filter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(status, status.title()) for status in STATUS_TONES]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        now = timezone.now()
        conditions = {
            "upcoming": {"starts_at__gt": now},
            "running": {"starts_at__lte": now, "ends_at__gt": now},
            "ended": {"ends_at__lte": now},
        }
        return queryset.filter(**conditions.get(self.value() or "", {}))


class SeasonBoardFilter(BoardFilter):
    field = "boards"


@admin.register(Season, site=site)
class SeasonAdmin(ServiceModelAdmin):
    list_display = ("name", "status", "starts", "ends", "board_links")
    list_filter = (StatusFilter, SeasonBoardFilter)
    search_fields = ("slug", "name")
    ordering = ("-starts_at", "slug")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Season]:
        return Season.objects.prefetch_related("boards")

    @admin.display(description="Status")
    def status(self, season: Season) -> str:
        status = season.get_status(timezone.now())
        return format_badge(status.title(), STATUS_TONES[status])

    @admin.display(description="Starts")
    def starts(self, season: Season) -> str:
        return format_time(season.starts_at, season.timezone)

    @admin.display(description="Ends")
    def ends(self, season: Season) -> str:
        return format_time(season.ends_at, season.timezone)

    @admin.display(description="Boards")
    def board_links(self, season: Season) -> str:
        boards = list(season.boards.all())
        overflow = [f"{len(boards) - 3} more"] if boards[3:] else []
        return format_list([*map(format_object_link, boards[:3]), *overflow])

    def get_details(self, request: HttpRequest, season: Season) -> dict[str, Any]:
        rows = [
            (
                format_object_link(link.board),
                format_badge("Counted", "good") if link.counted else format_badge("Counting earlier plays", "busy"),
                _format_awards_state(season, link.board),
                format_link(build_admin_url(Board, "ranking", link.board_id, period=season.period), "Ranking"),
            )
            for link in season.links.select_related("board").order_by("board__slug")
        ]
        return {
            "facts": {"Status": self.status(season), "Starts": self.starts(season), "Ends": self.ends(season)},
            "tables": [Table("Boards", ["Board", "Plays", "Awards", ""], rows)],
        }

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        board = get_requested_board(request)
        return self._run_season_form(
            request, "Add season", {"boards": [board], "timezone": board.rules.timezone} if board else {}
        )

    def _run_season_form(self, request: HttpRequest, title: str, season_fields: dict[str, Any]) -> HttpResponseBase:
        form = SeasonForm(request, season_fields)
        form.fields["slug"].widget.attrs["data-slug-of"] = "id_name"
        return self.run_add_form(request, form, lambda: service.create_season(form.get_season_fields()), title)

    def edit_object(self, request: HttpRequest, season: Season) -> HttpResponseBase:
        form = SeasonForm(request, _get_form_values(season))
        form.disable_fields("slug")
        if form.is_bound:
            selected_board_ids = request.POST.getlist("boards")
            form.confirm_removal(
                season, [board for board in season.boards.all() if str(board.pk) not in selected_board_ids]
            )

        def apply_changes() -> None:
            service.change_season(
                season, form.filter_edited(form.get_season_fields()), delete_awards=form.deletes_awards
            )

        return self.run_edit_form(request, season, form, apply_changes)

    @define_page("End now", "rankings.change_season", is_applicable=lambda season: _has_status("running", season))
    def end(self, request: HttpRequest, season: Season) -> HttpResponseBase:
        def end_season() -> HttpResponse:
            service.close_season(season)
            self.log_change(request, season, "Ended.")
            return redirect_with_message(request, "The season has ended.", build_admin_url(Season, "change", season.pk))

        introduction = "Later plays no longer count in it, and its awards are frozen when each board's rules say."
        return self.run_form(
            request,
            f"End {season} now?",
            season,
            Form(request),
            end_season,
            introduction=introduction,
            submit="End now",
        )

    @define_page("Finalize awards", "rankings.add_awardlist", is_applicable=lambda season: _has_status("ended", season))
    def finalize(self, request: HttpRequest, season: Season) -> HttpResponseBase:
        form = FinalizationForm(request)

        def finalize_boards() -> HttpResponse:
            created_count = unchanged_count = 0
            underpaid: list[Account] = []
            for board in season.boards.all():
                if not _has_tiers(season, board):
                    continue
                try:
                    _, is_new = form.finalize_period(board.slug or "", season.period)
                except TopUpsRequired as problem:
                    underpaid += problem.accounts
                except Problem as problem:
                    messages.error(request, f"{board} was not finalized. {problem.detail}")
                else:
                    created_count, unchanged_count = created_count + is_new, unchanged_count + (not is_new)
            if created_count:
                self.log_change(request, season, "Finalized.")
            if underpaid:
                if created_count:
                    messages.success(
                        request, f"Froze {format_count(created_count, 'award list')} that needed no top-ups."
                    )
                raise TopUpsRequired(underpaid)
            message = f"Froze {format_count(created_count, 'award list')}. {unchanged_count:,} needed no change."
            return redirect_with_message(request, message, build_admin_url(Season, "change", season.pk))

        introduction = "Freezes the awards of each board that has tiers. A list that would not differ is left as it is."
        context = {"introduction": introduction, "tables": form.preview, "submit": "Finalize"}
        return self.run_form(request, f"Finalize {season}?", season, form, finalize_boards, **context)

    @define_page("Create the next one", "rankings.add_season")
    def next(self, request: HttpRequest, season: Season) -> HttpResponseBase:
        return self._run_season_form(
            request, f"The season after {season}", _get_form_values(season) | service.derive_next_season(season)
        )

    @define_page("Delete", "rankings.delete_season")
    def delete(self, request: HttpRequest, season: Season) -> HttpResponseBase:
        form = RemovalForm(request)
        form.confirm_removal(season, list(season.boards.all()))
        warning = "Its rankings and awards go with it. The plays stay."
        return self.confirm_deletion(
            request, season, lambda: service.delete_season(season, delete_awards=form.deletes_awards), warning, form
        )


def iter_shadowed_tier_alerts() -> Iterator[Alert]:
    """Reports unended seasons with a tier that is unreachable under the `order` of one of their boards."""
    for season in Season.objects.filter(ends_at__gt=timezone.now(), tier_fields__icontains="min_score"):
        orders = sorted({board.rules.order for board in season.boards.all()})
        if errors := [error for order in orders for error in describe_shadowed_tiers(season.tiers, order)]:
            yield Alert(format_object_link(season, f"{season} has its tiers out of order."), errors[0])


def build_schedule_table() -> Table:
    now = timezone.now()
    rows = [
        (
            format_object_link(season),
            f"Starts in {timeuntil(season.starts_at)}"
            if now < season.starts_at
            else f"Ends in {timeuntil(season.ends_at)}",
        )
        for season in Season.objects.filter(ends_at__gt=now).order_by("starts_at")[:MAX_HOME_ROWS]
    ]
    return Table("Seasons", ["Season", "When"], rows, "None is running or upcoming.")


MODEL_ENTRIES = [ModelEntry(Season, MenuSection.COMPETITIONS, 20, viewer="view", manager="add change delete")]
HOME_ALERTS = [HomeItem(50, "rankings.view_board", lambda: islice(iter_shadowed_tier_alerts(), MAX_HOME_ROWS))]
HOME_TABLES = [HomeItem(20, "rankings.view_season", build_schedule_table)]
