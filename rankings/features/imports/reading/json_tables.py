"""JSON Lines and JSON documents as tables."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw

from rankings.features.imports.options import ImportOptions, locate_error
from rankings.features.imports.reading.columns import MAX_COLUMNS, Columns
from rankings.features.imports.reading.keywords import normalize_header
from rankings.features.imports.reading.tables import (
    Grid,
    Heading,
    Records,
    Table,
    find_heading,
    read_records,
    select_table,
)
from rankings.rules.problems import Invalid, Problem, truncate_text

# A document is loaded into memory whole, though not decoded.
MAX_DOCUMENT_LENGTH = 32 * 2**20
# How far a document is searched for its rows, and how many of them are searched for keys.
MAX_DEPTH, MAX_BREADTH, SAMPLE_ROW_COUNT = 6, 100, 1000
# The elements of an array up to this length are columns by default. Others must be requested by an option.
MAX_LISTED_ELEMENTS = 8

Items = Generator[str | Raw]

_read_object = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
_read_array = msgspec.json.Decoder(list[Any], float_hook=Decimal).decode
_read_parts = msgspec.json.Decoder(list[Raw] | dict[str, Raw]).decode
_write_json = msgspec.json.Encoder(decimal_format="number").encode
_DECODE_ERRORS = (msgspec.DecodeError, RecursionError, ArithmeticError)


def is_object(line: str) -> bool:
    try:
        return isinstance(_read_parts(line), dict)
    except _DECODE_ERRORS:
        return False


def open_objects(read_as: str, items: Callable[[], Items], columns: Columns) -> Table:
    """Opens a series of JSON objects, whose keys are the headers."""
    keys: dict[str, None] = {}
    with closing(_decode_objects(items(), columns)) as objects:
        for _, document in islice(objects, SAMPLE_ROW_COUNT):
            keys |= dict.fromkeys(document)
    headers = list(keys)[:MAX_COLUMNS]
    return Table(
        read_as,
        Heading(1, headers, columns.find_missing_fields(headers)),
        lambda: _read_object_records(items(), columns),
        ",",
    )


def open_document(text: str, columns: Columns, options: ImportOptions) -> Table:
    try:
        lists = dict(islice(_find_lists(Raw(text), ()), MAX_BREADTH))
    except _DECODE_ERRORS as error:
        raise Invalid(None, f"The file is neither JSON nor JSON Lines ({truncate_text(error, 100)}).") from None
    if is_object(text) and (not lists or not columns.find_missing_fields(list(map(str, _read_parts(text))))):
        lists = {"": [Raw(text)]}
    if not lists:
        raise Invalid(None, "The file's JSON holds no list of objects or of rows.")
    tables = {path: partial(_open_list, path, items, columns, options) for path, items in lists.items()}
    return select_table(tables, options.sheet, "list")


def _get_first_byte(part: Raw) -> bytes:
    return bytes(memoryview(part)[:1])


def _find_lists(value: Raw, path: tuple[str, ...]) -> Iterator[tuple[str, Sequence[Raw]]]:
    """Finds each array of rows, and each object of nothing but objects, with the keys that lead to it."""
    if _get_first_byte(value) not in b"[{" or len(path) > MAX_DEPTH:
        return
    parts = _read_parts(value)
    if isinstance(parts, list):
        if parts and _get_first_byte(parts[0]) in b"[{":
            yield ".".join(path), parts
        if len(parts) == 1:
            yield from _find_lists(parts[0], (*path, "0"))
        return
    if parts and all(_get_first_byte(part) == b"{" for part in parts.values()):
        yield ".".join(path), list(parts.values())
    for key, part in islice(parts.items(), MAX_BREADTH):
        yield from _find_lists(part, (*path, key))


def _open_list(path: str, items: Sequence[Raw], columns: Columns, options: ImportOptions) -> Table:
    read_as = f"JSON, under {truncate_text(path)}" if path else "JSON"
    if _get_first_byte(items[0]) == b"{":
        return open_objects(read_as, lambda: (item for item in items), columns)
    heading = find_heading(_read_grid(items), columns, options)
    return Table(read_as, heading, lambda: read_records(heading, _read_grid(items), columns), ",")


def _read_grid(items: Sequence[Raw]) -> Grid:
    for number, item in enumerate(items, 1):
        try:
            yield ["" if cell is None else cell for cell in _read_array(item)]
        except _DECODE_ERRORS as error:
            raise locate_error(Invalid(None, f"is not a JSON array ({truncate_text(error, 100)})."), number) from None


def _decode_objects(items: Items, columns: Columns) -> Generator[tuple[int, dict[str, Any]]]:
    with closing(items):
        for number, item in enumerate(items, 1):
            if isinstance(item, str) and not item.strip():
                continue
            try:
                yield number, _flatten_object(_read_object(item), columns)
            except _DECODE_ERRORS as error:
                raise locate_error(
                    Invalid(None, f"is not one JSON object ({truncate_text(error, 100)})."), number
                ) from None


def _flatten_object(document: dict[str, Any], columns: Columns, prefix: str = "") -> dict[str, Any]:
    """Gives nested values keys such as `driver.name` and `scores.0`. The API's three groups add no prefix."""
    nested = [(key, value) for key, value in document.items() if type(value) in (dict, list)]
    flat = {prefix + key: value for key, value in document.items()} if prefix else document
    for key, value in nested:
        path = prefix + key
        if (field := columns.get_field(path)) in columns.json_fields:
            continue
        if type(value) is list:
            stem = normalize_header(path) + "."
            is_requested = any(header.startswith(stem) for header in columns.requested_headers)
            if not is_requested and (field or len(value) > MAX_LISTED_ELEMENTS):
                continue
            children = {str(index): element for index, element in enumerate(value)}
        else:
            children = value
        del flat[path]
        is_api_group = type(value) is dict and key in ("facts", "tiebreaks", "segments")
        flat = _flatten_object(children, columns, prefix if is_api_group else f"{path}.") | flat
    return flat


def _read_object_records(items: Items, columns: Columns) -> Records:
    index_headers = lru_cache(maxsize=64)(columns.index_headers)
    with closing(_decode_objects(items, columns)) as objects:
        for number, document in objects:
            try:
                indexes = index_headers(tuple(document))
            except Problem as problem:
                raise locate_error(problem, number) from None
            values = list(document.values())
            cells = {field: values[index] for field, index in indexes if values[index] not in (None, "")}
            for field in columns.json_fields:
                if field in cells:
                    cells[field] = _write_json(cells[field]).decode()
            yield number, cells, [document[key] for key in sorted(document)]
