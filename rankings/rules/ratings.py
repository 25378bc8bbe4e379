"""Rating a match's players, by Elo or by OpenSkill."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from math import inf, isclose
from typing import Any

from msgspec import UNSET, structs
lazy from openskill.models import PlackettLuce

from rankings.rules.aggregation import Aggregate
from rankings.rules.board import Rules
from rankings.rules.order import PLAYER_INDEX_BITS
from rankings.rules.rating_draws import has_multi_side_draw, rate_multi_side_draw
from rankings.rules.sides import Side, get_match_record

Rating = tuple[float, ...]  # Elo's rating, or OpenSkill's mu and sigma
Aggregates = Mapping[str, Aggregate | None]  # by player. None has played no match yet

# The most by which one match's result may differ between Python versions. The `sum()` of floats changed in 3.12.
ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE = 1e-9, 1e-13


@cache
def _get_openskill_model() -> Any:
    return PlackettLuce()


class Rater:
    """Rates matches under one board's rules."""

    def __init__(self, rules: Rules) -> None:
        assert rules.rating
        k, start = rules.rating.k, rules.rating.start
        self._scale = 10**rules.decimals
        if k is UNSET or start is UNSET:
            self._start: Rating = (_get_openskill_model().mu, _get_openskill_model().sigma)
            self._rate_sides = _rate_by_openskill
        else:
            self._k, self._start = float(k), (float(start),)
            self._rate_sides = self._rate_by_elo

    def get_score(self, aggregate: Aggregate | None) -> int:
        """Returns the displayed rating of `aggregate` in units, or the start value if it is None."""
        return aggregate.score if aggregate else self._to_units(self._start)

    def rate_match(
        self, sides: Sequence[Side], before: Aggregates, played_at: int, sequence_number: int
    ) -> dict[str, Aggregate]:
        """Returns each player's aggregate after a match, given those `before` it and its primary play's sequence
        number.
        """
        # Recomputing ratings spends most of its time here, so this minimizes allocations and calls.
        start, places = self._start, [side.place or inf for side in sides]
        ratings = [[aggregate.rating if (aggregate := before[p]) else start for p in side.players] for side in sides]
        next_rating = iter(self._rate_sides(ratings, places)).__next__
        # Two players of one match may get the same rating, and no two standings may have the same sort key.
        player_sequence = sequence_number << PLAYER_INDEX_BITS
        aggregates, winners = {}, places.count(1)
        for side in sides:
            won, drawn, lost = get_match_record(side.place, winners)
            for player in side.players:
                earlier, rating = before[player], next_rating()
                wins, draws, losses = earlier.record if earlier else (0, 0, 0)
                played, record = wins + draws + losses + 1, (wins + won, draws + drawn, losses + lost)
                score = self._to_units(rating)
                aggregates[player] = Aggregate(
                    score, played, (), played_at, player_sequence, played_at, False, False, record, rating
                )
                player_sequence += 1
        return aggregates

    def is_equivalent(self, stored: Aggregate | None, expected: Aggregate | None) -> bool:
        """Returns whether `stored` equals `expected`, apart from floating-point error in the unrounded rating."""
        if stored == expected:
            return True
        if stored is None or expected is None or len(stored.rating) != len(expected.rating):
            return False
        return all(
            isclose(stored_value, expected_value, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
            for stored_value, expected_value in zip(stored.rating, expected.rating, strict=True)
        ) and stored == structs.replace(expected, rating=stored.rating, score=self._to_units(stored.rating))

    def _to_units(self, rating: Rating) -> int:
        """Rounds a rating to the board's last decimal place. Halves go away from zero."""
        scaled = self._scale * (rating[0] if len(rating) == 1 else rating[0] - 3 * rating[1])
        return int(scaled + 0.5) if scaled >= 0 else int(scaled - 0.5)

    def _rate_by_elo(self, ratings: list[list[Rating]], places: list[float]) -> list[Rating]:
        """Returns the new rating of each player, flattened in the order of `ratings`."""
        means = [side[0][0] if len(side) == 1 else sum(rating for (rating,) in side) / len(side) for side in ratings]
        residuals = [0.0] * len(means)
        for ours, theirs in combinations(range(len(means)), 2):
            actual = 0.5 if places[ours] == places[theirs] else places[ours] < places[theirs]
            residual = actual - 1 / (1 + 10 ** min((means[theirs] - means[ours]) / 400, 300))
            residuals[ours] += residual
            residuals[theirs] -= residual
        step = self._k / (len(means) - 1)
        return [(rating + step * residuals[n],) for n, side in enumerate(ratings) for (rating,) in side]


def _rate_by_openskill(ratings: list[list[Rating]], places: list[float]) -> list[Rating]:
    model = _get_openskill_model()
    if has_multi_side_draw(places):
        return rate_multi_side_draw(model, ratings, places)
    teams = [[model.rating(mu, sigma) for mu, sigma in side] for side in ratings]
    ranks = [sum(other < place for other in places) for place in places]
    return [(player.mu, player.sigma) for team in model.rate(teams, ranks=ranks) for player in team]
