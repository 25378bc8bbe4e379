"""The board form's field for a league's rules."""

from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from rankings.rules.leagues import MAX_COHORT_SIZE, League
from rankings.web.admin.forms import build_choice_field
from rankings.web.admin.periods import PERIOD_LABELS
from rankings.web.admin.rows import Row, RowsWidget
from rankings.web.inputs import NumberField

LEAGUE_PERIODS = {"": "No league"} | {kind: label for kind, label in PERIOD_LABELS.items() if kind != "all"}
COLUMNS: dict[str, forms.Field] = {
    "period": build_choice_field(LEAGUE_PERIODS, label="New cohorts each", required=False),
    "divisions": forms.CharField(label="Divisions, lowest first, one to a line", widget=forms.Textarea({"rows": 4})),
    "size": NumberField(is_integer=True, label="Players in a cohort", min_value=2, max_value=MAX_COHORT_SIZE),
    "promote": NumberField(is_integer=True, label="Go up", min_value=0),
    "demote": NumberField(is_integer=True, label="Go down", min_value=0),
}


class LeagueWidget(RowsWidget):
    """Renders its single row as a labelled input for each column."""

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        row, disabled = value[0] if value else {}, {"disabled": bool(attrs and attrs.get("disabled"))}
        inputs = (
            (field.label, field.widget.render(f"{name}-{column}", row.get(column), disabled))
            for column, field in self.columns.items()
        )
        labelled_inputs = format_html_join("", "<label><span>{}</span>{}</label>", inputs)
        return format_html('<div class="labelled" id="id_{}">{}</div>', name, labelled_inputs)


class LeagueField(forms.Field):
    """Takes the result of `to_league_rows`, and cleans to a board's `league`."""

    columns = COLUMNS

    def __init__(self, **options: Any) -> None:
        super().__init__(widget=LeagueWidget(COLUMNS, "league"), required=False, **options)

    def clean(self, value: list[Row]) -> Row | None:
        if not value or not value[0]["period"]:
            return None
        league = {}
        for column, field in COLUMNS.items():
            try:
                league[column] = field.clean(value[0].get(column))
            except forms.ValidationError as error:
                raise forms.ValidationError(f"{field.label}: {error.messages[0]}") from None
        return league | {"divisions": [line.strip() for line in league["divisions"].splitlines() if line.strip()]}


def to_league_rows(league: Row | None) -> list[Row]:
    """Returns the field's value for `league`. For None, it contains the default rules and an empty `period`."""
    defaults = League()
    row = {column: getattr(defaults, column) for column in COLUMNS} | (league or {"period": ""})
    return [row | {"divisions": "\n".join(row["divisions"])}]
