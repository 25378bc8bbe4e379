"""Rejecting a table of plays that contains several leaderboards."""

from collections.abc import Callable
from contextlib import closing
from itertools import chain

from rankings.features.imports.options import AmbiguousInputError, locate_error
from rankings.features.imports.reading.columns import GROUP, PLACE, Columns
from rankings.features.imports.reading.keywords import parse_place
from rankings.features.imports.reading.tables import Records
from rankings.rules.problems import truncate_text


def check_single_leaderboard(columns: Columns, read_records: Callable[[], Records]) -> None:
    """Raises if a column such as `board` changes, or if the places restart where one such as `category` does."""
    with closing(read_records()) as records:
        # Reading a record fills `columns.headers`.
        first_record = next(records, None)
        group_keys = [key for key in columns.auxiliary_headers if key.startswith(GROUP)]
        # Dated rows are a log of plays, and not a copy of rankings.
        if not first_record or not group_keys or "played_at" in columns.headers:
            return
        first_values: dict[str, object] = {}
        previous_place = 0
        for row, cells, _ in chain([first_record], records):
            place = parse_place(cells.get(PLACE))
            has_restarted = place == 1 and previous_place > 1
            previous_place = place or previous_place
            for key in group_keys:
                if key not in cells or first_values.setdefault(key, cells[key]) == cells[key]:
                    continue
                if has_restarted or "board" in key:
                    header, first_value = truncate_text(columns.auxiliary_headers[key]), first_values[key]
                    detail = (
                        f"the column '{header}' has '{truncate_text(first_value)}' "
                        f"and '{truncate_text(cells[key])}', so the file holds several leaderboards. Choose one with "
                        "--where COLUMN=VALUE. If all rows count on this board, name the column in --column =HEADER."
                    )
                    raise locate_error(AmbiguousInputError("where", detail), row)
