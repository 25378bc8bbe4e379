"""Computing a period's tier assignments from its rankings, and comparing them with an award list."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby, starmap, zip_longest
from operator import itemgetter
from typing import NamedTuple

import msgspec

from rankings.engine.board_cache import StaleBoardError
from rankings.engine.read.entries import compute_tier_bounds, find_tier_index
from rankings.engine.read.selection import Selection
from rankings.engine.sql.database import Database, open_snapshot
from rankings.engine.sql.standings import iter_members, read_ranking_state
from rankings.features.awards.sql import iter_awarded_tiers, iter_standings_by_prefix
from rankings.features.leagues.awards import iter_league_assignments
from rankings.models import AwardList
from rankings.rules.order import encode_member
from rankings.rules.scopes import PLAYERS, TEAMS, Scope
from rankings.rules.tiers import Tier, get_audience


class TierAssignment(NamedTuple):
    """One entrant's tier in one ranking. `tier` is an index into all of the period's tiers."""

    scope: str
    rank: int
    entrant: str
    score: int
    tier: int


class PeriodSnapshot:
    """An SQL snapshot of all of a period's rankings, as of the board's journal entry `entry_number`."""

    def __init__(self, database: Database, selection: Selection) -> None:
        self.database, self.selection = database, selection
        state = read_ranking_state(database, selection.board.id, selection.ranking.name)
        if state.revision != selection.board.revision:
            raise StaleBoardError
        self.entry_number = state.number

    def iter_assignments(self, tiers: Sequence[Tier]) -> Iterator[TierAssignment]:
        """Yields the assignments to `tiers`, in the order: players, teams, segment values, league cohorts."""
        rules = self.selection.board.rules
        for scope in (PLAYERS, TEAMS, *map(Scope, sorted(rules.segments))):
            indexes = [index for index, tier in enumerate(tiers) if tier.audience == get_audience(scope)]
            if indexes and get_audience(scope) in rules.audiences:
                for scope_text, total, members in self._iter_rankings(scope):
                    yield from self._assign_tiers(
                        scope_text, total, members, {index: tiers[index] for index in indexes}
                    )
        yield from starmap(TierAssignment, iter_league_assignments(self.database, self.selection, tiers))

    def _iter_rankings(self, scope: Scope) -> Iterator[tuple[str, int, Iterator[bytes]]]:
        """Yields the scope text, entrant count and members of each ranking in `scope`."""
        board_id, name = self.selection.board.id, self.selection.ranking.narrow_to_scope(scope).name
        if not scope.segment:
            state = read_ranking_state(self.database, board_id, name)
            yield scope.text, state.total, chain.from_iterable(iter_members(self.database, state.id))
            return
        # One statement for all of a segment's values, of which there may be 100,000.
        for (scope_text, total), rows in groupby(
            iter_standings_by_prefix(self.database, board_id, name), itemgetter(0, 1)
        ):
            yield scope_text, total, (encode_member(sort_key, entrant, "") for _, _, sort_key, entrant in rows)

    def _assign_tiers(
        self, scope: str, total: int, members: Iterator[bytes], tiers: dict[int, Tier]
    ) -> Iterator[TierAssignment]:
        order, indexes = self.selection.order, list(tiers)
        bounds = compute_tier_bounds(tiers.values(), order, self.selection.decimals, total)
        for rank, member in order.assign_ranks(members):
            tier_index = find_tier_index(bounds, rank, member)
            if tier_index is None:
                return
            yield TierAssignment(
                scope, rank, order.decode_entrant(member)[0], order.decode_score(member), indexes[tier_index]
            )

    def is_different_from(self, award_list: AwardList, tiers: Sequence[Tier]) -> bool:
        """Returns whether `tiers` would add, remove or change an entrant's tier or reward in `award_list`."""
        old_tiers, new_tiers = _encode_tiers(award_list.tiers), _encode_tiers(tiers)
        old_rows = (
            (scope, entrant, old_tiers[tier])
            for scope, entrant, tier in iter_awarded_tiers(self.database, award_list.pk)
        )
        new_rows = (
            (assignment.scope, assignment.entrant, new_tiers[assignment.tier])
            for assignment in self.iter_assignments(tiers)
        )
        # Both iterators have nearly the same order, so `unmatched` contains only entrants whose position changed.
        unmatched: set[tuple[str, str, bytes]] = set()
        for old_row, new_row in zip_longest(old_rows, new_rows):
            if old_row is None or new_row is None:
                return True
            if old_row != new_row:
                unmatched ^= {old_row, new_row}
        return bool(unmatched)


def _encode_tiers(tiers: Sequence[Tier]) -> list[bytes]:
    # Keys are sorted because PostgreSQL does not preserve their order in a JSON object.
    """Encodes each tier's name and reward as comparable bytes."""
    return [msgspec.json.encode([tier.name, tier.reward], order="sorted") for tier in tiers]


@contextmanager
def open_period_snapshot(selection: Selection) -> Iterator[PeriodSnapshot]:
    """Opens a snapshot of `selection.period`. `selection` must be the period's player ranking."""
    selection.check_up_to_date()
    with open_snapshot() as database:
        yield PeriodSnapshot(database, selection)
