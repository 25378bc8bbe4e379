"""Admin pages for a board's league: seat counts by division, cohort tables, and moving a player."""

from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.features.leagues.division_moves import find_pending_move, move_player
from rankings.features.leagues.tables import (
    CohortTable,
    LeagueSelection,
    get_league,
    read_cohort_table,
    read_player_table,
    select_league_period,
)
from rankings.models import Board
from rankings.models.leagues import COHORT_BITS, Cohort, LeaguePeriod, get_cohort_key_range, get_cohort_number
from rankings.rules.display import format_score
from rankings.rules.problems import Invalid
from rankings.rules.text import check_id, check_text
from rankings.web.admin.base import BaseAdmin, define_page, redirect_with_message
from rankings.web.admin.contributions import ObjectPage
from rankings.web.admin.display import (
    EMPTY_VALUE,
    Table,
    Tool,
    build_admin_url,
    format_badge,
    format_link,
    format_list,
    format_player_link,
    format_row_tools,
    format_time,
)
from rankings.web.admin.forms import ReasonForm
from rankings.web.admin.periods import MAX_PERIOD_CHOICES, build_period_select, format_period_label
from rankings.web.inputs import NumberField

NO_LEAGUE_TEXT = "This board has no league. Its rules can give it one."
MOVE_INTRODUCTION = (
    "Their next seat will be in this division, whatever their last cohort's result. "
    "If they have a seat in the running period, they keep it to its end."
)
MAX_COHORT_LINKS = 8
ZONE_BADGES = {"up": format_badge("Up", "good"), "stay": "Stays", "down": format_badge("Down", "bad")}


def has_league(board: Board) -> bool:
    return board.rules.league is not None


class LeagueFilterForm(forms.Form):
    period = forms.CharField(required=False, max_length=128)
    cohort = NumberField(is_integer=True, required=False, min_value=1, max_value=2**COHORT_BITS - 1)
    player = forms.CharField(required=False, max_length=128, label="Or a player's id")

    def set_period_choices(self, board: BoardSnapshot, displayed_period: str) -> None:
        league_periods = LeaguePeriod.objects.filter(board_id=board.id, period__isnull=False).order_by("-pk")
        names = [displayed_period, *league_periods.values_list("period", flat=True)[:MAX_PERIOD_CHOICES]]
        self.fields["period"].widget = build_period_select(board, names, self.data.get("period"))


class MoveForm(ReasonForm):
    player = forms.CharField(max_length=128, strip=False, help_text="Their id.")
    division = forms.ChoiceField()

    def __init__(self, request: HttpRequest, board: Board) -> None:
        super().__init__(request, {"player": request.GET.get("player")})
        self.board = board
        divisions = board.rules.league.divisions if board.rules.league else ()
        self.fields["division"] = forms.ChoiceField(choices=[("", "Choose one"), *((name, name) for name in divisions)])

    def apply_move(self) -> HttpResponse:
        player = self.cleaned_data["player"]
        move_player(self.board.pk, player, self.cleaned_data["division"], self.moderator)
        return redirect_with_message(
            self.request, "The player was moved.", build_admin_url(Board, "league", self.board.pk, player=player)
        )


def _build_context(request: HttpRequest, board: BoardSnapshot) -> dict[str, Any]:
    """Returns the League page's context for the `period`, and the `cohort` or `player`, in the query string."""
    form = LeagueFilterForm(request.GET)
    if not form.is_valid():
        field, errors = next(iter(form.errors.items()))
        raise Invalid(field, str(errors[0]))
    period, cohort_number, player = (form.cleaned_data[name] or None for name in ("period", "cohort", "player"))
    league_selection = select_league_period(board, period and check_text("period", period))
    form.set_period_choices(board, league_selection.selection.period.name)
    can_move = request.user.has_perm("players.change_player")
    facts, tables = _build_facts(board, league_selection), [_build_divisions_table(board, league_selection)]
    if player:
        table = read_player_table(board, check_id("player", player), period)
        facts["This player"] = _describe_seat(board, table, player)
        tables += [_build_cohort_table(board, table, can_move)] if table.cohort else []
    elif cohort_number:
        tables.append(_build_cohort_table(board, read_cohort_table(league_selection, cohort_number), can_move))
    tools = [Tool("Move a player", build_admin_url(Board, "move_player", board.id, player=player))] if can_move else []
    return {"facts": facts, "tables": tables[::-1], "tools": tools, "filter_form": form}


def _build_facts(board: BoardSnapshot, league_selection: LeagueSelection) -> dict[str, str]:
    selection, league, state = league_selection
    rules = f"Cohorts of {league.size}, in which {league.promote} go up and {league.demote} go down."
    if league != get_league(board):
        rules += " The board's newer rules start with the next period."
    return {
        "Period": format_list(
            [format_period_label(board, selection.period.name), _format_status(league_selection)], " "
        ),
        "Ends": format_time(selection.ends_at, board.rules.timezone),
        "Rules": rules,
        "Cohorts": f"{state.cohort_count if state else 0:,}",
    }


def _format_status(league_selection: LeagueSelection) -> str:
    if league_selection.state is None:
        return format_badge("No seats", "plain")
    if league_selection.state.settled:
        return format_badge("Settled", "good")
    return format_badge("Settling", "busy") if league_selection.state.closed else format_badge("Running", "plain")


def _describe_seat(board: BoardSnapshot, table: CohortTable, player: str) -> str:
    division = table.league.divisions[table.division]
    text = f"Sits in cohort {table.cohort:,}, in {division}." if table.cohort else f"No seat. Would join {division}."
    moved_to = find_pending_move(board, player)
    return f"{text} Moved to {moved_to} for their next seat." if moved_to else text


def _build_divisions_table(board: BoardSnapshot, league_selection: LeagueSelection) -> Table:
    selection, league, state = league_selection
    cohorts = Cohort.objects.filter(pk__range=get_cohort_key_range(state.id if state else 0)).order_by("pk")
    rows = []
    for division, seat_count in reversed(list(enumerate(league_selection.seat_counts))):
        keys = cohorts.filter(division=division).values_list("pk", flat=True)[:MAX_COHORT_LINKS] if seat_count else []
        links = [
            format_link(
                build_admin_url(Board, "league", board.id, period=selection.period.name, cohort=cohort_number),
                cohort_number,
            )
            for cohort_number in map(get_cohort_number, keys)
        ]
        rows.append(
            (league.divisions[division], f"{seat_count:,}", f"{-(-seat_count // league.size):,}", format_list(links))
        )
    return Table("Divisions", ["Division", "Seats taken", "Cohorts", "The first cohorts"], rows)


def _build_cohort_table(board: BoardSnapshot, table: CohortTable, can_move: bool) -> Table:
    rows = [
        (
            entry.rank,
            format_player_link(entry.player, entry.name),
            EMPTY_VALUE if entry.score is None else format_score(board.rules, entry.score),
            ZONE_BADGES[entry.zone],
            entry.tier or EMPTY_VALUE,
            format_row_tools(
                [Tool("Move", build_admin_url(Board, "move_player", board.id, player=entry.player))] if can_move else []
            ),
        )
        for entry in table.entries
    ]
    title = f"Cohort {table.cohort:,}, {table.league.divisions[table.division]}"
    headings = ["Rank", "Player", "Score", "Zone", "Tier", ""]
    return Table(f"{title} (settled)" if table.settled else title, headings, rows, "Its players are hidden or erased.")


@define_page("League", "rankings.view_standing", is_applicable=has_league)
def render_league_page(model_admin: BaseAdmin, request: HttpRequest, board: Board) -> HttpResponseBase:
    if not has_league(board):
        return model_admin.render_page(request, f"League of {board}", board, introduction=NO_LEAGUE_TEXT)
    context = board_cache.run_with_board(board.slug or "", partial(_build_context, request), max_age=0)
    return model_admin.render_page(request, f"League of {board}", board, **context)


@define_page("", "players.change_player")
def run_move_form(model_admin: BaseAdmin, request: HttpRequest, board: Board) -> HttpResponseBase:
    title = "Move a player"
    if not has_league(board):
        return model_admin.render_page(request, title, board, introduction=NO_LEAGUE_TEXT)
    form = MoveForm(request, board)
    return model_admin.run_form(
        request, title, board, form, form.apply_move, introduction=MOVE_INTRODUCTION, submit="Move"
    )


OBJECT_PAGES = [
    ObjectPage(Board, "league", 20, render_league_page),
    ObjectPage(Board, "move_player", 30, run_move_form),
]
