"""Verifying that a row labelled as a total, mean or median equals that aggregate of the other rows."""

import math
import statistics
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from rankings.features.imports.reading.keywords import Keyword
from rankings.rules.scores import Number

_FUNCTIONS: dict[Keyword, Callable[[Sequence[float]], float]] = {
    Keyword.TOTAL: math.fsum,
    Keyword.MEAN: statistics.fmean,
    Keyword.MEDIAN: statistics.median,
}


class NumericRow(NamedTuple):
    number: int
    aggregate: Keyword | None  # None on a player's row
    values: Mapping[str, Number]  # by field


def find_valid_aggregates(rows: Iterable[NumericRow], fields: Sequence[str]) -> set[int]:
    """Returns the numbers of the rows that aggregate the players' rows: all, the block above or the block below."""
    columns = {field: array("d") for field in fields}
    boundaries = [dict.fromkeys(fields, 0)]  # the columns' lengths at the edge of each block
    candidates: list[tuple[NumericRow, int]] = []  # each with the index of its boundary

    def add_boundary() -> None:
        if (lengths := {field: len(column) for field, column in columns.items()}) != boundaries[-1]:
            boundaries.append(lengths)

    @cache
    def compute_aggregate(aggregate: Keyword, field: str, start: int, end: int) -> float:
        values = columns[field][boundaries[max(start, 0)][field] : boundaries[min(end, len(boundaries) - 1)][field]]
        return _FUNCTIONS[aggregate](values) if values else math.nan

    def is_valid(row: NumericRow, start: int, end: int) -> bool:
        assert row.aggregate
        return bool(row.values) and all(
            _is_equal_after_rounding(value, compute_aggregate(row.aggregate, field, start, end))
            for field, value in row.values.items()
        )

    for row in rows:
        if row.aggregate:
            add_boundary()
            candidates.append((row, len(boundaries) - 1))
        else:
            for field, value in row.values.items():
                columns[field].append(float(value))
    add_boundary()
    return {
        row.number
        for row, index in candidates
        if is_valid(row, index - 1, index) or is_valid(row, index, index + 1) or is_valid(row, 0, len(boundaries))
    }


def _is_equal_after_rounding(written: Number, exact: float) -> bool:
    """Returns whether `exact` rounds to `written`, at the precision of `written`."""
    exponent = min(0, int(Decimal(written).as_tuple().exponent))
    return math.isclose(written, exact, rel_tol=1e-12, abs_tol=0.500001 * 10.0**exponent)
