"""Opening a file as a table, whatever its format."""

import io
import re
from functools import partial
from typing import IO

from rankings.features.imports.options import ImportOptions
from rankings.features.imports.reading.columns import Columns
from rankings.features.imports.reading.delimited import (
    MAX_ROW_LENGTH,
    make_encoding_error,
    open_delimited,
    open_text,
    read_lines,
)
from rankings.features.imports.reading.json_tables import MAX_DOCUMENT_LENGTH, is_object, open_document, open_objects
from rankings.features.imports.reading.tables import MAX_FILE_BYTES, Table
from rankings.features.imports.reading.workbooks import open_workbook
from rankings.rules.problems import Invalid, TooLarge

# A title such as [Results] is no JSON.
_starts_as_json = re.compile(r'\{\s*["}]|\[\s*[\[\]{]').match


def open_table(file: IO[bytes], columns: Columns, options: ImportOptions) -> Table:
    """Opens the table in a seekable file. The caller checks `heading.missing_fields`."""
    if (size := file.seek(0, io.SEEK_END)) > MAX_FILE_BYTES:
        raise TooLarge(f"The file has {size:,} bytes. The limit is {MAX_FILE_BYTES:,}: split it.")
    file.seek(0)
    signature = file.read(4)
    if signature == b"PK\x03\x04":
        return open_workbook(file, columns, options)
    if signature == b"\xd0\xcf\x11\xe0":
        raise Invalid(None, "The file is an old or password-protected Excel workbook. Save it as xlsx or CSV.")
    encoding = options.encoding or "utf-8"
    open_lines = partial(read_lines, file, encoding)
    if not (prefix := _read_prefix(file, encoding, 2 * MAX_ROW_LENGTH)):
        raise Invalid(None, "The file is empty.")
    if "\0" in prefix[:1000]:
        # UTF-16 text in the Latin alphabet is also valid UTF-8.
        raise make_encoding_error(encoding)
    if not _starts_as_json(prefix):
        return open_delimited(open_lines, encoding, columns, options)
    first, *others = re.split(r"[\r\n]", prefix, maxsplit=1)
    if others and is_object(first):
        return open_objects(f"JSON Lines in {encoding}", open_lines, columns)
    if size > MAX_DOCUMENT_LENGTH:
        raise TooLarge(f"The limit for a JSON document is {MAX_DOCUMENT_LENGTH:,} bytes. Write it as JSON Lines.")
    return open_document(_read_prefix(file, encoding, size), columns, options)


def _read_prefix(file: IO[bytes], encoding: str, length: int) -> str:
    with open_text(file, encoding) as text:
        return text.read(length).removeprefix("\ufeff").strip()
