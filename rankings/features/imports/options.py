"""Import options, and the errors that name one."""

import io
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from rankings.rules.board import convert_to_struct, get_time_zones
from rankings.rules.problems import Invalid, Problem, truncate_text

COMMON_ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
    "utf-16": "Excel's Unicode Text",
}


class ImportOptions(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    columns: dict[str, str | list[str]] = {}  # field -> its header or headers; "" leaves the field unmapped
    ignored_columns: list[str] = []  # headers that are neither read nor checked
    rounds: list[str] = []  # headers of columns in which every cell is a play
    no_header: bool = False
    where: list[str] = []  # row conditions: COLUMN=VALUE or COLUMN!=VALUE
    reverse: bool | None = None  # None keeps the row order, but rejects matches that appear to be newest first
    points_order: Literal["high", "low"] | None = None
    no_totals: bool = False
    no_result: list[str] = []  # additional words that mean no result
    played_at: str | None = None  # the default for rows that have no time
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: str | None = None
    repeated_time: Literal["first", "second"] | None = None
    earlier: Literal["replace", "replace_all", "add"] | None = None  # how to treat earlier imports of the same file
    include_erased: bool = False  # import the rows of erased players, which are skipped by default


class AmbiguousInputError(Problem):
    """The file has more than one interpretation. `option` names the field of `ImportOptions` that selects one."""

    code = "ambiguous"

    def __init__(self, option: str, detail: str, field: str | None = None) -> None:
        super().__init__(detail, field=field)
        self.option = option


def make_options(fields: Mapping[str, Any]) -> ImportOptions:
    """Validates `fields`. Empty values take their defaults."""
    values = {name: value for name, value in fields.items() if value or (name == "reverse" and value is False)}
    if values.get("delimiter") in ("tab", r"\t"):
        values["delimiter"] = "\t"
    options = convert_to_struct(values, ImportOptions)
    if options.delimiter and (len(options.delimiter) > 1 or options.delimiter in '"\r\n'):
        raise Invalid("delimiter", "must be `tab` or one character, and not a quote.")
    if options.timezone and options.timezone not in get_time_zones():
        raise Invalid("timezone", f"'{truncate_text(options.timezone)}' is not an IANA time zone, such as Asia/Tokyo.")
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding or "utf-8")
    except LookupError, ValueError:
        raise Invalid(
            "encoding", f"'{truncate_text(options.encoding)}' is not known. Try utf-8, cp932 or cp1252."
        ) from None
    return options


def locate_error(problem: Problem, row: int, headers: Mapping[str, str] | None = None) -> Problem:
    """Prefixes `problem.detail` with the row number and the header of `problem.field`."""
    field = (problem.field or "").rpartition(".")[2]
    column = f", column {truncate_text((headers or {}).get(field, field))}" if field else ""
    if field in ("metadata", "voided"):
        problem.detail += f" If the column means something else, ignore it with --column {field}="
    problem.detail, problem.field = f"Row {row}{column}: {problem.detail}", None
    return problem
