"""OpenSkill ratings: fixed values, and the properties of draws among three or more sides."""

from itertools import permutations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openskill.models import PlackettLuce

from rankings.rules.aggregation import Aggregate
from rankings.rules.board import make_rules
from rankings.rules.rating_draws import rate_multi_side_draw
from rankings.rules.ratings import Rater
from rankings.rules.sides import Side

INITIAL_RATING = (25, 25 / 3)
seeded = settings(derandomize=True, database=None, deadline=None)
player_ratings = st.tuples(st.floats(-20, 70), st.floats(0.5, 25 / 3))
side_ratings = st.lists(player_ratings, min_size=1, max_size=3)


def rate_match(ratings, places):
    """Returns the new (mu, sigma) of each player, by side."""
    rater = Rater(make_rules({"operator": "rating", "rating": {"system": "openskill"}}))
    sides, tallies = [], {}
    for side_index, (side, place) in enumerate(zip(ratings, places, strict=True)):
        players = {f"{side_index}-{index}": rating for index, rating in enumerate(side)}
        sides.append(Side(tuple(players), place))
        tallies |= {p: Aggregate(0, 1, (), 0, 0, 0, False, False, (1, 0, 0), rating) for p, rating in players.items()}
    new_tallies = rater.rate_match(sides, tallies, 1, 1)
    return [[new_tallies[player].rating for player in side.players] for side in sides]


def rate_with_library(ratings, ranks):
    model = PlackettLuce()
    teams = [[model.rating(*rating) for rating in side] for side in ratings]
    return [(player.mu, player.sigma) for team in model.rate(teams, list(ranks)) for player in team]


def flatten_ratings(ratings):
    return [value for rating in ratings for value in rating]


@pytest.mark.parametrize(
    ("ratings", "places", "expected"),
    [
        (
            [INITIAL_RATING] * 3,
            [1, 2, 3],
            [(27.8690486807, 8.2052433774), (25.7172621702, 8.0582242228), (21.4136891491, 8.0582242228)],
        ),
        ([(30, 4), INITIAL_RATING], [1, 1], [(29.8363387831, 3.9777131262), (25.7100979743, 7.8871447691)]),
        (
            [INITIAL_RATING] * 5,
            [1, 2, 2, 4, 5],
            [
                (27.6668266624, 8.2909701081),
                (26.2778544424, 8.2105330099),
                (26.2778544424, 8.2105330099),
                (24.0554988904, 8.1121948567),
                (20.7219655624, 8.1121948567),
            ],
        ),
    ],
)
def test_openskill_returns_fixed_values(ratings, places, expected):
    actual = [side[0] for side in rate_match([[rating] for rating in ratings], places)]
    assert flatten_ratings(actual) == pytest.approx(flatten_ratings(expected), abs=1e-9)


def test_sides_that_did_not_finish_are_not_a_draw():
    ratings = [[(30, 4)], [(20, 6)], [INITIAL_RATING]]
    assert [side[0] for side in rate_match(ratings, [1, None, None])] == rate_with_library(ratings, [0, 1, 1])


@seeded
@given(st.lists(side_ratings, min_size=3, max_size=6))
def test_draw_formula_equals_the_library_without_ties(ratings):
    places = range(1, len(ratings) + 1)
    actual = rate_multi_side_draw(PlackettLuce(), ratings, places)
    assert flatten_ratings(actual) == pytest.approx(flatten_ratings(rate_with_library(ratings, places)), abs=1e-9)


@seeded
@given(side_ratings, side_ratings, side_ratings, st.booleans())
def test_tied_sides_get_the_library_mean_over_their_orders(first, tied, other_tied, has_three_equal_sides):
    tied_sides = [tied] * 3 if has_three_equal_sides else [tied, other_tied]
    ratings = [first, *tied_sides]
    results = [rate_with_library(ratings, (1, *order)) for order in permutations(range(2, len(ratings) + 1))]
    expected = [
        (fmean(mu for mu, _ in outcomes), fmean(sigma**2 for _, sigma in outcomes) ** 0.5)
        for outcomes in zip(*results, strict=True)
    ]
    actual = flatten_ratings(rate_match(ratings, [1] + [2] * len(tied_sides)))
    assert flatten_ratings(actual) == pytest.approx(flatten_ratings(expected), abs=1e-9)


@settings(seeded, max_examples=300)
@given(
    side_ratings, st.lists(st.tuples(st.none() | st.integers(1, 6), st.none() | side_ratings), min_size=3, max_size=12)
)
def test_better_place_never_gains_less_among_equally_rated_sides(shared_rating, sides):
    results = rate_match([rating or shared_rating for _, rating in sides], [place for place, _ in sides])
    scores = [
        (place or 99, result[0][0] - 3 * result[0][1])
        for (place, rating), result in zip(sides, results, strict=True)
        if rating is None
    ]
    for (place, score), (other_place, other_score) in permutations(scores, 2):
        if place <= other_place:
            assert score >= other_score - 1e-9
