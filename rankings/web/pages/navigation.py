"""Links between rankings: period tabs, adjacent periods, segments and pagination."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from django.utils.translation import gettext as _

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import Selection, resolve_period
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.models import Merge, Ranking, Segment
from rankings.rules import clock
from rankings.rules.periods import CALENDAR_KINDS, SECOND, Period, to_micros
from rankings.rules.scopes import TEAMS, Scope
from rankings.web.pages import explanations, formats
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.serving import Context

MAX_SEGMENT_VALUES = 300


class Link(NamedTuple):
    label: str
    url: str
    is_current: bool = False


class Countdown(NamedTuple):
    label: str
    until: int  # Unix time, in seconds
    time_left: str
    formatted_time: str


def format_current_title(board: BoardSnapshot, period: Period) -> str:
    """Returns the title of `period`, which must be the current one of its kind."""
    titles = {"day": _("Today"), "week": _("This week"), "month": _("This month"), "year": _("This year")}
    return titles.get(period.kind) or formats.format_period_title(board, period)


def build_heading(
    page_request: PageRequest, selection: Selection, build_link: Callable[..., str], *, with_merges: bool = True
) -> Context:
    """Builds the context of a ranking's heading. `build_link` returns this page's URL with other parameters."""
    board, period, scope = selection.board, selection.period, selection.ranking.scope
    return {
        "rules": explanations.describe_order(board.rules),
        "scoring": explanations.describe_scoring(board.rules),
        "tabs": _build_period_tabs(selection, build_link)
        + (_build_merge_tabs(selection, build_link) if with_merges else []),
        "adjacent_periods": [
            step and Link(formats.format_period_title(board, step), build_link(period=step.name))
            for step in _find_adjacent_periods(selection)
        ],
        "period_title": formats.format_period_title(board, period),
        "period_dates": formats.format_period_dates(board, period),
        "merge": selection.merge and _build_merge_heading(board, selection.merge),
        "is_unchecked": should_serve_unchecked(),
        "is_recomputing_ratings": not should_serve_unchecked() and selection.is_recomputing_ratings(),
        "countdown": build_countdown(board, period),
        "has_ended": not selection.merge and period.has_ended(clock.get_time()),
        "archive_url": page_request.build_link("archive", period=None) if set(board.rules.periods) != {"all"} else None,
        "of_teams": scope == TEAMS,
        "segment": scope.segment and f"{scope.segment}: {scope.value}",
    }


def build_countdown(board: BoardSnapshot, period: Period) -> Countdown | None:
    now = clock.get_time()
    if period.starts_at is None or period.ends_at is None or period.kind == "merge" or period.has_ended(now):
        return None
    label, until = (_("Starts in"), period.starts_at) if now < period.starts_at else (_("Ends in"), period.ends_at)
    return Countdown(label, until // SECOND, formats.format_time_left(until - now), formats.format_time(board, until))


def build_scope_choices(page_request: PageRequest, selection: Selection) -> Context:
    """Lists the choices between players, teams and segments."""
    board, scope = selection.board, selection.ranking.scope
    if selection.merge:
        return {}
    choices, is_complete = [], True
    for name in () if should_serve_unchecked() else board.rules.segments:
        stored_values = (
            Segment.objects.filter(board_id=board.id, name=name).order_by("value").values_list("value", flat=True)
        )
        values = list(stored_values[: MAX_SEGMENT_VALUES + 1])
        is_complete &= len(values) <= MAX_SEGMENT_VALUES
        if scope.segment == name and scope.value not in values:
            values.insert(0, scope.value)
        choices.append((name, [(Scope(name, value).text, value) for value in values]))
    entrants = [
        Link(_("Players"), page_request.build_link(of=None), scope != TEAMS),
        Link(_("Teams"), page_request.build_link(of="teams", segment=None), scope == TEAMS),
    ]
    return {
        "entrants": entrants if board.rules.teams else [],
        "segments": choices if scope != TEAMS else [],
        "is_segment_list_complete": is_complete,
    }


def get_page_offset(page_request: PageRequest, page_size: int, total: int) -> int:
    """Returns the offset of the requested `page`, clamped to the last page, since rankings shrink."""
    return min(page_request.get_number("page", 1) - 1, max(0, total - 1) // page_size) * page_size


def build_pager(build_link: Callable[..., str], offset: int, page_size: int, total: int) -> Context | None:
    """Builds the pagination links. `offset` need not be a multiple of `page_size`, as in a window around a player."""
    page_count, current_page = -(-total // page_size), offset // page_size + 1
    if page_count < 2:
        return None
    numbers: list[Link | None] = []
    displayed_pages = sorted({1, current_page - 1, current_page, current_page + 1, page_count} - {0})
    for previous_number, number in zip([0, *displayed_pages], displayed_pages, strict=False):
        if number <= page_count:
            numbers += [None] * (number - previous_number > 1)
            numbers.append(Link(f"{number:,}", build_link(page=number), offset == (number - 1) * page_size))
    return {
        "numbers": numbers,
        "previous": offset > 0 and build_link(page=min(page_count, -(-offset // page_size))),
        "next": offset + page_size < total and build_link(page=current_page + 1),
    }


def _build_period_tabs(selection: Selection, build_link: Callable[..., str]) -> list[Link]:
    board, now, tabs = selection.board, clock.get_time(), []
    for kind in board.rules.periods:
        period = resolve_period(board, kind, now)
        tabs.append(
            Link(format_current_title(board, period), build_link(period=kind), period.name == selection.period.name)
        )
    return tabs


def _build_merge_tabs(selection: Selection, build_link: Callable[..., str]) -> list[Link]:
    board, tabs = selection.board, []
    for name in board.merges:
        title = formats.format_period_title(board, Period(name, "merge"))
        tabs.append(Link(title, build_link(period=name, segment=None, of=None), name == selection.period.name))
    return tabs


def _build_merge_heading(board: BoardSnapshot, merge: Merge) -> Context | None:
    """Returns when `merge` was computed, with its source periods and weights. None if it has no result yet."""
    if not merge.computed_at or not merge.ends_at:
        return None
    spec = merge.spec
    periods = spec.list_source_periods(board.rules.calendar, to_micros(merge.ends_at) - 1)
    return {
        "computed_at": formats.format_time(board, to_micros(merge.computed_at)),
        "is_sum": spec.aggregate == "sum",
        "parts": [
            f"{formats.format_period_title(board, period)} × {Decimal(weight).normalize():,f}"
            for period, weight in zip(periods, spec.weights, strict=True)
        ],
    }


def _find_adjacent_periods(selection: Selection) -> tuple[Period | None, Period | None]:
    """Returns the previous and next periods, between the board's first ranking and the current time."""
    board, period = selection.board, selection.period
    if period.name in board.seasons:
        seasons = [None, *(season.ranking.period for season in board.seasons.values()), None]
        index = seasons.index(period)
        return seasons[index - 1], seasons[index + 1]
    if period.kind not in CALENDAR_KINDS or period.ends_at is None:
        return None, None
    calendar = board.rules.calendar
    rankings = Ranking.objects.filter(board_id=board.id, scope="", retired=False)
    earlier = rankings.filter(starts_at__lt=period.starts_at, ends_at__lte=period.starts_at)
    has_earlier = not should_serve_unchecked() and earlier.exists()
    return (
        calendar.get_previous_period(period) if has_earlier else None,
        calendar.get_period_by_time(period.kind, period.ends_at) if period.has_ended(clock.get_time()) else None,
    )
