"""Converting cells to text, flags and hashes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from rankings.features.imports.reading.tables import ErrorCell
from rankings.rules.problems import Invalid, Problem, truncate_text
from rankings.rules.text import check_id, check_text

NAME_FIELDS = frozenset({"name", "name1", "name2", "names", "team_name"})
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_replace_line_breaks = re.compile(r"\s*[\x00-\x1f\x7f-\x9f\u2028\u2029][\s\x00-\x1f\x7f-\x9f]*").sub
_replace_invisible = re.compile(r"[\u00ad\u200b\u2060\ufeff]|\x1b\[[\d;]*m").sub


def read_text(field: str, cell: object) -> str:
    if type(cell) is str and (cell.isprintable() or field in ("id", "match", "metadata")):
        return cell
    is_name = field in NAME_FIELDS
    if type(cell) is str:
        one_line = _replace_line_breaks(" ", _replace_invisible("", cell) if is_name else cell)
        return cell if one_line == cell else one_line.strip()
    if type(cell) is int or isinstance(cell, date):
        return str(cell)
    if isinstance(cell, Decimal) and abs(cell.adjusted()) < 15:
        return f"{cell.normalize():f}"
    if is_name and type(cell) is ErrorCell:
        return ""
    raise Invalid(field, f"'{truncate_text(cell)}' is not text. In a spreadsheet, format the column as text.")


def read_unused_text(field: str, cell: object) -> str:
    """Reads a field that affects no ranking. Returns "" for an invalid cell."""
    with suppress(Problem):
        return (check_id if field == "team" else check_text)(field, read_text(field, cell))
    return ""


def read_flag(field: str, cell: object) -> bool:
    if (flag := _FLAGS.get(str(cell).lower())) is None:
        raise Invalid(field, f"'{truncate_text(cell)}' is neither true nor false.")
    return flag


def hash_cells(cells: Sequence[Any]) -> int:
    try:
        return hash("\0".join(cells))
    except TypeError:  # typed cells, from JSON or a workbook
        return hash(str(cells))
