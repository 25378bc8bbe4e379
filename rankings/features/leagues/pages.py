"""A league's two pages: the list of divisions, and one player's cohort."""

from collections.abc import Callable
from functools import partial

from django.http import HttpResponse, HttpResponseRedirect
from django.urls import path
from django.utils.translation import gettext as _

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import Selection
from rankings.features.history import career
from rankings.features.leagues.division_moves import find_pending_move
from rankings.features.leagues.period_state import find_period
from rankings.features.leagues.seat_history import PastSeat, list_past_seats
from rankings.features.leagues.tables import (
    CohortTable,
    LeagueSelection,
    find_last_seat,
    list_display_tiers,
    read_player_table,
    select_league_period,
)
from rankings.features.search.queries import find_unambiguous_result, search_ranking
from rankings.models.leagues import LeaguePeriod
from rankings.rules import clock
from rankings.rules.display import format_score
from rankings.rules.leagues import STEPS, League
from rankings.rules.problems import NotFound
from rankings.rules.text import check_id
from rankings.rules.tiers import Tier, filter_reachable_tiers
from rankings.web.pages import formats, navigation
from rankings.web.pages.navigation import Link
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.rows import build_columns, describe_tiers, get_tier_colours
from rankings.web.pages.serving import Context, make_board_view, serve_live_page, serve_static_page

PAST_SEATS = 12


@make_board_view()
def render_league(page_request: PageRequest, selection: Selection) -> HttpResponse:
    league_selection = select_league_period(selection.board, page_request.get_text("period"))
    if not (search_text := (page_request.get_text("q") or "").strip()):
        return serve_live_page(
            page_request,
            league_selection.selection,
            "pages/league.html",
            lambda _: build_league_context(page_request, league_selection),
        )
    names = find_players_by_name(league_selection, search_text)
    if len(names) == 1:
        return HttpResponseRedirect(page_request.build_league_link(next(iter(names))))
    return serve_static_page(
        page_request, "pages/league.html", build_search_context(page_request, league_selection, search_text, names)
    )


@make_board_view()
def render_cohort(page_request: PageRequest, selection: Selection, player: str) -> HttpResponse:
    league_selection, entrant = (
        select_league_period(selection.board, page_request.get_text("period")),
        check_id("player", player),
    )
    return serve_live_page(
        page_request,
        league_selection.selection,
        "pages/cohort.html",
        lambda _: build_cohort_context(page_request, league_selection, entrant),
    )


def build_league_context(page_request: PageRequest, league_selection: LeagueSelection) -> Context:
    return _build_heading(league_selection, page_request.build_league_link) | {
        "divisions": _build_division_rows(league_selection, None)
    }


def find_players_by_name(league_selection: LeagueSelection, search_text: str) -> dict[str, str]:
    """Returns names by player id for `search_text`. A player with no play in the period is found only by id."""
    search_results = search_ranking(league_selection.selection, search_text)
    if entry := find_unambiguous_result(search_results, search_text):
        return {entry.player: entry.name}
    if name := career.find_player_name(league_selection.selection.board, search_text):
        return {search_text: name}
    return {entry.player: entry.name for entry in search_results.entries}


def build_search_context(
    page_request: PageRequest, league_selection: LeagueSelection, search_text: str, names: dict[str, str]
) -> Context:
    links = [Link(name, page_request.build_league_link(player)) for player, name in names.items()]
    return build_league_context(page_request, league_selection) | {
        "board": league_selection.selection.board,
        "search_text": search_text,
        "search_results": links,
    }


def build_cohort_context(page_request: PageRequest, league_selection: LeagueSelection, player: str) -> Context:
    selection, board = league_selection.selection, league_selection.selection.board
    if not (name := career.find_player_name(board, player)):
        raise NotFound("There is no such player here.", code="no_such_player")
    table, build_link = (
        read_player_table(board, player, page_request.get_text("period")),
        partial(page_request.build_league_link, player),
    )
    find_last_seat(board, player)  # settles that seat's cohort if it is due, so that its result can be displayed
    seats = list_past_seats(board.id, player, PAST_SEATS)
    tiers = _list_reachable_tiers(selection, table.league, table.division)
    last_result = next((seat for seat in seats if seat.zone), None)
    has_ended = selection.period.has_ended(clock.get_time())
    has_division = table.cohort or not has_ended  # a player with no seat in an ended period had no division
    return {
        **_build_heading(league_selection, build_link),
        **build_columns(selection),
        "entrant": player,
        "name": name,
        "division": table.league.divisions[table.division] if has_division else None,
        "cohort": table.cohort,
        "groups": _group_rows_by_zone(page_request, table, tiers, player),
        "divisions": _build_division_rows(league_selection, table.division if has_division else None),
        "tiers": describe_tiers(selection, tiers) if has_division else [],
        "last_result": _build_past_seat_row(board, last_result, build_link) if last_result and not has_ended else None,
        "moved_to": find_pending_move(board, player),
        "past": [_build_past_seat_row(board, seat, build_link) for seat in seats],
    }


def _list_reachable_tiers(selection: Selection, league: League, division: int) -> list[Tier]:
    return filter_reachable_tiers(list_display_tiers(selection, league, division), selection.board.rules.order)


def _build_heading(league_selection: LeagueSelection, build_link: Callable[..., str]) -> Context:
    """Builds the heading of both pages. `build_link` returns this page's URL for another period."""
    selection, league, state = league_selection
    board, period = selection.board, selection.period
    periods = LeaguePeriod.objects.filter(board_id=board.id, period__isnull=False).values_list("period", flat=True)
    previous_name = periods.filter(starts_at__lt=period.starts_at or 0).order_by("-pk").first()
    next_name = periods.filter(pk__gt=state.id).order_by("pk").first() if state else None
    steps = [_build_period_link(board, name, build_link) for name in (previous_name, next_name)]
    has_ended = period.has_ended(clock.get_time())
    if has_ended and steps[1] is None and select_league_period(board, None).selection.period != period:
        steps[1] = Link(_("Now"), build_link(period=None))
    return {
        "league": league,
        "adjacent_periods": steps,
        "period_title": formats.format_period_title(board, period),
        "period_dates": formats.format_period_dates(board, period),
        "countdown": navigation.build_countdown(board, period),
        "has_ended": has_ended,
        "total": sum(league_selection.seat_counts),
    }


def _build_period_link(board: BoardSnapshot, name: str | None, build_link: Callable[..., str]) -> Link | None:
    period = find_period(board, name)
    return Link(formats.format_period_title(board, period), build_link(period=period.name)) if period else None


def _build_division_rows(league_selection: LeagueSelection, own_division: int | None) -> list[Context]:
    """Lists the divisions, highest first."""
    rows = [
        {
            "name": name,
            "total": seats,
            "is_own": division == own_division,
            "tiers": describe_tiers(
                league_selection.selection,
                _list_reachable_tiers(league_selection.selection, league_selection.league, division),
            ),
        }
        for division, (name, seats) in enumerate(
            zip(league_selection.league.divisions, league_selection.seat_counts, strict=True)
        )
    ]
    return rows[::-1]


def _group_rows_by_zone(page_request: PageRequest, table: CohortTable, tiers: list[Tier], focus: str) -> list[Context]:
    """Groups a table's rows by their zone, each with the division that it leads to."""
    colours, rules = get_tier_colours(tiers), table.selection.board.rules
    groups: dict[str, Context] = {}
    for entry in table.entries:
        next_division = table.league.divisions[table.division + STEPS[entry.zone]]
        group = groups.setdefault(entry.zone, {"zone": entry.zone, "next_division": next_division, "rows": []})
        row = {
            "player": entry.player,
            "name": entry.name,
            "url": page_request.build_player_link(
                entry.player, period=table.selection.period.name, segment=None, of=None
            ),
            "rank": entry.rank,
            "score": "–" if entry.score is None else format_score(rules, entry.score),
            "tier": entry.tier or "",
            "colour": colours.get(entry.tier or "", ""),
            "is_focus": entry.player == focus,
        }
        group["rows"].append(row)
    return list(groups.values())


def _build_past_seat_row(board: BoardSnapshot, seat: PastSeat, build_link: Callable[..., str]) -> Context:
    divisions = seat.league.divisions
    return {
        "link": _build_period_link(board, seat.period, build_link),
        "division": divisions[seat.division],
        "rank": seat.rank,
        "zone": seat.zone,
        "next_division": divisions[seat.division + STEPS[seat.zone or "stay"]],
    }


urlpatterns = [
    path("boards/<slug>/league", render_league, name="league"),
    path("boards/<slug>/league/<path:player>", render_cohort, name="cohort"),
]
