"""Reading the tiers of a finalized ranking from its period's current award list."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import lru_cache

from rankings.engine.read.selection import Selection
from rankings.engine.sql import awards as sql
from rankings.engine.sql.database import Database
from rankings.models import Award, AwardSection
from rankings.rules.awards import get_section_name
from rankings.rules.scopes import Scope


def get_awarded_tiers(selection: Selection, scope: Scope, entrants: Collection[str]) -> dict[str, str]:
    """Returns the tier's name for each of `entrants` that has an award in `scope`. The period must be finalized."""
    assert selection.award_list
    tiers = selection.board.get_display_tiers(selection.period)
    rows = sql.find_awarded_tiers(Database(), selection.award_list.id, scope.text, entrants)
    return {entrant: tiers[index].name for entrant, index in rows}


def find_last_awards(selection: Selection) -> Iterator[tuple[str, int, int]]:
    """Yields the tier's name, and the rank and score of its last visible award, for each tier that has one."""
    tiers = selection.board.get_display_tiers(selection.period)
    for index, first_key, last_key in _get_tier_ranges(selection):
        if row := sql.find_last_award(Database(), first_key, last_key):
            yield tiers[index].name, row[0], row[1]


@lru_cache(maxsize=128)
def _get_tier_ranges(selection: Selection) -> list[tuple[int, int, int]]:
    """Returns each tier's index, first key and last key, by bisection: a ranking's awards are stored in tier order."""
    assert selection.award_list
    sections = AwardSection.objects.filter(award_list_id=selection.award_list.id)
    if not (section := sections.filter(name=get_section_name(selection.ranking.scope)).first()):
        return []

    def get_tier_index(key: int) -> int:
        return Award.objects.values_list("tier", flat=True).get(pk=key)

    keys, ranges = range(section.first_key, section.last_key + 1), []
    while keys:
        index = get_tier_index(keys[0])
        size = bisect_right(keys, index, key=get_tier_index)
        ranges.append((index, keys[0], keys[size - 1]))
        keys = keys[size:]
    return ranges
