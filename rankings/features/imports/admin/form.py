"""The form that says how to read an uploaded file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django import forms
from django.http import HttpRequest

from rankings.features.imports import uploads
from rankings.features.imports.options import COMMON_ENCODINGS, AmbiguousInputError, ImportOptions, make_options
from rankings.features.imports.reading.columns import SIDE_FIELDS, list_fields
from rankings.models import Import
from rankings.rules.problems import Problem, truncate_text
from rankings.web.admin.forms import Form, TimeZoneField, build_choice_field

INFERRED = {"": "As the file shows"}
# A column choice's value is this prefix and a header. The prefix alone leaves the field unmapped.
HEADER_PREFIX = "="
EARLIER = {"replace": "Replace it", "replace_all": "Replace all of this name", "add": "Add to it"}
ROW_ORDERS = {"reverse": "Newest first", "no_reverse": "Oldest first"}
ENCODINGS = COMMON_ENCODINGS | {
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "mac_roman": "Macintosh",
}
COLUMN_LABELS = {"played_at": "Date column", "id": "Play id column"}
MATCH_COLUMNS = "Columns, where the headers leave doubt"


def _get_column_label(field: str) -> str:
    return COLUMN_LABELS.get(field, f"{forms.utils.pretty_name(field)} column")


class HeaderField(forms.ChoiceField):
    """A choice of header. The reader validates it, since the headers depend on the other options."""

    def valid_value(self, value: str) -> bool:
        return True


class EncodingField(forms.ChoiceField):
    def valid_value(self, value: str) -> bool:
        """Accepts any value, since `make_options` validates it."""
        return True


class HeadersField(HeaderField, forms.MultipleChoiceField):
    widget = forms.SelectMultiple


class OptionsForm(Form):
    rounds = HeadersField(
        label="Round columns",
        required=False,
        help_text="In place of a score column, for a sheet with a column a round. Each cell is a play.",
    )
    time_of_day = HeaderField(
        label="Time of day column", required=False, help_text="It is joined with the date column."
    )
    ignored_columns = HeadersField(label="Ignored columns", required=False, help_text="They are not read or checked.")
    where = forms.CharField(
        label="Row filter",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="One condition a line, such as Board=Weekly or Player!=Total.",
    )
    reverse = build_choice_field({"": "As listed"} | ROW_ORDERS, label="Row order", required=False)
    points_order = build_choice_field(
        {"": "Ask", "high": "High wins", "low": "Low wins"},
        label="Points order",
        required=False,
        help_text="For matches that have points or times, and no places.",
    )
    no_totals = forms.BooleanField(
        label="No total rows", required=False, help_text="A row labelled Total, Average or Median is a player's."
    )
    no_header = forms.BooleanField(
        label="No header row", required=False, help_text="Preview again, then pick the columns by number."
    )
    earlier = build_choice_field(
        {"": "Ask"} | EARLIER,
        label="Earlier file",
        required=False,
        help_text="If a file of this name came before. Replacing voids its rows that are gone, and corrects others.",
    )
    include_erased = forms.BooleanField(
        label="Include erased players", required=False, help_text="Their rows are skipped by default."
    )
    played_at = forms.CharField(
        label="Date of undated rows", required=False, help_text="Such as 2026-08-21. Empty for the time of the import."
    )
    no_result = forms.CharField(
        label="Words for no result", required=False, help_text="Beyond DNF, a dash and the like. Put commas between."
    )
    decimal = build_choice_field(INFERRED | {"point": "Point: 1,234.5", "comma": "Comma: 1.234,5"}, required=False)
    date_order = build_choice_field(
        INFERRED | {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"}, required=False
    )
    timezone = TimeZoneField(
        label="Time zone", required=False, help_text="Of times with no offset. Empty for the board's."
    )
    repeated_time = build_choice_field(
        {"": "Ask", "first": "The first", "second": "The second"},
        required=False,
        help_text="Which is meant by a time that came twice, as the clocks went back.",
    )
    encoding = EncodingField(
        choices={"": "UTF-8"} | {name: f"{script} ({name})" for name, script in ENCODINGS.items()},
        required=False,
        help_text="Check the names in the preview.",
    )
    delimiter = forms.CharField(required=False, help_text="One character, or tab.")
    sheet = forms.CharField(required=False, help_text="A workbook's sheet or a JSON document's key, by name.")

    def __init__(self, request: HttpRequest, upload: Import) -> None:
        values, rules = upload.option_fields, upload.board.rules
        formatted = {
            "delimiter": values.get("delimiter", "").replace("\t", "tab"),
            "no_result": ", ".join(values.get("no_result", ())),
            "where": "\n".join(values.get("where", ())),
            "reverse": {True: "reverse", False: "no_reverse"}.get(values.get("reverse"), ""),
        }
        initial = values | formatted
        for field, value in values.get("columns", {}).items():
            header, *other_headers = [value] if isinstance(value, str) else value
            initial[f"column.{field}"] = HEADER_PREFIX + header
            if other_headers:
                is_time = field == "played_at"
                initial |= {"time_of_day": other_headers[0]} if is_time else {f"partners.{field}": other_headers}
        super().__init__(request, initial)
        self._columns = {f"column.{field}": field for field in dict.fromkeys([*list_fields(rules), "place"])}
        columns = []
        for name, field in self._columns.items():
            self.fields[name] = HeaderField(label=_get_column_label(field), required=False)
            columns.append(name)
            if field in SIDE_FIELDS and rules.takes_matches:
                label = f"{field.capitalize()} partner columns"
                self.fields[f"partners.{field}"] = HeadersField(label=label, required=False)
            columns += [f"partners.{field}", {"score": "rounds", "played_at": "time_of_day"}.get(field, "")]
        if rules.scoring or rules.takes_matches:
            del self.fields["rounds"]
        if not rules.takes_matches:
            del self.fields["points_order"]
        columns = [name for name in (*columns, "ignored_columns", "no_header") if name in self.fields]
        row_options = ("earlier", "where", "reverse", "points_order", "played_at", "no_result", "no_totals")
        rows = [name for name in (*row_options, "include_erased") if name in self.fields]
        format_options = [name for name in self.fields if name not in (*columns, *rows)]
        title = MATCH_COLUMNS if rules.takes_matches else "Columns"
        self.sections = [
            (title, columns),
            ("Rows", rows),
            ("How to read the file, where it leaves doubt", format_options),
        ]
        self._set_header_choices(upload)

    def is_collapsed(self, title: str | None, names: Sequence[str]) -> bool:
        """Collapses the section of match columns until one of them is set."""
        return title == MATCH_COLUMNS and not any(self[name].value() for name in names)

    def _set_header_choices(self, upload: Import) -> None:
        headers: list[str] = []
        # A file that cannot be opened has no headers to offer, and its preview says why.
        with suppress(Problem):
            layout = {name: self[name].value() for name in ("no_header", "encoding", "delimiter", "sheet")}
            headers = uploads.list_headers(upload, make_options(layout))
        fields: dict[str, Any] = self.fields
        for name, field in self._columns.items():
            choices = [(HEADER_PREFIX + header, truncate_text(header)) for header in headers]
            fields[name].choices = [("", f"The one headed “{field}”, if any"), *choices, (HEADER_PREFIX, "None")]
        header_choices = [(header, truncate_text(header)) for header in headers]
        fields["time_of_day"].choices = [("", "Automatic" if "points_order" in fields else "None"), *header_choices]
        for field in fields.values():
            if isinstance(field, HeadersField):
                field.choices = header_choices

    def build_options(self) -> ImportOptions:
        values = self.cleaned_data
        columns: dict[str, Any] = {
            field: values[name].removeprefix(HEADER_PREFIX) for name, field in self._columns.items() if values[name]
        }
        for field in SIDE_FIELDS:
            if partners := values.get(f"partners.{field}"):
                columns[field] = [columns.get(field, field), *partners]
        if values["time_of_day"]:
            columns["played_at"] = [columns.get("played_at", "played_at"), values["time_of_day"]]
        conditions = [line.strip() for line in values["where"].splitlines() if line.strip()]
        reverse = values["reverse"] == "reverse" if values["reverse"] else None
        words = [word.strip() for word in values["no_result"].split(",") if word.strip()]
        plain = {name: value for name, value in values.items() if name in ImportOptions.__struct_fields__}
        return make_options(plain | {"columns": columns, "no_result": words, "where": conditions, "reverse": reverse})

    def add_problem(self, problem: Problem) -> None:
        field = problem.option if isinstance(problem, AmbiguousInputError) else problem.field
        if (
            field == "columns"
            and "--column =HEADER" not in problem.detail
            and (named := re.search(r"--column (\w+)=", problem.detail))
        ):
            field = f"column.{named[1]}"
        if field in self.fields:
            self.add_error(field, replace_option_names(str(problem).removeprefix(f"{field}: ")))
        else:
            self.add_error(None, replace_option_names(str(problem)))


def replace_option_names(message: str) -> str:
    """Replaces the command-line options in `message` with the labels of this form's fields."""
    message = message.replace("--column =HEADER", "“Ignored columns”")
    message = message.replace(
        "repeat --column player1=HEADER and --column player2=HEADER",
        "set “Player1 column”, “Player1 partner columns”, and the same for player2",
    )
    pattern = r"--column (?P<field>\w+)=(?P<header>HEADER)?|--(?P<option>[a-z][a-z-]*)(?: (?P<value>[a-z]+\b))?"
    return re.sub(pattern, _format_option_label, message)


def _format_option_label(flag: re.Match[str]) -> str:
    if flag["field"]:
        return f"“{_get_column_label(flag['field'])}”" + ("" if flag["header"] else " set to “None”.")
    name, value = flag["option"].replace("-", "_"), flag["value"]
    after = f" {value}" if value else ""
    if name in EARLIER:
        return f"“Earlier file: {EARLIER[name]}”{after}"
    if name in ROW_ORDERS:
        return f"“Row order: {ROW_ORDERS[name]}”{after}"
    if not (field := OptionsForm.base_fields.get(name)):
        return flag[0]
    label, choices = field.label or forms.utils.pretty_name(name), dict(getattr(field, "choices", ()))
    return f"“{label}: {choices[value]}”" if value in choices else f"“{label}”{after}"
