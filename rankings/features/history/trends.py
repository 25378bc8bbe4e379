"""Trends for a board's page, derived from its samples: borders over time, and rank changes since yesterday."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from rankings.engine.read.selection import Selection
from rankings.engine.read.slices import read_slice
from rankings.engine.read.sources import read_ranking
from rankings.features.history.samples import SAMPLED_TOP_SIZE, build_history_points, get_samples
from rankings.models import Sample
from rankings.rules import clock
from rankings.rules.periods import CALENDAR_KINDS, HOUR, MINUTE, Period, to_micros
from rankings.rules.scores import Number

MAX_CHART_POINTS = 120
MAX_RANK_CHANGES = 5

Series = dict[str, list[tuple[int, Number]]]  # (timestamp, border score) pairs by tier name


class RankChange(NamedTuple):
    player: str
    name: str
    rank: int
    gain: int  # ranks gained. For a player who is new to the top, a lower bound
    is_new: bool = False


def build_border_series(selection: Selection) -> Series:
    """Lists each tier's border at up to MAX_CHART_POINTS evenly spaced times. Cached for up to a minute."""
    return _read_border_series(selection, clock.get_time() // MINUTE)


@lru_cache(maxsize=64)
def _read_border_series(selection: Selection, minute: int) -> Series:
    """`minute` is only a cache key: a live page renders several times a second, but samples are hourly."""
    times = [
        (to_micros(sampled_at), pk) for sampled_at, pk in get_samples(selection).order_by("at").values_list("at", "pk")
    ]
    if not times:
        return {}
    step = (times[-1][0] - times[0][0]) // MAX_CHART_POINTS + 1
    last_of_step = {(sampled_at - times[0][0]) // step: pk for sampled_at, pk in times}
    samples = list(Sample.objects.filter(pk__in=last_of_step.values()).order_by("at"))
    series: Series = defaultdict(list)
    for point in build_history_points(selection, samples, with_tops=False):
        for border in point.borders:
            series[border.tier].append((to_micros(point.at), border.score))
    return dict(series)


def find_previous_period(selection: Selection) -> Period | None:
    board, period = selection.board, selection.period
    if period.kind in CALENDAR_KINDS:
        return board.rules.calendar.get_previous_period(period)
    season = None if period.starts_at is None else board.find_latest_season(period.starts_at - 1)
    return season.ranking.period if season else None


def list_rank_changes(selection: Selection) -> tuple[list[RankChange], list[RankChange]]:
    """Returns the largest rank gains and losses since yesterday, among today's and yesterday's top entries."""
    if not (previous_ranks := _read_previous_day_ranks(selection)):
        return [], []
    movers = [
        RankChange(entry.player, entry.name, entry.rank, max(1, len(previous_ranks) + 1 - entry.rank), is_new=True)
        for entry in read_slice(selection, 0, SAMPLED_TOP_SIZE).entries
        if entry.player not in previous_ranks
    ]
    for player, (rank, member) in read_ranking(
        selection, lambda reader: reader.find_entrants(list(previous_ranks))
    ).ranked.items():
        movers.append(
            RankChange(player, selection.order.decode_entrant(member)[1], rank, previous_ranks[player] - rank)
        )
    risers = sorted((mover for mover in movers if mover.gain > 0), key=lambda mover: (-mover.gain, mover.rank))
    fallers = sorted((mover for mover in movers if mover.gain < 0), key=lambda mover: (mover.gain, mover.rank))
    return risers[:MAX_RANK_CHANGES], fallers[:MAX_RANK_CHANGES]


def _read_previous_day_ranks(selection: Selection) -> dict[str, int]:
    """Reads the top ranks from the sample of today's first hour or, if there is none, from yesterday's."""
    calendar, period, now = selection.board.rules.calendar, selection.period, clock.get_time()
    today = calendar.get_day_bounds(now)[0]
    if not (period.contains_time(now) and period.contains_time(today - 1)):
        return {}
    yesterday = calendar.get_day_bounds(today - 1)[0]
    samples = get_samples(selection).filter(has_top=True, at__gte=yesterday, at__lt=today + HOUR).order_by("-at")
    return {
        entry.player: entry.rank
        for point in build_history_points(selection, list(samples[:1]))
        for entry in point.top or ()
    }
