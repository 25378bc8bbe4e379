"""The border of each tier: the rank and score of its last entry."""

from collections.abc import Callable
from hashlib import sha256
from typing import Annotated, NamedTuple

from django.core.cache import cache
from msgspec import Struct

from rankings.engine.read.awarded import find_last_awards
from rankings.engine.read.entries import get_tier_bounds
from rankings.engine.read.selection import Selection
from rankings.engine.read.sources import read_from_sql, read_ranking
from rankings.rules.scores import Number, to_number
from rankings.rules.shapes import describe_field
from rankings.rules.windows import Window

BORDER_CACHE_SECONDS = 55


class LastEntry(NamedTuple):
    position: int = 0  # from 1, or 0 if there is no entry
    rank: int = 0
    score: int = 0
    entrant: str = ""  # empty if unknown


# Finds a last entry that lies beyond `keep_top`, from a selection, a tier's index and its bound.
LastEntryFinder = Callable[[Selection, int, int | bytes], LastEntry]


class Border(Struct):
    tier: Annotated[str, describe_field("The tier's name.")]
    rank: Annotated[int, describe_field("The rank of the tier's last entry.")]
    score: Annotated[Number, describe_field("The score of the tier's last entry.")]


def list_borders(selection: Selection, beyond_top: LastEntryFinder | None = None) -> list[Border]:
    """Finds the border of each tier that has entries. In a finalized ranking, that is the tier's last award."""
    if selection.award_list:
        read_ranking(
            selection, lambda reader: reader.read_page(0, 1)
        )  # raises StaleBoardError if a newer revision has been published
        decimals = selection.award_list.decimals
        return [Border(tier, rank, to_number(score, decimals)) for tier, rank, score in find_last_awards(selection)]
    return [
        Border(tier, last.rank, to_number(last.score, selection.decimals))
        for tier, last in list_last_entries(selection, beyond_top or _get_cached_last_entry)
    ]


def list_last_entries(selection: Selection, beyond_top: LastEntryFinder) -> list[tuple[str, LastEntry]]:
    """Lists the name and the last entry of each tier that has any."""
    total = read_ranking(selection, lambda reader: reader.read_page(0, 1)).total
    last_entries, last_position = [], 0
    for index, bound in enumerate(get_tier_bounds(selection, total)):
        window = read_ranking(selection, lambda reader: reader.find_cutoff(bound))  # noqa: B023
        last = _decode_last_entry(selection, window) if window else beyond_top(selection, index, bound)
        # An entry belongs to the first tier that fits it.
        if last.position > last_position:
            last_entries.append((selection.tiers[index].name, last))
            last_position = last.position
    return last_entries


def _decode_last_entry(selection: Selection, window: Window | None) -> LastEntry:
    if not window or not window.members:
        return LastEntry()
    order, member = selection.order, window.members[0]
    return LastEntry(window.position + 1, window.rank, order.decode_score(member), order.decode_entrant(member)[0])


def query_last_entry(selection: Selection, index: int, bound: int | bytes) -> LastEntry:
    return _decode_last_entry(
        selection, read_from_sql(selection, lambda reader: reader.find_cutoff(bound), keep_top=None)
    )


def _get_cached_last_entry(selection: Selection, index: int, bound: int | bytes) -> LastEntry:
    board = selection.board
    key = f"border:{board.revision}:{index}:{sha256(selection.ranking.name.encode()).hexdigest()}"
    if not (cached_values := cache.get(key)):
        last = query_last_entry(selection, index, bound)
        cached_values = (
            last.position,
            last.rank,
            last.score,
        )  # without the entrant, who may be erased while this is cached
        cache.set(key, cached_values, BORDER_CACHE_SECONDS)
    return LastEntry(*cached_values)
