"""Decoding a file into lines, and splitting delimited lines into cells."""

import csv
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from typing import IO

from rankings.features.imports.options import COMMON_ENCODINGS, AmbiguousInputError, ImportOptions, locate_error
from rankings.features.imports.reading.columns import Columns
from rankings.features.imports.reading.tables import Grid, Table, find_heading, read_records
from rankings.rules.problems import Invalid, TooLarge

MAX_ROWS = 20_000_000
MAX_ROW_LENGTH = 2**20
# In order of priority: a comma between semicolons is a decimal mark.
DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}

Lines = Generator[str]


def make_encoding_error(encoding: str) -> AmbiguousInputError:
    choices = ", ".join(f"{name} ({script})" for name, script in COMMON_ENCODINGS.items())
    detail = f"The file is not {encoding} text. Save it as UTF-8, or name its encoding with --encoding: {choices}."
    return AmbiguousInputError("encoding", detail)


@contextmanager
def open_text(file: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    """Decodes `file` from its start, and restores its offset on exit, so that passes can nest."""
    offset = file.tell()
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        yield text
    except UnicodeError:
        raise make_encoding_error(encoding) from None
    finally:
        if not file.closed:
            text.detach()
            file.seek(offset)


def read_lines(file: IO[bytes], encoding: str) -> Lines:
    with open_text(file, encoding) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW_LENGTH + 1), ""), 1):
            if len(line) > MAX_ROW_LENGTH:
                raise locate_error(TooLarge(f"is longer than the limit of {MAX_ROW_LENGTH:,} characters."), number)
            if number > MAX_ROWS:
                raise TooLarge(f"The file has more than {MAX_ROWS:,} rows, which is the limit. Split it.")
            yield line.removeprefix("\ufeff") if number == 1 else line


def open_delimited(open_lines: Callable[[], Lines], encoding: str, columns: Columns, options: ImportOptions) -> Table:
    headings = {
        delimiter: find_heading(_split_lines(open_lines(), delimiter), columns, options)
        for delimiter in options.delimiter or DELIMITERS
    }
    delimiter, heading = max(headings.items(), key=lambda pair: pair[1].likelihood)
    return Table(
        f"text in {encoding}, separated by {DELIMITERS.get(delimiter, repr(delimiter))}",
        heading,
        lambda: read_records(heading, _split_lines(open_lines(), delimiter, heading.row), columns, delimiter),
        delimiter,
    )


def _split_lines(lines: Lines, delimiter: str, strict_after: int | None = None) -> Grid:
    """Yields each row's cells. Invalid quoting is an error only after row `strict_after`, since titles may have it."""
    row_number = row_length = 0

    def limit_row_length() -> Iterator[str]:
        # With quoted line breaks, a row spans several lines.
        nonlocal row_length
        for line in lines:
            if (row_length := row_length + len(line)) > MAX_ROW_LENGTH:
                raise csv.Error(f"longer than the limit of {MAX_ROW_LENGTH:,} characters")
            yield line

    make_reader = partial(csv.reader, limit_row_length(), delimiter=delimiter, skipinitialspace=True)
    with closing(lines):
        try:
            for row in chain(islice(make_reader(), strict_after), make_reader(strict=True)):
                row_number, row_length = row_number + 1, 0
                yield row
        except csv.Error as error:
            if strict_after is not None:
                raise locate_error(
                    Invalid(None, f"cannot be read ({error}). Check its quotes."), row_number + 1
                ) from None
