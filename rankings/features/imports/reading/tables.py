"""Finding the header in a grid of cells, and reading the rows under it by field."""

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from rankings.features.imports.options import AmbiguousInputError, ImportOptions, locate_error
from rankings.features.imports.reading.columns import Columns
from rankings.rules.problems import Invalid, Problem, truncate_text
from rankings.rules.spreadsheet_text import unescape_cell

MAX_FILE_BYTES = 2 * 2**30
MAX_TITLE_ROWS = 50

# A row's number, its cells that are not empty by field, and all its cells. A cell is text, or a value that its format
# has typed.
Record = tuple[int, dict[str, Any], Sequence[Any]]
Records = Generator[Record]
Grid = Generator[Sequence[Any]]


class ErrorCell(NamedTuple):
    """A workbook's cell that contains an error, such as #DIV/0!."""

    text: str

    def __str__(self) -> str:
        return self.text


class Heading(NamedTuple):
    """A candidate for the header row."""

    row: int  # 0 where the file has none
    headers: list[str]
    missing_fields: list[str]

    @property
    def likelihood(self) -> tuple[bool, int]:
        """Orders candidates: those with no missing fields first, then by their number of text cells."""
        words = sum(header[:1].isalpha() or not self.row for header in self.headers)
        return not self.missing_fields, words - len(self.missing_fields)


class Table(NamedTuple):
    read_as: str
    heading: Heading
    read_records: Callable[[], Records]  # starts a new pass
    delimiter: str | None = None


def find_heading(grid: Grid, columns: Columns, options: ImportOptions) -> Heading:
    headings = [Heading(1, [], columns.find_missing_fields([]))]
    with closing(grid):
        rows = islice(grid, MAX_TITLE_ROWS + 1)
        if options.no_header:
            widths = sorted(len(row) for row in rows if row) or [0]
            numbers = [str(number) for number in range(1, widths[len(widths) // 2] + 1)]
            return Heading(0, numbers, columns.find_missing_fields(numbers))
        for number, row in enumerate(rows, 1):
            headers = [" ".join(str(cell).split()) for cell in row]
            headings.append(Heading(number, headers, columns.find_missing_fields(headers)))
            if not headings[-1].missing_fields:
                break
    return max(headings, key=lambda heading: (heading.likelihood, any(heading.headers)))


def check_heading(heading: Heading, columns: Columns) -> None:
    if not heading.missing_fields:
        return
    found = truncate_text(", ".join(filter(None, heading.headers)), 300)
    listed = f"Row {heading.row} has '{found}'. If no row is a header, use --no-header."
    if not heading.row:
        listed = f"The columns are {found}."
    raise AmbiguousInputError("columns", f"{columns.describe_missing_field(heading.missing_fields[0])} {listed}")


def select_table(tables: Mapping[str, Callable[[], Table]], requested_name: str | None, noun: str) -> Table:
    """Returns the only sheet or JSON list that has the required fields, or the one called `requested_name`."""
    found = {
        name: table()
        for name, table in tables.items()
        if not requested_name or name.casefold() == requested_name.casefold()
    }
    if not found:
        raise AmbiguousInputError(
            "sheet", f"There is no such {noun}. Choose among '{truncate_text(', '.join(tables), 200)}' with --sheet."
        )
    complete = [name for name, table in found.items() if not table.heading.missing_fields]
    if len(complete) > 1:
        raise AmbiguousInputError(
            "sheet", f"Several {noun}s hold results: '{truncate_text(', '.join(complete), 200)}'. Choose with --sheet."
        )
    return max(found.values(), key=lambda table: table.heading.likelihood)


def read_records(heading: Heading, grid: Grid, columns: Columns, delimiter: str | None = None) -> Records:
    try:
        indexes = columns.index_headers(heading.headers)
    except Problem as problem:
        raise locate_error(problem, heading.row) from None
    width = len(heading.headers)
    field_indexes = dict(indexes)
    player_index, score_index = (
        field_indexes[columns.player_field],
        next(field_indexes[field] for field in columns.score_fields if field in field_indexes),
    )
    player_header, score_header = heading.headers[player_index], heading.headers[score_index]
    with closing(grid):
        for number, row in enumerate(islice(grid, heading.row, None), heading.row + 1):
            if len(row) < width:
                row = [*row, *[""] * (width - len(row))]
            elif len(row) > width and delimiter and _can_be_shifted(row, width, delimiter, score_index):
                detail = "has more cells than the header. Name the column, or quote a cell that holds the separator."
                raise locate_error(Invalid(None, detail), number)
            if row[player_index] == player_header and row[score_index] == score_header and heading.row:
                continue  # a repeated header row
            cells = {}
            for field, index in indexes:
                cell = row[index]
                if type(cell) is not str:
                    cells[field] = cell
                elif text := unescape_cell(cell) if "'" in cell else cell.strip():
                    cells[field] = text
            if cells:
                yield number, cells, row


def _can_be_shifted(row: Sequence[str], width: int, delimiter: str, score_index: int) -> bool:
    """Returns whether an unquoted delimiter may have split a cell. Otherwise the extra cell is a comment."""
    if not row[width].strip():
        return False
    splits_number = delimiter == "," and re.fullmatch(r"\d[\d.]*", row[score_index + 1].strip())
    # A split before the score column shifts text into that column, where it is rejected.
    return bool(splits_number) or (delimiter == "," and score_index < width - 1 and bool(row[width - 1].strip()))
