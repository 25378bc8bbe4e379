"""Public summaries of matches: each side's place, and each player's rating change."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from rankings.engine.read.selection import Selection
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.models import Play, RatingStep
from rankings.rules.periods import to_micros
from rankings.rules.rating_steps import unpack_before, unpack_steps
from rankings.rules.ratings import Rater
from rankings.rules.sides import Side, list_side_players

RECENT_MATCHES = 6
# Bounds the scan for recent matches, because an undone import may have left a million voided ones.
SCANNED_MATCHES = 300


class RatingChange(NamedTuple):
    """One player's rating before and after a match, in units."""

    before: int
    after: int


class MatchSummary(NamedTuple):
    played_at: int
    sides: list[Side]  # by place, with those that did not finish last
    rating_changes: dict[str, RatingChange]  # by player; empty on unrated boards and during a recomputation


def sort_sides_by_place(sides: Collection[Side]) -> list[Side]:
    """Sorts `sides` by place, with those that did not finish last."""
    return sorted(sides, key=lambda side: (side.place is None, side.place or 0))


def list_recent_matches(selection: Selection) -> list[MatchSummary]:
    """Lists the last matches of a ranking's period, latest first."""
    period, latest_first = selection.period, ("-played_at", "-pk")
    primary_plays = Play.objects.filter(board_id=selection.board.id, is_match=True)
    if period.starts_at is not None:
        primary_plays = primary_plays.filter(played_at__gte=period.starts_at, played_at__lt=period.ends_at)
    elif period.kind != "all":
        return []  # no season has started on this board
    with Database().read_snapshot():
        scanned = primary_plays.order_by(*latest_first).values_list("pk", "voided")[:SCANNED_MATCHES]
        keys = [key for key, voided in scanned if not voided][:RECENT_MATCHES]
        summaries = read_summaries(selection, keys, with_rating_changes=not selection.is_recomputing_ratings())
    return [summaries[key] for key in keys]


def read_summaries(
    selection: Selection, keys: Collection[int], *, with_rating_changes: bool
) -> dict[int, MatchSummary]:
    """Reads the matches whose primary plays have `keys`."""
    steps = {}
    if with_rating_changes and selection.board.rules.operator == "rating":
        steps = dict(RatingStep.objects.filter(pk__in=keys).values_list("pk", "before"))
    summaries = {}
    for key, played_at, details in Play.objects.filter(pk__in=keys).values_list("pk", "played_at", "details"):
        sides = log.read_details(details or "{}").sides or ()
        step = unpack_steps(steps[key]).get(selection.ranking.name) if key in steps else None
        rating_changes = _compute_rating_changes(selection, sides, bytes(step)) if step else {}
        summaries[key] = MatchSummary(to_micros(played_at), sort_sides_by_place(sides), rating_changes)
    return summaries


@lru_cache(maxsize=1024)
def _compute_rating_changes(selection: Selection, sides: tuple[Side, ...], step: bytes) -> dict[str, RatingChange]:
    """Recomputes one match's ratings from `step`. Cached, because a live page renders several times a second."""
    rater, before = Rater(selection.board.rules), unpack_before(step)
    if not before.keys() >= set(list_side_players(sides)):
        return {}
    after = rater.rate_match(sides, before, played_at=0, sequence_number=0)
    return {
        player: RatingChange(rater.get_score(before[player]), aggregate.score) for player, aggregate in after.items()
    }
