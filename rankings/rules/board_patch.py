"""Applying a PATCH body to a board's fields."""

from collections.abc import Mapping
from typing import Any

from rankings.rules.client_plays import ClientPlays
from rankings.rules.leagues import League
from rankings.rules.rating_systems import RatingSystem

_MERGED_FIELDS = {
    "client_plays": ClientPlays.__struct_fields__,
    "league": League.__struct_fields__,
    "rating": RatingSystem.__struct_fields__,
}


def apply_board_patch(fields: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `fields` with `patch` applied.

    `client_plays`, `league` and `rating` are merged as in RFC 7396, so a null member returns to its default. Every
    other field is replaced. An unknown member is kept even if it is null, so that validation reports it.
    """
    patched = {**fields, **patch}
    for name, members in _MERGED_FIELDS.items():
        if not isinstance(changes := patch.get(name), Mapping):
            continue
        stored = fields.get(name) or {}
        if name == "rating" and changes.get("system", stored.get("system")) not in (None, stored.get("system")):
            stored = {}
        merged = {**stored, **changes}
        patched[name] = {key: value for key, value in merged.items() if value is not None or key not in members}
    return patched
