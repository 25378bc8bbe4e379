"""The specification of a merge: its periods, weights and aggregate function."""

from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, Struct

from rankings.rules.board import Rules
from rankings.rules.periods import FIRST_YEAR, Calendar, Period
from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.scores import Number, check_number, to_units
from rankings.rules.shapes import describe_field

MAX_WEIGHT = 1_000_000


class MergeSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    period: Annotated[
        Literal["day", "week", "month", "year"],
        describe_field("The kind of period to merge, which the board must keep."),
    ]
    weights: Annotated[
        tuple[Number, ...],
        Meta(min_length=1, max_length=60),
        describe_field("One for each period, newest first. Above 0, up to 1,000,000, with at most 3 decimals."),
    ]
    until: Annotated[
        str | None,
        describe_field("The newest period, such as `2026-W34`. Without it the merge rolls with the current one."),
    ] = None
    aggregate: Annotated[
        Literal["sum", "best"],
        describe_field("Whether weighted scores add up or the best counts. Where low wins: `best` with weights of 1."),
    ] = "sum"

    @property
    def decimals(self) -> int:
        """Counts the decimal places that the weights add to the board's."""
        return next(n for n in range(4) if all(Decimal(weight).scaleb(n) % 1 == 0 for weight in self.weights))

    @property
    def integer_weights(self) -> list[int]:
        return [to_units(weight, self.decimals) for weight in self.weights]

    def list_source_periods(self, calendar: Calendar, now: int) -> list[Period]:
        """Lists the periods that are merged, newest first, as the weights are."""
        periods = [(self.until and calendar.parse_period(self.until)) or calendar.get_period_by_time(self.period, now)]
        while len(periods) < len(self.weights):
            periods.append(calendar.get_previous_period(periods[-1]))
        return periods


def check_merge_spec(rules: Rules, spec: MergeSpec) -> None:
    if rules.operator == "ratio" or rules.tiebreak_signs:
        raise Invalid(None, "A merge adds up plain scores, so it cannot go with a ratio or with tiebreaks.")
    if rules.operator == "rating" or rules.count_best:
        raise Invalid(None, "A merge adds up whole periods, so it cannot go with ratings or with `count_best`.")
    if spec.period not in rules.periods:
        raise Invalid("period", f"a merge by {spec.period} needs `{spec.period}` among the board's `periods`.")
    for weight in spec.weights:
        number = check_number("weights", weight)
        if not 0 < number <= MAX_WEIGHT or number != round(number, 3):
            raise Invalid("weights", f"each must be above 0, at most {MAX_WEIGHT:,}, and have at most 3 decimals.")
    if rules.order == "low" and (spec.aggregate != "best" or set(spec.weights) != {1}):
        raise Invalid("aggregate", "where low wins, a missed period would help. Use `best`, with weights of 1.")
    if spec.until is not None:
        until = rules.calendar.parse_period(spec.until)
        if not until or until.kind != spec.period or int(until.name[:4]) <= FIRST_YEAR + len(spec.weights):
            raise Invalid("until", f"'{truncate_text(spec.until)}' is not the name of a {spec.period}.")
