"""Parsing numbers and durations."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import timedelta
from decimal import Decimal

from rankings.features.imports.reading.format_inference import FormatInference
from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.scores import EXACT, MAX_DIGITS, Number


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups are of three digits, or of two before the last as in India.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(rf"({grouped}|\d+|(?=[{decimal}]\d))(?:[{decimal}](\d*))?(e[+-]?\d{{1,3}})?", re.ASCII)


_NUMBERS = {"point": _compile_number_pattern(".", ","), "comma": _compile_number_pattern(",", ".")}
_PLAIN = re.compile(r"-?\d{1,30}(?:\.(\d{1,30}))?", re.ASCII).fullmatch
_SIGNED = re.compile(r"[-−–] ?(.+)|(.+)-|\((.+)\)")
_POINTS = re.compile(r"(?<=\d) ?(?:points?|pts?\.?|点)$", re.IGNORECASE).sub
_BARE_SECONDS = re.compile(r"\d*[.,]?\d+", re.ASCII).fullmatch
_SIXTIETHS = r"[0-5]\d"
_DURATIONS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?P<h>\d+):(?P<m>[0-5]?\d):(?P<s>{_SIXTIETHS})(?:[.,](?P<part>\d+))?",
        rf"(?P<m>\d+):(?P<s>{_SIXTIETHS})(?:[.,](?P<part>\d+))?",
        # Only thousandths have three digits.
        rf"(?:(?P<h>\d+):)?(?P<m>[0-5]?\d):(?P<s>{_SIXTIETHS}):(?P<part>\d{{3}})",
        r"(?:(?P<h>\d+) ?h ?)?(?P<m>\d+)['’′](?: ?(?P<s>\d\d)(?:[\"”]|''|′′)?(?P<part>(?<!\d)\d+)?)?",
        r"(?:(?P<m>\d+)['’′分] ?)?(?P<s>\d+)(?:[\"”秒.,]|''|′′)(?P<part>\d+)?(?:[\"”秒]|''|′′)?(?<![.,])",
        r"(?:pt)?(?=\d)(?:(?P<h>\d+) ?(?:h|hrs?|hours?|時間) ?)?(?:(?P<m>\d+) ?(?:m|mins?|minutes?|分) ?)?"
        r"(?:(?P<s>\d+)(?:[.,](?P<part>\d+))? ?(?:s|secs?|seconds?|秒))?",
    )
]


def _split_sign(text: str) -> tuple[str, str]:
    text = unicodedata.normalize("NFKC", text).strip().lower()
    negative = _SIGNED.fullmatch(text)
    return ("-", negative[negative.lastindex or 0]) if negative else ("", text.removeprefix("+"))


def _parse_candidates(text: str) -> dict[str, Decimal]:
    sign, digits = _split_sign(_POINTS("", text[: 2 * MAX_DIGITS + 1]))
    return {
        mark: Decimal(f"{sign}{re.sub('[^0-9]', '', match[1]) or 0}.{match[2] or ''}{match[3] or ''}")
        for mark, pattern in _NUMBERS.items()
        if len(text) <= 2 * MAX_DIGITS and (match := pattern.fullmatch(digits))
    }


def read_seconds(cell: object, *, bare: bool = False) -> Decimal | None:
    """Parses a duration. With `bare`, also a plain number, whose point or comma is then the decimal mark."""
    if isinstance(cell, timedelta):
        return Decimal(cell // timedelta(microseconds=1)).scaleb(-6).normalize()
    if not isinstance(cell, str) or len(cell) > MAX_DIGITS:
        return None
    sign, text = _split_sign(cell)
    if bare and _BARE_SECONDS(text):
        return Decimal(sign + text.replace(",", "."))
    for pattern in _DURATIONS:
        if match := pattern.fullmatch(text):
            parts = match.groupdict("0")
            whole = 3600 * int(parts.get("h", 0)) + 60 * int(parts["m"]) + int(parts["s"])
            return Decimal(f"{sign}{whole}.{parts['part']}")
    return None


def make_result_error(field: str, cell: object, expected: str) -> Invalid:
    """Advises `--no-result` only for a word: skipping `4.0 DNC` or `1:O2` would lose a result."""
    is_word = not any(map(str.isdigit, str(cell)))
    advice = " If it means that there is no result, say so with --no-result." if is_word else ""
    return Invalid(field, f"'{truncate_text(cell)}' is not {expected}.{advice}", code="not_a_number")


class NumberParser:
    def __init__(self, decimal_mark: str | None, cells: Callable[[], Iterable[str]], *, default_to_point: bool) -> None:
        self._decimal_mark = FormatInference(
            "decimal", decimal_mark, _parse_candidates, lambda: (cell for cell in cells() if not cell.isdigit())
        )
        self._default_to_point = default_to_point

    def read(self, field: str, cell: object, *, durations: bool = False) -> Number:
        if type(cell) is str:
            if cell[-1:] == "½" and _PLAIN(half := f"{cell[:-1].strip() or 0}.5"):
                return Decimal(half)
            # Fast path for unambiguous cells.
            if plain := _PLAIN(cell):
                if not plain[1]:
                    return int(cell)
                if (
                    len(plain[1]) != 3
                    if self._decimal_mark.formats is None
                    else self._decimal_mark.formats == {"point"}
                ):
                    return Decimal(cell)
            if candidates := _parse_candidates(cell):
                return self._decimal_mark.select_value(
                    field, cell, candidates, "point" if self._default_to_point and "." in cell else None
                )
        elif type(cell) is int or type(cell) is Decimal:
            return cell
        if (seconds := read_seconds(cell)) is None:
            expected = "a number, or a duration such as 1:23.040" if durations else "a number"
            raise make_result_error(field, cell, expected)
        if not durations:
            raise Invalid(
                field, f"'{truncate_text(cell)}' is not a number. Only a `duration` board's score may be a time."
            )
        return seconds

    def read_integer(self, field: str, cell: object, minimum: int, maximum: int) -> int:
        number = self.read(field, cell)
        if not minimum <= number <= maximum or number != EXACT.to_integral_value(number):
            raise Invalid(field, f"'{truncate_text(cell)}' is not a whole number from {minimum:,} to {maximum:,}.")
        return int(number)
