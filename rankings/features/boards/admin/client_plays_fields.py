"""The board form's fields for `client_plays`."""

from collections.abc import Mapping
from typing import Any

import msgspec
from django import forms

from rankings.rules.client_plays import ClientPlays
from rankings.web.inputs import NumberField

ALLOWANCES = {
    "metadata": "Send metadata, up to 1 KB",
    "tiebreaks": "Send tiebreaks",
    "segments": "Send segments",
    "negative": "Send negative scores",
    "claims": "Claim their own awards",
}
# Each field's name equals `Problem.field` of its errors, so that they are displayed beside it.
LIMIT_FIELDS = {f"client_plays.{name}": name for name in ClientPlays.__struct_fields__}


def build_client_plays_fields() -> dict[str, forms.Field]:
    return {
        "client_plays": forms.BooleanField(
            label="Players may send plays",
            required=False,
            help_text="With a token, from their own devices. On a public board, anyone can then play as a guest.",
        ),
        "client_plays.per_minute": NumberField(
            is_integer=True,
            label="Plays a minute",
            min_value=1,
            required=False,
            help_text="The most from one player. Empty for 10.",
        ),
        "client_plays.max_per_second": NumberField(
            label="Most points a second",
            required=False,
            help_text="The game must then start a run before each play, which the server times. Empty for no limit.",
        ),
        "client_plays.review_top": NumberField(
            is_integer=True,
            label="Review the top",
            min_value=1,
            required=False,
            help_text="A play that would improve a place among so many waits for a moderator. For best plays only.",
        ),
        "client_plays.allow": forms.MultipleChoiceField(
            label="Players may also",
            choices=list(ALLOWANCES.items()),
            required=False,
            widget=forms.CheckboxSelectMultiple,
        ),
    }


def get_client_plays_initial_data(rule: Mapping[str, Any] | None) -> dict[str, Any]:
    limits = msgspec.to_builtins(ClientPlays()) | dict(rule or {})
    return {"client_plays": rule is not None} | {field: limits[name] for field, name in LIMIT_FIELDS.items()}


def add_client_plays(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `values` with the limit fields nested in `client_plays`.

    An empty field becomes its default, since a change keeps the stored value of an omitted one.
    """
    limits = msgspec.to_builtins(ClientPlays())
    limits |= {name: values[field] for field, name in LIMIT_FIELDS.items() if values[field] is not None}
    other_values = {field: value for field, value in values.items() if field not in LIMIT_FIELDS}
    return other_values | {"client_plays": limits if values["client_plays"] else None}
