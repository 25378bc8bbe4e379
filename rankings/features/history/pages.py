"""The board page's chart of borders over time, in a 100 by 100 SVG viewBox, and its list of movers."""

from collections.abc import Sequence

from rankings.engine.read.goals import TierCutoff
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.features.history.trends import (
    RankChange,
    Series,
    build_border_series,
    find_previous_period,
    list_rank_changes,
)
from rankings.rules import clock
from rankings.rules.periods import Period
from rankings.rules.scopes import PLAYERS
from rankings.rules.scores import Number
from rankings.web.pages import formats
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.rows import TIER_COLOURS, get_tier_colours
from rankings.web.pages.serving import Context


def build_trends(page_request: PageRequest, selection: Selection, cutoffs: Sequence[TierCutoff]) -> Context:
    """Builds the border chart and the movers of a sampled ranking. Both need SQL."""
    if selection.merge or selection.ranking.scope != PLAYERS or should_serve_unchecked():
        return {}
    risers, fallers = list_rank_changes(selection)
    return {
        "border_chart": _build_border_chart(selection, cutoffs[:TIER_COLOURS]) if cutoffs else None,
        "movers": [_build_mover_row(page_request, mover) for mover in risers + fallers],
    }


def _build_mover_row(page_request: PageRequest, mover: RankChange) -> Context:
    return mover._asdict() | {"url": page_request.build_player_link(mover.player), "rank_change": abs(mover.gain)}


def _build_border_chart(selection: Selection, cutoffs: Sequence[TierCutoff]) -> Context | None:
    """Plots each tier's border, and the previous period's over the same width. Better scores are higher."""
    period, previous_period, now = selection.period, find_previous_period(selection), clock.get_time()
    sampled_series = build_border_series(selection)
    previous_series = (
        build_border_series(select_ranking(selection.board, previous_period.name)) if previous_period else {}
    )
    current_series: Series = {}
    for tier, border, _is_estimate in cutoffs:
        latest = [(now, border)] if border is not None and period.contains_time(now) else []
        current_series[tier.name] = sampled_series.get(tier.name, []) + latest
    if not any(
        len(series.get(name, ())) > 1 for series in (sampled_series, previous_series) for name in current_series
    ):
        return None
    points = [point for name in current_series for point in current_series[name] + previous_series.get(name, [])]
    scores = [score for _, score in points]
    best, worst = (min(scores), max(scores))[:: selection.order.sign]
    start = min(timestamp for timestamp, _ in points) if period.starts_at is None else period.starts_at
    period = period._replace(starts_at=start, ends_at=period.ends_at or max(timestamp for timestamp, _ in points))
    colours = get_tier_colours(selection.tiers)
    tiers = [
        {
            "name": name,
            "colour": colours[name],
            "line": _compute_vertices(current_series[name], period, best, worst),
            "past_line": _compute_vertices(previous_series.get(name, []), previous_period, best, worst)
            if previous_period
            else [],
            "past_border": formats.format_display_score(selection, previous_series[name][-1][1])
            if name in previous_series
            else "",
        }
        for name in current_series
    ]
    return {
        "tiers": tiers,
        "best": formats.format_display_score(selection, best),
        "worst": formats.format_display_score(selection, worst),
        "ticks": [_format_tick(selection, timestamp) for timestamp in (start, (period.ends_at or now) - 1)],
        "past_title": formats.format_period_title(selection.board, previous_period)
        if previous_period and previous_series.keys() & current_series
        else "",
    }


def _compute_vertices(points: Sequence[tuple[int, Number]], period: Period, best: Number, worst: Number) -> list[str]:
    start, end = period.starts_at or 0, period.ends_at or 0
    vertices = []
    for timestamp, score in points:
        height = 100 * float(score - best) / float(worst - best) if worst != best else 50
        vertices.append(f"{100 * (timestamp - start) / (end - start):.1f},{height:.1f}")
    return vertices


def _format_tick(selection: Selection, timestamp: int) -> str:
    board = selection.board
    if selection.period.kind == "day":
        return f"{formats.to_local_time(board, timestamp):%H:%M}"
    return formats.format_day(board.rules.calendar.get_day(timestamp))
