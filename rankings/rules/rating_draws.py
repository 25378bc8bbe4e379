"""The Plackett-Luce update for a match of three or more sides in which some draw.

openskill 6.2.0 divides the gain of tied sides by their count, so with places 1, 2, 2, 4, 5 the fourth gains more than
the seconds. Here a tied side gets its mean update over the places that the draw covers. The formulas are otherwise the
library's (Weng and Lin 2011, algorithm 4). Calling the library once for each rotation of the tied sides would take
cubic time, and the result would depend on the order in which they are listed.
"""

from collections.abc import Iterator, Sequence
from math import exp, fsum, inf, sqrt
from typing import Protocol


class ModelParameters(Protocol):
    beta: float
    kappa: float
    tau: float


def has_multi_side_draw(places: Sequence[float]) -> bool:
    """Returns whether two finishers of three or more sides tie. A side that did not finish has the place `inf`."""
    finisher_places = [place for place in places if place != inf]
    return len(places) > 2 and len(set(finisher_places)) < len(finisher_places)


def rate_multi_side_draw(
    model: ModelParameters, ratings: Sequence[Sequence[tuple[float, ...]]], places: Sequence[float]
) -> list[tuple[float, ...]]:
    """Returns each player's new (mu, sigma), in the order of `ratings`, which has one sequence for each side."""
    sides = [[(mu, sigma**2 + model.tau**2) for mu, sigma in side] for side in ratings]
    side_variances = [fsum(variance for _, variance in side) for side in sides]
    scale = sqrt(fsum(variance + model.beta**2 for variance in side_variances))
    strengths = [exp(fsum(mu for mu, _ in side) / scale) for side in sides]
    new_ratings: list[tuple[float, ...]] = []
    for side, (omega, delta), side_variance in zip(
        sides, _compute_updates(strengths, places), side_variances, strict=True
    ):
        gamma = sqrt(side_variance) / scale
        for mu, variance in side:
            variance_factor = max(1 - gamma * delta * variance / scale**2, model.kappa)
            new_ratings.append((mu + omega * variance / scale, sqrt(variance * variance_factor)))
    return new_ratings


def _compute_updates(strengths: Sequence[float], places: Sequence[float]) -> list[tuple[float, float]]:
    """Returns each side's unscaled omega, which changes mu, and delta, which reduces sigma.

    The model fills the places from first to last. Each goes to a remaining side with a probability of that side's
    strength over the total remaining strength.
    """
    updates = [(0.0, 0.0)] * len(places)
    earlier_totals: list[float] = []  # the mean remaining strength at each place that has been filled
    for place in sorted(set(places)):
        tied_indexes = [index for index, other in enumerate(places) if other == place]
        tied_strength = fsum(strengths[index] for index in tied_indexes)
        later_strength = fsum(strength for strength, other in zip(strengths, places, strict=True) if other > place)
        tied_count = len(tied_indexes)
        for index in tied_indexes:
            strength = strengths[index]
            terms = [(1.0, strength / total) for total in earlier_totals]
            terms += _iterate_tied_places(strength, tied_strength - strength, later_strength, tied_count)
            updates[index] = (
                1 - fsum(weight * probability for weight, probability in terms),
                fsum(weight * probability * (1 - probability) for weight, probability in terms),
            )
        earlier_totals += [later_strength + tied_strength * (1 - step / tied_count) for step in range(tied_count)]
    return updates


def _iterate_tied_places(
    strength: float, other_tied_strength: float, later_strength: float, tied_count: int
) -> Iterator[tuple[float, float]]:
    """Yields, for each place of a draw, the fraction of orders in which a side still remains, and its probability."""
    for step in range(tied_count):
        remaining_fraction = 1 - step / (tied_count - 1) if step else 1
        yield 1 - step / tied_count, strength / (strength + later_strength + other_tied_strength * remaining_fraction)
