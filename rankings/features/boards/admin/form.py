"""The board form, with a field for each rule."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from django import forms
from django.contrib.admin.helpers import AdminForm
from django.http import HttpRequest

from rankings.features.boards.admin.client_plays_fields import (
    LIMIT_FIELDS,
    add_client_plays,
    build_client_plays_fields,
    get_client_plays_initial_data,
)
from rankings.features.boards.admin.kinds import (
    KIND_LABELS,
    KIND_SPECIFIC_FIELDS,
    KINDS_BY_RULE,
    build_elo_fields,
    build_kind_rules,
    get_kind_initial_data,
)
from rankings.features.boards.admin.league_field import LeagueField, to_league_rows
from rankings.rules.board import Rules
from rankings.rules.periods import WEEKDAYS
from rankings.web.admin.forms import Form, NumbersField, TimeZoneField, build_choice_field, build_slug_field
from rankings.web.admin.labels import RULE_LABELS
from rankings.web.admin.periods import PERIOD_LABELS
from rankings.web.admin.rows import RowsField, TiersField, to_tier_rows
from rankings.web.inputs import NumberField

ORDER_LABELS = {"high": "High wins", "low": "Low wins"}

# Section titles by first field. A section extends to the next such field, in declaration order.
SECTIONS = {
    "name": None,
    "operator": "Ranking",
    "periods": "Periods",
    "decimals": "Decimals, times and limits of scores",
    "scoring": "Computed scores and tiebreaks",
    "day_starts_at": "Start of day and week, and late plays",
    "segments": "Segments and teams",
    "league": "League",
    "tiers": "Tiers and awards",
    "keep_top": "Size",
    "client_plays": "Games with no server",
}
ALWAYS_EXPANDED = (None, "Ranking", "Periods")


def _build_initial_data(board_fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the form's initial data for `board_fields`, with the default of each omitted rule."""
    values = msgspec.to_builtins(Rules()) | dict(board_fields)
    return values | {
        "default_period": values["periods"][0],
        "scoring": [{"name": name, "points": points} for name, points in (values["scoring"] or {}).items()],
        "segments": [{"name": name} for name in values["segments"]],
        "league": to_league_rows(values["league"]),
        "tiers": to_tier_rows(values["tiers"]),
        **get_kind_initial_data(values),
        **get_client_plays_initial_data(values["client_plays"]),
    }


class BoardForm(Form):
    name = forms.CharField(max_length=128, help_text="What players see.")
    slug = build_slug_field("Names the board in links and in the API.")
    public = forms.BooleanField(required=False, help_text="Anyone can see its pages, and read it with no key.")

    operator = build_choice_field(
        KIND_LABELS,
        label="A player's score is",
        help_text="A ratio suits win rates, Elo two sides, and OpenSkill teams or many sides. A board that has results "
        "cannot change between plays and matches.",
    )
    place_points = NumbersField(
        label=RULE_LABELS["place_points"],
        required=False,
        max_length=4000,
        help_text="For first place, second and so on, such as 25, 18, 15. Later places score 0.",
    )
    draw_points = NumberField(
        label=RULE_LABELS["draw_points"],
        required=False,
        help_text="What each side gets. Empty shares the points of the places that they cover.",
    )
    countback = NumberField(
        is_integer=True,
        min_value=1,
        required=False,
        help_text="Ties go to more first places, then more seconds, for so many places. Empty for none.",
    )
    count_best = NumberField(
        is_integer=True,
        label=RULE_LABELS["count_best"],
        min_value=1,
        required=False,
        help_text="The rest of a player's results in a period are dropped. Empty counts them all.",
    )
    order = build_choice_field(ORDER_LABELS)
    ties = build_choice_field(
        {
            "first": "The first to get there wins: 1, 2, 3",
            "shared": "Shared, leaving a gap: 1, 1, 3",
            "dense": "Shared, with no gap: 1, 1, 2",
        }
    )
    min_attempts = NumberField(
        is_integer=True,
        label=RULE_LABELS["min_attempts"],
        help_text="A player is ranked from this many attempts or matches on.",
    )

    periods = forms.MultipleChoiceField(
        choices=list(PERIOD_LABELS.items()),
        widget=forms.CheckboxSelectMultiple,
        help_text="Each has rankings of its own, and one play feeds them all.",
    )
    default_period = build_choice_field(
        PERIOD_LABELS, label="Shown first", help_text="For pages and reads that name no period."
    )
    timezone = TimeZoneField(
        label="Time zone", help_text="Periods turn over by this zone's clocks. Such as Asia/Tokyo."
    )

    decimals = NumberField(
        is_integer=True, min_value=0, max_value=6, help_text="Decimal places in a score, from 0 to 6."
    )
    rounding = build_choice_field(
        {"refuse": "Refuse the play", "nearest": "Round to the nearest", "down": "Round down", "up": "Round up"},
        help_text="For a score with more decimal places than that.",
    )
    display = build_choice_field({"number": "A number: 83.04", "duration": "A duration: 1:23.040"}, label="Shown as")
    min_score = NumberField(label=RULE_LABELS["min_score"], required=False, help_text="A play below this is refused.")
    max_score = NumberField(
        label=RULE_LABELS["max_score"],
        required=False,
        help_text="A play above this is refused, which stops the crudest cheats.",
    )

    scoring = RowsField(
        "fact",
        {"name": forms.CharField(label="Fact"), "points": NumberField(label="Points for each")},
        help_text="Such as 100 for kills and -20 for deaths. Games then send these facts, and the server does the sum.",
    )
    tiebreaks = RowsField(
        "tiebreak",
        {"name": forms.CharField(label="Name"), "order": build_choice_field(ORDER_LABELS, label="Order")},
        help_text="Up to 3 whole numbers that plays carry, such as laps. They settle equal scores, in turn. Matches "
        "fill in two from their sides' points: difference, and scored.",
    )

    day_starts_at = forms.TimeField(widget=forms.TimeInput({"type": "time"}, "%H:%M"))
    week_starts_on = build_choice_field({day: day.title() for day in WEEKDAYS})
    late_limit = NumberField(
        is_integer=True,
        min_value=0,
        required=False,
        help_text="Seconds. The API refuses a play older than this. Empty for no limit.",
    )

    segments = RowsField(
        "segment",
        {"name": forms.CharField(label="Name")},
        help_text="Up to 3, such as country. Each value that plays carry gets rankings of its own.",
    )
    teams = forms.BooleanField(
        label="Rank teams too", required=False, help_text="A team adds up the results of its players."
    )

    league = LeagueField(help_text="A period that has seats keeps its rules. A change starts with the next one.")

    tiers = TiersField(
        help_text='Best first: a player gets the first that fits. A reward is text, or JSON such as {"gems": 100}.'
    )
    finalize_after = NumberField(
        is_integer=True,
        min_value=0,
        required=False,
        help_text="Seconds from the end of a period until its awards are frozen. Empty leaves that to an admin.",
    )

    keep_top = NumberField(
        is_integer=True,
        min_value=1,
        required=False,
        help_text="Lists end at this rank, which saves memory. Everyone else still gets their rank. Empty for all.",
    )
    keep_replays = NumberField(
        is_integer=True,
        min_value=0,
        help_text="Plays may carry replays, which are kept for so many at each period's top. 0 for none.",
    )

    def __init__(self, request: HttpRequest, board_fields: Mapping[str, Any]) -> None:
        super().__init__(request, _build_initial_data(board_fields))
        self.fields |= build_client_plays_fields() | build_elo_fields()
        self._set_score_format()
        self.order_fields(["name", "slug", "public", "operator", *KIND_SPECIFIC_FIELDS])
        sections: list[tuple[str | None, list[str]]] = []
        for name in self.fields:
            if name in SECTIONS:
                sections.append((SECTIONS[name], []))
            sections[-1][1].append(name)
        self.sections = sections

    def _set_score_format(self) -> None:
        """Makes the score fields accept durations if either the stored or the submitted `display` is `duration`."""
        is_duration = "duration" in (self.initial["display"], self.data.get("display"))
        rules = Rules(display="duration" if is_duration else "number", decimals=self.initial["decimals"])
        for name in ("min_score", "max_score", "tiers"):
            field = self.fields[name]
            assert isinstance(field, NumberField | TiersField)
            field.rules = rules

    def build_admin_form(self) -> AdminForm:
        """Sets `data-shown-for`, from which admin.js reads the board kinds for which each field is visible."""
        default_valued = {name: kinds for name, kinds in KINDS_BY_RULE.items() if self._is_default(name)}
        kinds_by_field = {
            name: kinds for name, kinds in (KIND_SPECIFIC_FIELDS | default_valued).items() if name not in self.errors
        }
        self.fields["operator"].widget.attrs["data-shown-for"] = json.dumps(kinds_by_field)
        return super().build_admin_form()

    def _is_default(self, name: str) -> bool:
        field: Any = self[name]
        return field.hash_value(field.value()) == field.hash_value(_build_initial_data({})[name])

    def is_collapsed(self, title: str | None, names: Sequence[str]) -> bool:
        """Collapses a section whose fields all have their default values."""
        return title not in ALWAYS_EXPANDED and all(map(self._is_default, names))

    def clean_place_points(self) -> list[Any]:
        if self.cleaned_data.get("operator") == "places" and not self.cleaned_data["place_points"]:
            raise forms.ValidationError("Say what first place scores, at least.")
        return self.cleaned_data["place_points"]

    def clean_scoring(self) -> dict[str, Any] | None:
        rows = self.cleaned_data["scoring"]
        if len(scoring := {row["name"]: row["points"] for row in rows}) < len(rows):
            raise forms.ValidationError("A fact is listed twice.")
        return scoring or None

    def get_board_fields(self) -> dict[str, Any]:
        """Returns all the fields, as `create_board` takes them."""
        values = {
            name: value
            for name, value in add_client_plays(self.cleaned_data).items()
            if name not in KIND_SPECIFIC_FIELDS
        }
        values |= build_kind_rules(self.cleaned_data)
        period_order = dict.fromkeys([values.pop("default_period"), *self.initial["periods"], *PERIOD_LABELS])
        return values | {
            "periods": [kind for kind in period_order if kind in values["periods"]],
            "day_starts_at": f"{values['day_starts_at']:%H:%M}",
            "segments": [row["name"] for row in values["segments"]],
        }

    def get_board_changes(self) -> dict[str, Any]:
        """Returns the edited fields, as `change_board` takes them."""
        fields = self.get_board_fields()
        reordered = {"periods": fields["periods"]} if "default_period" in self.edited_fields else {}
        limits = {"client_plays": fields["client_plays"]} if self.edited_fields & LIMIT_FIELDS.keys() else {}
        kind = build_kind_rules(self.cleaned_data)
        other_fields = {name: value for name, value in fields.items() if name not in kind}
        return (
            self.filter_edited(other_fields)
            | reordered
            | limits
            | (kind if self.edited_fields & {"operator", *KIND_SPECIFIC_FIELDS} else {})
        )
