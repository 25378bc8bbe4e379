"""Converts the API's field names and values, in errors and audit records, to the labels of the admin's forms."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.text import capfirst

from rankings.rules.problems import Problem
from rankings.web.admin.display import EMPTY_VALUE, ERASED_PLAYER_LABEL

# Board rules whose label differs from their name, for errors on forms other than BoardForm.
RULE_LABELS = {
    "min_score": "Lowest score",
    "max_score": "Highest score",
    "min_attempts": "Fewest attempts",
    "place_points": "Points by place",
    "draw_points": "Points for a draw",
    "count_best": "Best results that count",
}

_SCHEMA_ERROR_MESSAGES = {
    r"Expected `int( \| null)?`, got .*": "must be a whole number.",
    r"Expected `int` >= (\d+)": r"must be at least \1.",
    r"Expected `int` <= (\d+)": r"must be at most \1.",
    r"Expected `(?:array|object)` of length >= (\d+)": r"needs at least \1.",
    r"Expected `(?:array|object)` of length <= (\d+)": r"can have at most \1.",
    r"Expected `str` matching regex .*a-z0-9.*": "takes lower-case letters, digits, - or _, led by a letter or digit.",
}
_FIELD_PATH = re.compile(r"(?P<field>[^.\[]*)(?:\[(?P<index>\d+)\])?\.?(?P<column>.*)", re.DOTALL)


def map_error_to_field(problem: Problem, form: forms.BaseForm) -> tuple[str | None, str]:
    """Returns the name of the field of `form` that `problem` refers to, or None, and the error message."""
    field_path = _FIELD_PATH.fullmatch(problem.field or "")
    assert field_path
    field = next((name for name in (problem.field, field_path["field"]) if name in form.fields), None)
    if problem.field == "player" and "sides" in form.fields:
        return "sides", capfirst(problem.detail) or ""
    labels = RULE_LABELS | {bound_field.name: str(bound_field.label) for bound_field in form}
    if field:
        labels |= _get_column_labels(form.fields[field])

    def quote_label(name: str) -> str:
        return f"“{labels.get(name, name.replace('_', ' '))}”"

    detail = problem.detail
    for pattern, replacement in _SCHEMA_ERROR_MESSAGES.items():
        detail = re.sub(f"^{pattern}$", replacement, detail)
    location = []
    if problem.field and not field:
        location.append(quote_label(field_path["field"]))
    if field_path["index"]:
        location.append(f"row {int(field_path['index']) + 1}")
    if field_path["column"] and field != problem.field:
        location.append(quote_label(field_path["column"]))
    detail = re.sub(r"`(\w+)`", lambda name: quote_label(name[1]), detail)
    return field, capfirst(f"{', '.join(location)}: {detail}" if location else detail) or ""


def _get_column_labels(field: forms.Field) -> dict[str, str]:
    """Returns the labels of a table's columns and of their choices, such as "Top ranks" for a tier's `top`."""
    labels: dict[str, str] = {}
    for name, column in getattr(field, "columns", {}).items():
        labels |= {name: column.label, **dict(getattr(column, "choices", ()))}
    return labels


def _format_side(side: Mapping[str, Any]) -> str:
    players = " & ".join(player or ERASED_PLAYER_LABEL for player in side["players"])
    place = f"place {side['place']}" if side["place"] else "did not finish"
    details = [f"{name} {side[name]}" for name in ("points", "team") if name in side]
    return f"{players} ({', '.join([place, *details])})"


def format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple) and all(isinstance(item, Mapping) and "players" in item for item in value):
        return "; ".join(map(_format_side, value)) or EMPTY_VALUE
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {format_value(item)}" for name, item in value.items()) or EMPTY_VALUE
    return EMPTY_VALUE if value in (None, "") else str(value)
