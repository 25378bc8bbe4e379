import random

import pytest

from rankings.engine.read.distribution import compute_histogram, find_score_at
from rankings.engine.read.selection import select_ranking


@pytest.mark.parametrize(
    "rules",
    [{}, {"order": "low"}, {"ties": "dense"}, {"keep_top": 3}, {"keep_top": 3, "order": "low"}, {"operator": "ratio"}],
    ids=str,
)
def test_histogram_buckets_match_a_direct_count(public, work, rules):
    board, rng = public(periods=["all"], **rules), random.Random(1)
    scores = [rng.randrange(-50, 200) for _ in range(298)] + [-90_000, 90_000]
    board.record_plays((f"p{n}", score) for n, score in enumerate(scores))
    work()
    selection = select_ranking(board.snapshot)
    buckets = compute_histogram(selection, len(scores))
    assert 10 <= len(buckets) <= 25 and buckets[-1].high < 300
    clamped = [min(max(score, buckets[0].low), buckets[-1].low) for score in scores]
    assert [bucket.entries for bucket in buckets] == [
        sum(b.low <= score < b.high for score in clamped) for b in buckets
    ]
    sorted_scores = sorted(scores, reverse=rules.get("order") != "low")
    assert [find_score_at(selection, position, 300) for position in (0, 3, 150, 299)] == [
        sorted_scores[p] for p in (0, 3, 150, 299)
    ]
