"""Form fields and widgets that the scorekeeper's entry form shares with the admin."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from rankings.rules.board import Rules
from rankings.rules.display import format_score
from rankings.rules.number_text import count_decimal_places, parse_number
from rankings.rules.scores import EXACT, MAX_DIGITS, Number

DEFAULT_RULES = Rules()


class NumberField(forms.DecimalField):
    """An exact number, shown and parsed as a board with `rules` shows a score. It cleans to an int where it is whole.

    The input is a text input, because a browser drops characters from a number input: "1:00.000" is sent as "100.000".
    """

    widget = forms.TextInput({"class": "number", "autocomplete": "off"})

    def __init__(self, *, rules: Rules = DEFAULT_RULES, is_integer: bool = False, **options: Any) -> None:
        super().__init__(max_digits=MAX_DIGITS, **options)
        self.rules, self.is_integer = rules, is_integer
        # A phone's numeric keypad may have no minus sign, point or colon.
        if is_integer and options.get("min_value", -1) >= 0:
            self.widget.attrs["inputmode"] = "numeric"

    def to_python(self, value: Any) -> Any:
        if value is None or not (text := str(value).strip()):
            return None
        is_duration = self.rules.display == "duration"
        number = parse_number(text, is_duration=is_duration)
        if self.is_integer and (number is None or count_decimal_places(number)):
            raise forms.ValidationError(forms.IntegerField.default_error_messages["invalid"], code="invalid")
        if number is None:
            message = (
                _("Enter a time such as 1:23.040, or seconds such as 83.04.")
                if is_duration
                else _("Enter a number such as 1200.5 or 1,200.5.")
            )
            raise forms.ValidationError(message, code="invalid")
        return number

    def clean(self, value: Any) -> Number | None:
        number: Decimal | None = super().clean(value)
        if number is None:
            return None
        return number.normalize(EXACT) if count_decimal_places(number) else int(number)

    def prepare_value(self, value: Any) -> Any:
        """Formats a valid `value` without rounding it. An invalid one is shown as it was typed."""
        try:
            number = self.clean(value)
        except forms.ValidationError:
            return value
        if number is None:
            return None
        return format_score(self.rules, number, max(self.rules.decimals, count_decimal_places(Decimal(number))))


class SuggestingInput(forms.TextInput):
    """A text input with a datalist. Hundreds of suggestions render much faster than a select's options."""

    def __init__(self, suggestions: Callable[[], Sequence[str]] = tuple, attrs: dict[str, Any] | None = None) -> None:
        super().__init__(attrs)
        self.suggestions = suggestions

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        text_input = super().render(name, value, {**(attrs or {}), "list": f"{name}-suggestions"}, renderer)
        options = format_html_join("", '<option value="{}">', ((text,) for text in self.suggestions()))
        return format_html('{}<datalist id="{}-suggestions">{}</datalist>', text_input, name, options)
