"""Samples for the demo's past, so that its charts have something to show from the start."""

from collections.abc import Sequence
from itertools import groupby

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import Selection
from rankings.engine.write.record import record_plays
from rankings.features.history.sampling import take_sample
from rankings.rules import clock
from rankings.rules.periods import DAY, HOUR
from rankings.rules.plays import ValidatedPlay

SAMPLED_FOR, SAMPLED_EVERY = 14 * DAY, 8 * HOUR


def record_with_samples(board: BoardSnapshot, plays: Sequence[ValidatedPlay]) -> None:
    """Records plays that are in order of time, and stops to sample a board with tiers as its job would have."""
    now = clock.get_time()

    def get_next_sample_time(play: ValidatedPlay) -> int:
        return (max(play.played_at, now - SAMPLED_FOR) // SAMPLED_EVERY + 1) * SAMPLED_EVERY

    if not (board.rules.tiers and plays[0].time_stated):
        record_plays(board, plays, historic=True)
        return
    for at, stretch in groupby(plays, get_next_sample_time):
        record_plays(board, list(stretch), historic=True)
        for ranking in board.list_rankings_at(at - 1) if at < now else ():
            if ranking.period.kind in ("all", "week"):
                take_sample(Selection(board, ranking), at, since=at)
