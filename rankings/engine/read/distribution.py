"""Score distributions, computed from the positions of probe scores. Scores are in units of the last decimal place."""

from collections.abc import Iterable
from copy import copy
from hashlib import sha256
from itertools import count, pairwise
from typing import NamedTuple

from django.core.cache import cache

from rankings.engine.read.selection import Selection
from rankings.engine.read.sources import count_listed_entries, read_ranking
from rankings.engine.redis.reader import RedisReader
from rankings.rules.order import EXACT_CELLS

MAX_BUCKETS = 24
MIN_ENTRIES = 5
ESTIMATE_SECONDS = 10


class HistogramBucket(NamedTuple):
    """A range of scores. The first bucket also counts every lower score, and the last every higher one."""

    low: int
    high: int  # exclusive
    entries: int


def compute_histogram(selection: Selection, total: int) -> list[HistogramBucket]:
    """Counts entries in buckets of ascending score. The best and worst 1% do not affect the bucket range."""
    if total < MIN_ENTRIES:
        return []
    margin = total // 100
    ends = (min(margin, count_listed_entries(selection, total) - 1), total - 1 - margin)
    lowest, highest = sorted(find_score_at(selection, position, total) for position in ends)
    step = _choose_bucket_width(highest - lowest + 1)
    edges = range(lowest // step * step, highest + step + 1, step)
    if selection.board.rules.order == "low":
        below = count_better(selection, edges[1:-1])
    else:
        below = [total - above for above in count_better(selection, (edge - 1 for edge in edges[1:-1]))]
    sizes = (max(0, after - before) for before, after in pairwise([0, *below, total]))
    return [HistogramBucket(low, high, size) for (low, high), size in zip(pairwise(edges), sizes, strict=True)]


def count_better(selection: Selection, scores: Iterable[int]) -> list[int]:
    """Returns, for each of `scores`, the number of entries whose displayed score is better."""
    order = selection.order
    # A ratio is displayed rounded, so the boundary is halfway to the next score.
    keys = [
        order.encode_score_prefix(2 * s - order.sign, 2) if order.is_ratio else order.encode_score_prefix(s)
        for s in scores
    ]
    return [
        place.rank - 1
        for place in read_ranking(_use_shared_ties(selection), lambda reader: reader.find_positions(keys)).positions
    ]


def find_score_at(selection: Selection, position: int, total: int) -> int:
    """Returns the score at the zero-based `position`. Beyond `keep_top`, it is an estimate cached for
    ESTIMATE_SECONDS.
    """
    listed_count = count_listed_entries(selection, total)
    members = read_ranking(selection, lambda reader: reader.read_page(min(position, listed_count - 1), 1)).members
    listed_score = selection.order.decode_score(members[0]) if members else 0
    if position < listed_count:
        return listed_score
    # Positions within a thousandth of each other share an estimate, so that a growing ranking can reuse it.
    rounded = f"{position:.3e}"
    key = f"score-at:{selection.board.revision}:{rounded}:{sha256(selection.ranking.name.encode()).hexdigest()}"
    if (estimate := cache.get(key)) is None:
        estimate = _bisect_score(selection, position, listed_score)
        cache.set(key, estimate, ESTIMATE_SECONDS)
    return estimate


def _bisect_score(selection: Selection, position: int, start: int) -> int:
    """Returns the worst score, searching from `start`, that at most `position` entries beat."""
    worse_sign = selection.order.sign
    distances = [16**power for power in range(15)]
    counts = count_better(selection, (start + worse_sign * distance for distance in distances))
    far = next((distance for distance, better in zip(distances, counts, strict=True) if better > position), 1)
    near = far // 16
    while far - near > max(1, abs(start + worse_sign * near) // EXACT_CELLS):
        middle = (near + far) // 2
        if count_better(selection, [start + worse_sign * middle])[0] > position:
            far = middle
        else:
            near = middle
    return start + worse_sign * near


def _choose_bucket_width(span: int) -> int:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return next(step for step in steps if step * MAX_BUCKETS >= span)


def _use_shared_ties(selection: Selection) -> Selection:
    """Returns a `selection` whose ranks count entries. Dense ranks would count distinct scores."""
    if selection.order.ties != "dense":
        return selection
    shared_selection = copy(selection)
    shared_selection.order = copy(selection.order)
    shared_selection.order.ties = "shared"
    shared_selection.redis = RedisReader(
        selection.board.uid,
        selection.board.revision,
        selection.ranking.name,
        shared_selection.order,
        selection.keep_top,
    )
    return shared_selection
