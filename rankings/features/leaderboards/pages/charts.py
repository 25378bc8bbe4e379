"""Geometry of the distribution and progress charts, in a 100 by 100 SVG viewBox that the page scales."""

from collections.abc import Sequence

from rankings.engine.read.distribution import HistogramBucket
from rankings.engine.read.selection import Selection
from rankings.features.history.career import ProgressPoint
from rankings.rules.scores import Number
from rankings.web.pages import formats
from rankings.web.pages.serving import Context

BAR_WIDTH_RATIO = 0.84
# Keeps a non-empty bucket visible beside one with a million entries.
MIN_HEIGHT = 1.5


def build_distribution_chart(
    selection: Selection, buckets: Sequence[HistogramBucket], marked_score: Number | None = None
) -> Context | None:
    if len(buckets) < 2:
        return None
    max_entries, width, bars = max(bucket.entries for bucket in buckets), 100 / len(buckets), []
    marked_index = (
        None
        if marked_score is None
        else sum(bucket.low <= marked_score * 10**selection.decimals for bucket in buckets[1:])
    )
    for index, bucket in enumerate(buckets):
        height = bucket.entries and max(MIN_HEIGHT, 100 * bucket.entries / max_entries)
        low, high = (formats.format_units(selection, units) for units in (bucket.low, bucket.high - 1))
        if index == 0:
            scores = f"≤ {high}"
        elif index == len(buckets) - 1:
            scores = f"≥ {low}"
        else:
            scores = low if low == high else f"{low} – {high}"
        bars.append(
            {
                "x": f"{(index + (1 - BAR_WIDTH_RATIO) / 2) * width:.2f}",
                "y": f"{100 - height:.1f}",
                "height": f"{height:.1f}",
                "scores": scores,
                "entries": f"{bucket.entries:,}",
                "is_marked": index == marked_index,
            }
        )
    ticks = (buckets[0].low, (buckets[0].low + buckets[-1].high) // 2, buckets[-1].high)
    return {
        "bars": bars,
        "width": f"{BAR_WIDTH_RATIO * width:.2f}",
        "ticks": [formats.format_units(selection, units) for units in ticks],
    }


def build_progress_chart(selection: Selection, points: Sequence[ProgressPoint], caption: str = "") -> Context | None:
    """Plots `points` evenly spaced, since plays come in bursts. Better scores are higher."""
    if len(points) < 2:
        return None
    best, worst = sorted((min(p.score for p in points), max(p.score for p in points)))[:: selection.order.sign]
    heights = [100 * (point.score - best) / (worst - best) if worst != best else 50 for point in points]
    vertices = [f"{100 * index / (len(points) - 1):.2f},{y:.1f}" for index, y in enumerate(heights)]
    return {
        "line": " ".join(vertices),
        "dots": "".join(f"M{vertex}h0" for vertex in (vertices if len(vertices) <= 40 else vertices[-1:])),
        "caption": caption,
        "plays": len(points),
        "is_running": selection.board.rules.operator in ("sum", "ratio"),
        "best": formats.format_units(selection, best),
        "worst": formats.format_units(selection, worst),
        "first": formats.format_units(selection, points[0].score),
        "last": formats.format_units(selection, points[-1].score),
        "days": [formats.format_day(formats.to_local_time(selection.board, points[end].timestamp)) for end in (0, -1)],
    }
