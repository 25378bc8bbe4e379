"""Excel workbooks as tables."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import IO, Any
from zipfile import ZipFile

from rankings.features.imports.options import ImportOptions
from rankings.features.imports.reading.columns import Columns
from rankings.features.imports.reading.tables import ErrorCell, Grid, Table, find_heading, read_records, select_table
from rankings.rules.problems import Invalid, Problem, TooLarge, truncate_text

MAX_SHEET_ROWS = 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_PARTS = 1000
# Real sheets have a compression ratio of 5 to 30.
MAX_COMPRESSION_RATIO, RATIO_EXEMPT_BYTES = 100, 2**20
# Only sheets are streamed. The shared strings and the other parts are loaded into memory.
MAX_TEXT_BYTES, MAX_PART_BYTES = 40 * 2**20, 8 * 2**20

# A number format that shows a gap, or golf's strokes over par.
_has_plus_sign = re.compile(r'["\\]?\+').match

_has_time_part = re.compile(r"[hs](?![^\[]*\])", re.IGNORECASE).search

# openpyxl warns about features that it would drop on saving.
warnings.filterwarnings("ignore", module="openpyxl")


def open_workbook(file: IO[bytes], columns: Columns, options: ImportOptions) -> Table:
    import openpyxl  # slow to import, and most processes read no workbook

    with _translate_errors():
        _check_sizes(file)
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    tables = {sheet.title: partial(_open_sheet, sheet, columns, options) for sheet in workbook.worksheets}
    return select_table(tables, options.sheet, "sheet")


def _open_sheet(sheet: Any, columns: Columns, options: ImportOptions) -> Table:
    heading = find_heading(_read_grid(sheet), columns, options)
    return Table(
        f"xlsx, sheet {truncate_text(sheet.title)}", heading, lambda: read_records(heading, _read_grid(sheet), columns)
    )


def _check_sizes(file: IO[bytes]) -> None:
    """Rejects a workbook whose unpacked size exceeds the limits. `zipfile` unpacks at most a part's stated size."""
    with ZipFile(file) as archive:
        parts = archive.infolist()
    too_large = len(parts) > MAX_PARTS or sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES
    for part in parts:
        is_streamed = part.filename.startswith(("xl/worksheets/", "xl/media/", "xl/pivotCache/", "xl/calcChain"))
        max_bytes = MAX_TEXT_BYTES if part.filename.endswith("sharedStrings.xml") else MAX_PART_BYTES
        too_large |= part.file_size > max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * part.compress_size)
        too_large |= part.file_size > max_bytes and not is_streamed
    if too_large:
        raise TooLarge("The workbook unpacks to more than the limit. Save its sheet of plays as CSV.")


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except Problem:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib or the XML parser raises
        raise Invalid(None, f"The file is not a readable xlsx workbook ({truncate_text(error, 100)}).") from None


def _read_grid(sheet: Any) -> Grid:
    # Some programs state a sheet's size wrongly, which would cut it short.
    sheet.reset_dimensions()
    with _translate_errors():
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > MAX_SHEET_ROWS:
                raise TooLarge(f"The sheet has more than {MAX_SHEET_ROWS:,} rows, which is the limit.")
            yield [_get_cell_value(cell) for cell in row]


def _get_cell_value(cell: Any) -> Any:
    """Returns the cell's displayed value, as far as its type and number format determine it."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return ErrorCell(value)
    if isinstance(value, float):
        # Excel keeps 15 digits: the rest is binary noise.
        value = Decimal(f"{value:.15g}")
    if isinstance(value, time):
        value = timedelta(hours=value.hour, minutes=value.minute, seconds=value.second, microseconds=value.microsecond)
    if cell.data_type != "s" and _has_plus_sign(cell.number_format) and isinstance(value, timedelta):
        return f"+{value}"
    if cell.data_type == "n" and _has_plus_sign(cell.number_format) and value > 0:
        # With ten decimals, the point cannot be taken for a mark of thousands.
        return f"+{value:.10f}"
    if type(value) is int and re.fullmatch("0{2,}", cell.number_format):
        return f"{value:0{len(cell.number_format)}}"
    if isinstance(value, datetime) and value.time() == time() and not _has_time_part(cell.number_format):
        return value.date()
    return value
