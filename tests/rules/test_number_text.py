from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankings.rules.board import Rules
from rankings.rules.number_text import parse_number, parse_number_list
from rankings.rules.scores import MAX_UNITS, to_number
from rankings.web.inputs import NumberField


@pytest.mark.parametrize(
    ("text", "expected_number", "expected_duration"),
    [
        ("83.04", "83.04", "83.04"),
        (" −５ ", "-5", "-5"),
        ("1,200.50", "1200.5", None),
        ("59,123", "59123", None),
        ("1:00.000", None, "60"),
        ("1:23,04", None, "83.04"),
        ("90:00", None, "5400"),
        ("-1:02:03.5", None, "-3723.5"),
        *[(text, None, None) for text in ("1,5", "0,500", "1.200,5", "1 5", "1:5", "1:60", "1:60:00", "10²", "NaN")],
    ],
)
def test_parse_number_returns_the_value_or_none(text, expected_number, expected_duration):
    assert parse_number(text) == (expected_number and Decimal(expected_number))
    assert parse_number(text, is_duration=True) == (expected_duration and Decimal(expected_duration))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("1.5, 1.25,", [1.5, 1.25]),
        ("1 , 0.5  2", [1, 0.5, 2]),
        ("9,6,4", [9, 6, 4]),
        ("1,0.5,0.25", [1, 0.5, 0.25]),
        *[(text, None) for text in ("1,5, 1,25", "1,5 1,25", "1,5,1,25", "2,1", "2,000,000", "1 000", "1 ,5", "1:00")],
    ],
)
def test_parse_number_list_rejects_ambiguous_commas(text, expected):
    assert parse_number_list(text) == expected


@settings(derandomize=True, database=None, deadline=None)
@given(
    units=st.integers(-MAX_UNITS, MAX_UNITS),
    value_decimals=st.integers(0, 8),
    board_decimals=st.integers(0, 6),
    display=st.sampled_from(["number", "duration"]),
)
def test_number_field_parses_its_own_output(units, value_decimals, board_decimals, display):
    field, value = NumberField(rules=Rules(display=display, decimals=board_decimals)), to_number(units, value_decimals)
    assert field.clean(field.prepare_value(value)) == value
