"""Computing a league's tier assignments from a period's settled tables."""

from collections.abc import Iterator, Sequence

from rankings.engine.read.selection import Selection
from rankings.engine.sql.database import Database, Row
from rankings.features.leagues import sql
from rankings.features.leagues.entries import filter_division_tiers, iter_tier_indexes, list_settled_rows
from rankings.models.leagues import get_cohort_key_range
from rankings.rules.cohort_results import unpack_result
from rankings.rules.scopes import Scope
from rankings.rules.tiers import Tier


def iter_league_assignments(database: Database, selection: Selection, tiers: Sequence[Tier]) -> Iterator[Row]:
    """Yields (scope, rank, player, score, tier index) for each winner, by descending division, then by cohort.

    Currently hidden players are excluded before each table is ranked.
    """
    if not (state := sql.read_period_state(database, selection.board.id, selection.period.name)):
        return
    for division, name in reversed(list(enumerate(state.league.divisions))):
        division_tiers_by_index = filter_division_tiers(selection.board, tiers, state.league, division)
        if not division_tiers_by_index:
            continue
        scope, indexes, division_tiers = (
            Scope(division=name).text,
            list(division_tiers_by_index),
            list(division_tiers_by_index.values()),
        )
        for batch in sql.iter_settled_cohorts(database, *get_cohort_key_range(state.id), division):
            occupants = sql.list_occupants(database, [key for key, _ in batch])
            for key, packed_result in batch:
                result = unpack_result(packed_result)
                rules, order = result.reader
                rows = [row for row in list_settled_rows(result, occupants[key]) if row.sort_key]
                tier_indexes = iter_tier_indexes(division_tiers, rules, order, [row.sort_key for row in rows])
                for rank, (index, row) in enumerate(zip(tier_indexes, rows, strict=False), 1):
                    score = order.decode_score(row.sort_key) * 10**selection.decimals // 10**rules.decimals
                    yield scope, rank, row.player, score, indexes[index]
