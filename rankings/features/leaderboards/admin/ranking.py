"""The admin page for any ranking of a board, with moderation links on each row."""

from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.html import format_html

from players.models import Player
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.entries import Entry
from rankings.engine.read.ranks import find_player_rank, list_entries
from rankings.engine.read.selection import Selection, select_ranking
from rankings.features.search.queries import SearchResults, search_ranking
from rankings.models import AwardList, Board, Play, Segment
from rankings.rules import clock
from rankings.rules.display import format_score
from rankings.rules.problems import Problem
from rankings.rules.text import check_id
from rankings.web.admin.base import BaseAdmin, define_page
from rankings.web.admin.display import (
    EMPTY_VALUE,
    Table,
    Tool,
    build_admin_url,
    format_count,
    format_player_link,
    format_row_tools,
    format_time,
    get_current_url,
)
from rankings.web.admin.periods import PERIOD_LABELS, build_period_select, format_period_label, list_latest_periods
from rankings.web.inputs import SuggestingInput

PAGE_SIZE, MAX_SEGMENT_SUGGESTIONS, NEIGHBOR_COUNT = 50, 100, 5


class RankingFilterForm(forms.Form):
    period = forms.CharField(required=False)
    segment = forms.CharField(required=False, widget=SuggestingInput(attrs={"placeholder": "Everyone", "size": 14}))
    of = forms.ChoiceField(label="Ranking of", required=False, choices=[("", "Players"), ("teams", "Teams")])
    find = forms.CharField(required=False, max_length=128, widget=forms.TextInput({"placeholder": "Name or id"}))
    start = forms.IntegerField(label="From place", required=False, min_value=1, max_value=10**9)

    def __init__(self, request: HttpRequest, board: BoardSnapshot) -> None:
        self.selected_period = request.GET.get("period") or board.rules.periods[0]
        super().__init__(request.GET.dict() | {"period": self.selected_period})
        self.fields["period"].widget = build_period_select(board, list_latest_periods(board), self.selected_period)
        segments = Segment.objects.filter(board_id=board.id).order_by("name", "value")[:MAX_SEGMENT_SUGGESTIONS]
        self.fields["segment"].widget.suggestions = lambda: [str(segment) for segment in segments]
        if not board.rules.segments:
            del self.fields["segment"]
        if not board.rules.teams:
            del self.fields["of"]


def get_requested_selection(request: HttpRequest, board: BoardSnapshot) -> Selection:
    return select_ranking(board, *(request.GET.get(name, "").strip() or None for name in ("period", "segment", "of")))


def _build_context(request: HttpRequest, board: BoardSnapshot) -> dict[str, Any]:
    filter_form = RankingFilterForm(request, board)
    periods = {kind: PERIOD_LABELS[kind] for kind in board.rules.periods} | {name: name for name in board.merges}
    selected_period = filter_form.selected_period
    tabs = [
        (label, get_current_url(request, period=name, start=None), name == selected_period)
        for name, label in periods.items()
    ]
    context: dict[str, Any] = {"filter_form": filter_form, "tabs": tabs}
    if not filter_form.is_valid():
        return context
    try:
        selection = get_requested_selection(request, board)
        table = _build_table(
            request, selection, filter_form.cleaned_data["find"], (filter_form.cleaned_data["start"] or 1) - 1
        )
    except Problem as problem:
        return context | {"problem": str(problem)}
    return context | {"tables": [table], "tools": _list_tools(request, selection)}


def _list_tools(request: HttpRequest, selection: Selection) -> list[Tool]:
    board, period, has_permission = selection.board, selection.period, request.user.has_perm
    query = {"period": period.name, "segment": request.GET.get("segment"), "of": request.GET.get("of")}
    tools = [Tool("Download CSV", build_admin_url(Board, "download_ranking", board.id, **query))]
    if has_permission("rankings.add_play"):
        tools.append(Tool("Enter a result", build_admin_url(Board, "enter", board.id)))
    if has_permission("rankings.add_awardlist") and period.has_ended(clock.get_time()) and not selection.merge:
        tools.append(Tool("Finalize awards", build_admin_url(AwardList, "add", board=board.slug, period=period.name)))
    return tools


def _build_table(request: HttpRequest, selection: Selection, search_text: str, offset: int) -> Table:
    rules, of_teams, links = selection.board.rules, selection.ranking.scope.of_teams, []
    is_complete = True
    if search_text:
        total, (entries, is_complete) = _search_entries(selection, check_id("find", search_text))
        links.append(Tool("Back to the top", get_current_url(request, find=None, start=None)))
    else:
        total, entries = list_entries(selection, offset, PAGE_SIZE)
        if offset:
            links.append(Tool("Previous", get_current_url(request, start=max(offset - PAGE_SIZE, 0) + 1)))
        if offset + PAGE_SIZE < min(total, selection.keep_top or total):
            links.append(Tool("Next", get_current_url(request, start=offset + PAGE_SIZE + 1)))
    period = format_period_label(selection.board, selection.period.name)
    title = format_html("{}: {}", period, format_count(total, "team" if of_teams else "player"))
    if selection.starts_at:
        times = (format_time(boundary, rules.timezone) for boundary in (selection.starts_at, selection.ends_at))
        title = format_html("{}, from {} to {}", title, *times)
    if not is_complete:
        title = format_html("{}. There may be more matches: type more of the name, or the id.", title)
    headings = [
        "Rank",
        "Team" if of_teams else "Player",
        "Rating" if rules.rating else "Score",
        *_build_optional_cells(selection, None),
        "",
    ]
    rows = [
        [
            f"{'about ' if entry.rank_exact is False else ''}{entry.rank:,}",
            _format_entrant(entry, of_teams, is_highlighted=entry.player == search_text),
            format_score(rules, entry.score, selection.decimals),
            *_build_optional_cells(selection, entry).values(),
            "" if of_teams else format_row_tools(_list_moderation_tools(request, selection, entry.player)),
        ]
        for entry in entries
    ]
    return Table(
        title, headings, rows, "Nobody like that is ranked here." if search_text else "Nobody is ranked here.", links
    )


def _search_entries(selection: Selection, text: str) -> tuple[int, SearchResults]:
    """Returns the ranking's total, and the entries around the player with id `text` or else the name matches."""
    total, entry, around = find_player_rank(selection, text, NEIGHBOR_COUNT)
    if entry:
        return total, SearchResults(around or [entry], is_complete=True)
    return total, search_ranking(selection, text)


def _format_entrant(entry: Entry, is_team: bool, *, is_highlighted: bool) -> str:
    name = entry.name if is_team else format_player_link(entry.player, entry.name)
    html = format_html('{} <span class="quiet">{}</span>', name, "" if entry.name == entry.player else entry.player)
    return format_html("<mark>{}</mark>", html) if is_highlighted else html


def _build_optional_cells(selection: Selection, entry: Entry | None) -> dict[str, object]:
    """Returns by heading the cells of the columns that only some boards have. With no `entry`, only the keys are
    valid.
    """
    tiebreaks = (entry and entry.tiebreaks) or {}
    rules = selection.board.rules
    cells: dict[str, object] = {}
    if rules.takes_matches and not (selection.merge or selection.ranking.scope.of_teams):
        cells = {name.title(): getattr(entry, name, None) or 0 for name in ("played", "won", "drawn", "lost")}
    cells |= {name: tiebreaks.get(name) for name in rules.tiebreak_names}
    if selection.order.is_ratio:
        cells["Attempts"] = entry and entry.attempts
    if selection.tiers:
        cells["Tier "] = (entry and entry.tier) or EMPTY_VALUE  # the space avoids a tiebreak named "Tier"
    if not rules.takes_matches:  # the match columns use its width
        cells["Achieved "] = entry and format_time(entry.achieved_at, rules.timezone)
    return cells


def _list_moderation_tools(request: HttpRequest, selection: Selection, player: str) -> list[Tool]:
    has_permission, slug, next_url = request.user.has_perm, selection.board.slug, request.get_full_path()
    log_label = "Matches" if selection.board.rules.takes_matches else "Plays"
    tools = (
        [Tool(log_label, build_admin_url(Play, board=slug, player=player))]
        if has_permission("rankings.view_play")
        else []
    )
    if has_permission("rankings.change_play") and not selection.merge:
        tools.append(
            Tool(
                "Void", build_admin_url(Player, "void", player, board=slug, period=selection.period.name, next=next_url)
            )
        )
    if has_permission("players.change_player"):
        tools += [
            Tool(name.title(), build_admin_url(Player, name, player, next=next_url)) for name in ("hide", "rename")
        ]
    return tools


@define_page("Ranking", "rankings.view_standing")
def render_ranking_page(model_admin: BaseAdmin, request: HttpRequest, board: Board) -> HttpResponseBase:
    context = board_cache.run_with_board(board.slug or "", partial(_build_context, request), max_age=0)
    return model_admin.render_page(request, f"Ranking of {board}", board, **context)
