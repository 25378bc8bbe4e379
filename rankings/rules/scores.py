"""Exact scores. Inside Banzuke a score is a whole number of units, a unit being the board's last decimal place."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal

from rankings.rules.problems import Invalid

Number = int | Decimal

MAX_UNITS = 2**53 - 1
MAX_DIGITS = 64
EXACT = Context(prec=4 * MAX_DIGITS, traps=[])

_FLOAT_TOLERANCE = Decimal("0.01")
_ROUNDINGS = {"nearest": ROUND_HALF_UP, "down": ROUND_FLOOR, "up": ROUND_CEILING}


def check_number(field: str, value: Number) -> Decimal:
    number = Decimal(value)
    if not number.is_finite():
        raise Invalid(field, "must be a finite number.")
    if abs(number.adjusted()) > 400 or len(number.as_tuple().digits) > MAX_DIGITS:
        raise Invalid(field, f"has too many digits. The limit is {MAX_DIGITS}.")
    return number


def to_units(value: Number, decimals: int, rounding: str = "refuse", field: str = "score") -> int:
    if isinstance(value, int):
        units = value * 10**decimals
    else:
        scaled = check_number(field, value).scaleb(decimals, EXACT)
        whole = scaled.to_integral_value(ROUND_HALF_UP)
        if whole != scaled and EXACT.subtract(scaled, whole).copy_abs() > _FLOAT_TOLERANCE:
            if rounding == "refuse":
                raise Invalid(
                    field,
                    f"{value} has more than the board's {decimals} decimal places. "
                    "Round it, or set the board's `decimals` or `rounding`.",
                    code="too_many_decimals",
                )
            whole = scaled.to_integral_value(_ROUNDINGS[rounding])
        units = int(whole)
    if not -MAX_UNITS <= units <= MAX_UNITS:
        raise Invalid(field, f"must be within ±{to_number(MAX_UNITS, decimals)}.", code="out_of_range")
    return units


def to_number(units: int, decimals: int) -> Number:
    return Decimal(units).scaleb(-decimals) if decimals else units


def round_ratio(units: int, attempts: int) -> int:
    """Returns `units / attempts`, rounded half away from zero."""
    magnitude = (2 * abs(units) + attempts) // (2 * attempts)
    return magnitude if units >= 0 else -magnitude


def compute_top_percent(rank: int, total: int) -> float:
    """Gives a rank as a percentage, rounded up to 0.1, so that nobody is in the top 0%."""
    return -(-1000 * rank // total) / 10
