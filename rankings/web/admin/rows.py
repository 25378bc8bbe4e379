"""Form fields for lists, such as tiers and tiebreaks, edited as the rows of a table."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import zip_longest
from typing import Any, override

import msgspec
from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from rankings.rules.board import Rules
from rankings.rules.documents import MAX_BYTES, check_document
from rankings.rules.problems import Problem
from rankings.rules.tiers import FOR_LEAGUE, FOR_PLAYERS
from rankings.web.admin.forms import build_choice_field
from rankings.web.inputs import DEFAULT_RULES, NumberField

Row = dict[str, Any]
# Invalid JSON is rejected only if it matches this, so that "[VIP] badge" and "[1st] prize" are plain text.
_looks_like_json = re.compile(r'\{|\[\s*[\[{"]|\[[\d\s,.-]*\]?$|"[^"]*"?$').match


class RowsWidget(forms.Widget):
    use_fieldset = True

    def __init__(self, columns: Mapping[str, forms.Field], noun: str) -> None:
        super().__init__()
        self.columns, self.noun = columns, noun

    @override
    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        """Returns the submitted rows, omitting those whose text inputs are all empty."""
        text_columns = [column for column, field in self.columns.items() if not isinstance(field, forms.ChoiceField)]
        cells = zip_longest(*(data.getlist(f"{name}-{column}") for column in self.columns), fillvalue="")
        rows = [dict(zip(self.columns, row, strict=True)) for row in cells]
        return [row for row in rows if any(row[column].strip() for column in text_columns)]

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        disabled = bool(attrs and attrs.get("disabled"))
        values: list[Row] = [*(value or ()), *([] if disabled else [{}])]
        rows = [
            [
                field.widget.render(
                    f"{name}-{column}", row.get(column), {"aria-label": field.label, "disabled": disabled}
                )
                for column, field in self.columns.items()
            ]
            for row in values
        ]
        headings = [field.label for field in self.columns.values()]
        context = {"name": name, "headings": headings, "rows": rows, "noun": self.noun, "disabled": disabled}
        return render_to_string("admin/page.html#rows_widget", context)


class RowsField(forms.Field):
    def __init__(self, noun: str, columns: Mapping[str, forms.Field], **options: Any) -> None:
        super().__init__(widget=RowsWidget(columns, noun), required=False, **options)
        self.columns = columns

    def get_row_fields(self, row: Row) -> Mapping[str, forms.Field]:
        """Returns the fields that parse and format the cells of `row`, by column."""
        return self.columns

    def prepare_value(self, value: list[Row] | None) -> list[Row]:
        return [
            {column: field.prepare_value(row.get(column)) for column, field in self.get_row_fields(row).items()}
            for row in value or ()
        ]

    def clean(self, value: list[Row]) -> list[Row]:
        return [
            {
                column: self._clean_cell(row_number, field, row.get(column))
                for column, field in self.get_row_fields(row).items()
            }
            for row_number, row in enumerate(value or (), 1)
        ]

    @staticmethod
    def _clean_cell(row_number: int, field: forms.Field, value: Any) -> Any:
        try:
            return field.clean(value)
        except forms.ValidationError as error:
            raise forms.ValidationError(f"Row {row_number}, {field.label}: {error.messages[0]}") from None


class RewardField(forms.CharField):
    """Parses a reward as JSON if it is valid JSON, and otherwise as plain text."""

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return msgspec.json.decode(check_document("reward", text.encode())) if text else None
        except Problem as problem:
            if _looks_like_json(text):
                raise forms.ValidationError(problem.detail) from None
            return text


def format_reward_input(reward: Any) -> str:
    """Returns the text that RewardField parses to `reward`."""
    if reward is None:
        return ""
    with suppress(forms.ValidationError):
        if isinstance(reward, str) and reward.isprintable() and RewardField().clean(reward) == reward:
            return reward
    return msgspec.json.format(msgspec.json.encode(reward).decode(), indent=0)


AUDIENCES = "players, teams, segment:NAME, league or league:DIVISION"
TIER_LIMITS = {"top": "Top ranks", "top_percent": "Top percent", "min_score": "Score from"}


class TiersField(RowsField):
    """Tiers as rows. A form sets `rules` to those of the board whose scores the `min_score` limits are."""

    rules = DEFAULT_RULES

    def __init__(self, **options: Any) -> None:
        columns = {
            "name": forms.CharField(label="Name"),
            "by": build_choice_field(TIER_LIMITS, label="Who gets it"),
            "limit": NumberField(label="Limit"),
            "reward": RewardField(label="Reward", required=False, max_length=2 * MAX_BYTES),
            "for": forms.CharField(
                label="For",
                required=False,
                widget=forms.TextInput({"placeholder": "players", "title": AUDIENCES}),
            ),
        }
        super().__init__("tier", columns, **options)

    def get_row_fields(self, row: Row) -> Mapping[str, forms.Field]:
        if row.get("by") != "min_score":
            return self.columns
        return {**self.columns, "limit": NumberField(label="Limit", rules=self.rules)}

    def clean(self, value: list[Row]) -> list[Row]:
        return [
            {"name": row["name"], row["by"]: row["limit"], "reward": row["reward"], **_parse_audience(row["for"])}
            for row in super().clean(value)
        ]


def set_tier_score_format(form: forms.BaseForm) -> None:
    """Makes the `tiers` of `form` use durations if any of its stored or submitted `boards` shows durations."""
    boards_field, tiers_field = form["boards"], form.fields["tiers"]
    assert isinstance(tiers_field, TiersField)
    boards = list(boards_field.initial or ())
    if form.is_bound:
        with suppress(forms.ValidationError):
            boards += boards_field.field.clean(boards_field.field.widget.value_from_datadict(form.data, {}, "boards"))
    formats = [(board.rules.display == "duration", board.rules.decimals) for board in boards]
    is_duration, decimals = max(formats, default=(False, 0))
    tiers_field.rules = Rules(display="duration" if is_duration else "number", decimals=decimals)


def _parse_audience(text: str) -> Row:
    """Parses the For column to a tier's `for` and `division`. `league:gold` names one division."""
    audience, _, division = text.partition(":")
    if audience == FOR_LEAGUE and division:
        return {"for": FOR_LEAGUE, "division": division.strip()}
    return {"for": text or FOR_PLAYERS}


def to_tier_rows(tiers: list[Row]) -> list[Row]:
    return [
        {
            "name": tier["name"],
            "by": by,
            "limit": tier[by],
            "reward": format_reward_input(tier.get("reward")),
            "for": f"{FOR_LEAGUE}:{tier['division']}" if tier.get("division") else tier.get("for", ""),
        }
        for tier in tiers
        for by in TIER_LIMITS
        if tier.get(by) is not None
    ]
