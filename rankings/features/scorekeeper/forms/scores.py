"""Form fields for a play's score, facts, attempts and tiebreaks."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from rankings.rules.board import Rules
from rankings.rules.problems import Invalid
from rankings.rules.scores import MAX_UNITS
from rankings.web.inputs import NumberField


def build_score_fields(rules: Rules) -> dict[str, forms.Field]:
    """Builds a field for each value that ranks a play. The keys match the `field` of validation errors."""
    fields = _build_score_or_fact_fields(rules)
    if rules.operator == "ratio":
        fields["attempts"] = NumberField(
            is_integer=True,
            label=_("Attempts"),
            initial=1,
            min_value=0,
            max_value=10**9,
            help_text=_("How many games this score is from."),
        )
    for name in rules.tiebreak_names:
        fields[f"tiebreaks.{name}"] = NumberField(
            is_integer=True, label=name, required=False, min_value=-MAX_UNITS, max_value=MAX_UNITS
        )
    return fields


def _build_score_or_fact_fields(rules: Rules) -> dict[str, forms.Field]:
    if rules.scoring:
        return {
            f"facts.{name}": NumberField(
                label=name, required=False, help_text=_("%(points)s for each.") % {"points": points}
            )
            for name, points in rules.scoring.items()
        }
    if rules.display == "duration":
        return {"score": NumberField(rules=rules, label=_("Result"), help_text=_("In seconds, or as 1:23.040."))}
    return {"score": NumberField(rules=rules, label=_("Score"))}


def collect_prefixed_fields(cleaned_data: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Returns the non-empty values of the fields `<name>.<key>`, by key."""
    return {
        field.partition(".")[2]: value
        for field, value in cleaned_data.items()
        if field.startswith(f"{name}.") and value not in (None, "")
    }


def build_score_input(rules: Rules, cleaned_data: Mapping[str, Any]) -> dict[str, Any]:
    if not rules.scoring:
        return {"score": cleaned_data["score"]}
    if facts := collect_prefixed_fields(cleaned_data, "facts"):
        return {"facts": facts}
    raise Invalid(None, _("Fill in at least one fact. For a score of 0, enter 0."))
