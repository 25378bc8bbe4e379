"""The board kinds that the form offers, and the rules that apply to each."""

from collections.abc import Mapping
from typing import Any

from django import forms

from rankings.rules.rating_systems import DEFAULT_K, DEFAULT_START
from rankings.web.inputs import NumberField

# A kind is an operator, or one of the three ways to score matches.
KIND_LABELS = {
    "sum": "The sum of their plays",
    "best": "Their best play",
    "last": "Their latest play",
    "ratio": "A ratio: scores over attempts",
    "places": "Points for their places in matches",
    "elo": "An Elo rating from matches",
    "openskill": "An OpenSkill rating from matches",
}
PLAY_KINDS = ("sum", "best", "last", "ratio")

# Fields that define a kind. For other kinds they are hidden and ignored.
KIND_SPECIFIC_FIELDS = {
    "place_points": ("places",),
    "draw_points": ("places",),
    "countback": ("places",),
    "rating.k": ("elo",),
    "rating.start": ("elo",),
}
# Rules that only some kinds support. For other kinds they are hidden, unless they are set and must be cleared.
KINDS_BY_RULE = {
    "min_attempts": ("ratio", "elo", "openskill"),
    "count_best": ("sum", "places"),
    "teams": ("sum", "ratio", "places"),
    "tiebreaks": (*PLAY_KINDS, "places"),
    "league": (*PLAY_KINDS, "places"),
    "client_plays.review_top": ("best",),
    "order": PLAY_KINDS,
    "rounding": PLAY_KINDS,
    "display": PLAY_KINDS,
    "min_score": PLAY_KINDS,
    "max_score": PLAY_KINDS,
    "scoring": PLAY_KINDS,
    "segments": PLAY_KINDS,
    "keep_replays": PLAY_KINDS,
    "client_plays": PLAY_KINDS,
    "client_plays.per_minute": PLAY_KINDS,
    "client_plays.max_per_second": PLAY_KINDS,
    "client_plays.allow": PLAY_KINDS,
}


def build_elo_fields() -> dict[str, forms.Field]:
    """Returns the fields of `rating`. Each name equals `Problem.field` of its errors."""
    return {
        "rating.k": NumberField(label="K factor", required=False, help_text="The most that a match can move a rating."),
        "rating.start": NumberField(label="First rating", required=False, help_text="Each period starts from it."),
    }


def get_board_kind(board_fields: Mapping[str, Any]) -> str:
    if board_fields.get("operator") == "rating":
        return (board_fields.get("rating") or {}).get("system", "elo")
    return "places" if board_fields.get("place_points") else board_fields.get("operator", "sum")


def get_kind_initial_data(board_fields: Mapping[str, Any]) -> dict[str, Any]:
    rating = board_fields.get("rating") or {}
    return {
        "operator": get_board_kind(board_fields),
        "place_points": ", ".join(map(str, board_fields.get("place_points") or ())),
        "rating.k": rating.get("k", DEFAULT_K),
        "rating.start": rating.get("start", DEFAULT_START),
    }


def build_kind_rules(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the rules for the kind in `values["operator"]` and its KIND_SPECIFIC_FIELDS."""
    kind = values["operator"]
    rules = {"operator": kind, "place_points": None, "draw_points": None, "countback": None, "rating": None}
    if kind == "places":
        return (
            rules | {name: values[name] for name in ("place_points", "draw_points", "countback")} | {"operator": "sum"}
        )
    if kind in PLAY_KINDS:
        return rules
    rating: dict[str, Any] = {"system": kind}
    if kind == "elo":
        # An empty field is its default, since a change keeps the stored value of an omitted one.
        rating |= {"k": DEFAULT_K, "start": DEFAULT_START}
        rating |= {name: values[f"rating.{name}"] for name in ("k", "start") if values[f"rating.{name}"] is not None}
    return rules | {"operator": "rating", "rating": rating}
