"""The pure rules, with no database."""

from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankings.rules.aggregation import Aggregate
from rankings.rules.board import make_rules
from rankings.rules.order import Order
from rankings.rules.periods import HOUR, Calendar
from rankings.rules.problems import Invalid
from rankings.rules.scores import MAX_UNITS, compute_top_percent, to_units

seeded = settings(derandomize=True, database=None, deadline=None)
wholes = st.integers(-MAX_UNITS, MAX_UNITS)


@pytest.mark.parametrize(
    ("value", "decimals", "rounding", "units"),
    [
        ("0.30000000000000004", 1, "refuse", 3),
        ("0.29999999999999993", 1, "down", 3),
        ("1.25", 1, "nearest", 13),
        ("-1.25", 1, "nearest", -13),
        ("-1.21", 1, "down", -13),
        ("1.21", 1, "up", 13),
        ("1e3", 0, "refuse", 1000),
        ("-0", 2, "refuse", 0),
        ("9007199254.740991", 6, "refuse", MAX_UNITS),
    ],
)
def test_scores_become_exact_units(value, decimals, rounding, units):
    assert to_units(Decimal(value), decimals, rounding) == units


@pytest.mark.parametrize(
    "value", ["0.02", "NaN", "sNaN", "-Infinity", "1e999999999", "1e-999999999", "1" * 65, str(2**53)]
)
def test_scores_that_cannot_be_held_are_refused(value):
    with pytest.raises(Invalid, match=r"^score: "):
        to_units(Decimal(value), 0)


def test_top_percent_rounds_up():
    assert [
        compute_top_percent(1, 10**6),
        compute_top_percent(1, 3),
        compute_top_percent(50, 200),
        compute_top_percent(7, 7),
    ] == [0.1, 33.4, 25, 100]


@seeded
@given(st.sampled_from(["high", "low"]), st.lists(st.tuples(wholes, wholes, st.integers(-(2**55), 2**55)), min_size=2))
def test_sort_keys_order_and_keep_their_values(direction, standings):
    order = Order(make_rules({"order": direction, "tiebreaks": [{"name": "goals"}]}))
    keys = {
        order.build_sort_key(Aggregate(s, 1, (t,), at, n, at, True)): (s, t, at, n)
        for n, (s, t, at) in enumerate(standings)
    }
    sign = -1 if direction == "high" else 1
    decoded = [
        (order.decode_score(key), *order.decode_tiebreaks(key), *order.decode_achievement(key)) for key in sorted(keys)
    ]
    assert decoded == sorted(keys.values(), key=lambda s: (sign * s[0], -s[1], s[2], s[3]))


@seeded
@given(st.integers(2, MAX_UNITS - 2), st.integers(-1, 1), st.integers(-1, 1))
def test_ratios_too_close_for_a_double_stay_apart(attempts, more_wins, more_attempts):
    order = Order(make_rules({"operator": "ratio", "order": "low"}))
    one, other = (attempts - 1, attempts), (attempts - 1 + more_wins, attempts + more_attempts)
    keys, ratios = (
        (order.encode_score_prefix(*one), order.encode_score_prefix(*other)),
        (Fraction(*one), Fraction(*other)),
    )
    assert (keys[0] < keys[1], keys[0] == keys[1]) == (ratios[0] < ratios[1], ratios[0] == ratios[1])


@pytest.mark.parametrize(
    ("zone", "turnover", "first"),
    [
        ("America/New_York", "02:30", date(2026, 3, 6)),  # skipped
        ("America/New_York", "01:30", date(2026, 10, 30)),  # repeated
        ("America/Sao_Paulo", "00:00", date(2018, 11, 2)),  # midnight skipped
        ("America/Sao_Paulo", "23:30", date(2018, 2, 15)),  # repeated across midnight
        ("Australia/Lord_Howe", "02:15", date(2026, 10, 2)),  # half an hour
        ("Pacific/Apia", "04:00", date(2011, 12, 28)),  # a whole day skipped
        ("Asia/Tokyo", "04:00", date(2026, 12, 29)),
    ],
)
def test_periods_meet_and_each_moment_has_one(zone, turnover, first):
    calendar = Calendar(ZoneInfo(zone), time.fromisoformat(turnover))
    days = [calendar.get_period_by_day("day", first + timedelta(n)) for n in range(5)]
    assert [day.ends_at for day in days[:-1]] == [day.starts_at for day in days[1:]]
    for moment in range(days[0].starts_at, days[-1].ends_at, HOUR // 4):
        assert [day for day in days if day.contains_time(moment)] == [calendar.get_period_by_time("day", moment)]
        for kind in ("week", "month", "year"):
            period = calendar.get_period_by_time(kind, moment)
            assert period.contains_time(moment)
            assert calendar.parse_period(period.name) == period


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"keep_top": 5, "ties": "dense"}, "keep_top: cannot go with dense"),
        ({"teams": True, "operator": "best"}, "teams: add up"),
        ({"min_attempts": 3}, "min_attempts: applies to"),
        ({"min_score": 2, "max_score": 1}, "min_score: is above"),
        ({"max_score": 1.5}, "max_score: 1.5 has more"),
        ({"timezone": "../etc/passwd"}, "timezone: "),
        ({"day_starts_at": "24:00"}, "day_starts_at: "),
        ({"periods": ["week", "week"]}, "twice"),
        ({"periods": []}, "periods: "),
        ({"segments": ["Score"]}, "is taken"),
        ({"segments": ["a:b"]}, "letters, digits"),
        ({"segments": ["laps"], "tiebreaks": [{"name": "laps"}]}, "is taken"),
        ({"tiers": [{"name": "a", "top": 1, "top_percent": 1}]}, "exactly one"),
        ({"tiers": [{"name": "a", "top": 5}, {"name": "b", "top": 1}]}, "best tier first"),
        ({"tiers": [{"name": "a", "top": 5, "reward": "\0"}]}, "NUL"),
        ({"scoring": {"kills": "NaN"}}, "scoring.kills: "),
        ({"operater": "sum"}, "operater: is not known"),
    ],
)
def test_rules_that_make_no_sense_are_refused_with_the_reason(fields, reason):
    with pytest.raises(Invalid, match=reason):
        make_rules(fields)
