"""The cutoff of each tier, and an entry's gap to the next rank or tier."""

from decimal import Decimal
from functools import partial
from math import ceil
from typing import NamedTuple

from rankings.engine.read.borders import LastEntry, list_borders
from rankings.engine.read.distribution import count_better, find_score_at
from rankings.engine.read.entries import Entry
from rankings.engine.read.selection import Selection
from rankings.engine.read.slices import find_last_up_to_rank, read_slice
from rankings.rules.scores import Number, to_number
from rankings.rules.tiers import Tier


class TierCutoff(NamedTuple):
    tier: Tier
    score: Number | None  # of its last entry, if it has any
    is_estimate: bool


class Goal(NamedTuple):
    name: str | int  # a tier, or a rank
    gap: Number
    is_estimate: bool = False


def list_tier_cutoffs(selection: Selection, total: int) -> list[TierCutoff]:
    """Lists each tier with its border. Beyond `keep_top` that is the score table's estimate, which needs no scan."""
    if not selection.tiers:
        return []
    borders = {border.tier: border for border in list_borders(selection, partial(_estimate_last_entry, total))}
    exact_up_to = None if selection.award_list else selection.keep_top
    return [
        TierCutoff(tier, border.score, bool(exact_up_to and border.rank > exact_up_to))
        if (border := borders.get(tier.name))
        else TierCutoff(tier, None, is_estimate=False)
        for tier in selection.tiers
    ]


def find_next_rank(selection: Selection, entry: Entry) -> Goal | None:
    """Finds the rank above or, from outside the top, the last rank inside it."""
    if entry.outside_top and selection.keep_top:
        last = read_slice(selection, selection.keep_top - 1, 1).entries
        return Goal(last[0].rank, _compute_gap_to_overtake(selection, entry, last[0].score)) if last else None
    if not (above := find_last_up_to_rank(selection, entry.rank - 1)):
        return None
    score = to_number(selection.order.decode_score(above.members[0]), selection.decimals)
    return Goal(above.rank, _compute_gap_to_overtake(selection, entry, score))


def find_next_tier(selection: Selection, cutoffs: list[TierCutoff], entry: Entry) -> Goal | None:
    """Returns the better tier with the smallest gap from `entry`. Of two with equal gaps, it returns the better."""
    if selection.award_list:
        return None
    goals = []
    for tier, border, is_estimate in cutoffs:
        if tier.name == entry.tier:
            break
        if tier.min_score is not None:
            goals.append(Goal(tier.name, _compute_gap(entry, tier.min_score)))
        elif border is not None:
            goals.append(Goal(tier.name, _compute_gap_to_overtake(selection, entry, border), is_estimate))
    return min(goals, key=lambda goal: goal.gap, default=None)


def _compute_gap_to_overtake(selection: Selection, entry: Entry, score: Number) -> Decimal:
    """Returns the score difference that guarantees `entry` the rank of an entry with `score`."""
    rules = selection.board.rules
    # Ratios that are displayed as equal can still differ.
    tie_is_enough = rules.ties != "first" and not rules.tiebreak_signs and rules.operator != "ratio"
    return _compute_gap(entry, score) + (0 if tie_is_enough else Decimal(1).scaleb(-selection.decimals))


def _compute_gap(entry: Entry, score: Number) -> Decimal:
    return abs(Decimal(score) - entry.score)


def _estimate_last_entry(total: int, selection: Selection, index: int, bound: int | bytes) -> LastEntry:
    if isinstance(bound, int):
        size = min(bound, total)
    else:
        worse_sign = selection.order.sign
        min_merit = ceil(-worse_sign * (selection.tiers[index].min_score or 0) * 10**selection.decimals)
        (size,) = count_better(selection, [-worse_sign * (min_merit - 1)])
    return LastEntry(size, size, find_score_at(selection, size - 1, total)) if size else LastEntry()
