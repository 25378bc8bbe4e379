"""Parses numbers in the formats that `format_score` writes. Text with more than one likely value is rejected."""

import re
from decimal import Decimal

from rankings.rules.scores import EXACT

# NFKC is not used, because it would also convert "10²" to "102".
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-"), ord("、"): ord(",")}
_GROUPED_DIGITS = r"[1-9]\d{0,2}(?:,\d{3})+"
_PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_GROUPED_NUMBER = re.compile(rf"[+-]?{_GROUPED_DIGITS}(?:\.\d+)?", re.ASCII)
_DURATION = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<hours>{_GROUPED_DIGITS}|\d+):(?=[0-5]?\d:))?"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]\d)(?:[.,](?P<fraction>\d+))?",
    re.ASCII,
)
MAX_TEXT_LENGTH = 200


def parse_number(text: str, *, is_duration: bool = False) -> Decimal | None:
    """Parses "1200.5" and "1,200.50", or returns None.

    With `is_duration`, it parses "1:23.040" as seconds, and rejects "59,123", whose comma may be a decimal separator.
    """
    text = text.translate(_TO_ASCII).strip()
    if len(text) > MAX_TEXT_LENGTH:
        return None
    if _PLAIN_NUMBER.fullmatch(text) or (not is_duration and _GROUPED_NUMBER.fullmatch(text)):
        return Decimal(text.replace(",", ""))
    if is_duration and (match := _DURATION.fullmatch(text)):
        parts = match.groupdict("0")
        seconds = 3600 * int(parts["hours"].replace(",", "")) + 60 * int(parts["minutes"]) + int(parts["seconds"])
        return Decimal(f"{parts['sign']}{seconds}.{parts['fraction']}")
    return None


def parse_number_list(text: str) -> list[Decimal] | None:
    """Parses numbers that are separated by spaces, or by commas and spaces. Returns None for any other text.

    A comma with no space may be part of a number, as in "1,5". It is a separator only in a list such as "9,6,4": three
    or more numbers in descending order, with no spaces.
    """
    text = text.translate(_TO_ASCII).strip().removesuffix(",")
    items = re.split(r"(?:\s*,)?\s+", text) if text else []
    has_bare_commas = len(items) == 1 and "," in text
    if has_bare_commas:
        items = text.split(",")
    # An item with a leading zero is a group of digits, as in "1 000".
    if not all(_PLAIN_NUMBER.fullmatch(item) and not re.match(r"0\d", item) for item in items):
        return None
    numbers = [Decimal(item) for item in items]
    if has_bare_commas and (len(numbers) < 3 or numbers != sorted(numbers, reverse=True)):
        return None
    return numbers


def count_decimal_places(number: Decimal) -> int:
    """Returns the number of decimal places of a finite `number`, without trailing zeros."""
    return max(0, -int(number.normalize(EXACT).as_tuple().exponent))
