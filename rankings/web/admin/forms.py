"""Base forms and shared fields. They only parse: the service function that receives the values validates them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, override
from zoneinfo import ZoneInfo

from django import forms
from django.contrib.admin.helpers import AdminForm
from django.contrib.admin.widgets import AutocompleteSelect, AutocompleteSelectMultiple
from django.forms.utils import from_current_timezone
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.text import capfirst

from rankings.audit import MAX_REASON_LENGTH, Moderator
from rankings.models import Board, Merge, Season
from rankings.rules.board import get_time_zones
from rankings.rules.number_text import parse_number_list
from rankings.rules.problems import Problem
from rankings.rules.scores import Number
from rankings.web.admin.labels import map_error_to_field
from rankings.web.admin.optimistic_locking import OptimisticLockMixin
from rankings.web.admin.site import site
from rankings.web.inputs import NumberField, SuggestingInput

# With more boards than this, a board field uses an autocomplete widget.
MAX_LISTED_BOARDS = 30


class Form(OptimisticLockMixin, forms.Form):
    required_css_class = "required"
    sections: Sequence[tuple[str | None, Sequence[str]]] = ()

    def __init__(self, request: HttpRequest, initial: Mapping[str, Any] | None = None) -> None:
        data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
        super().__init__(data, files, initial=dict(initial or {}))
        self.request = request
        _set_board_widgets(self)

    def run_action(self, action: Callable[[], HttpResponseBase]) -> HttpResponseBase | None:
        """Calls `action` if the form is bound and valid. Returns None if the form must be rendered, as after a
        Problem.
        """
        if self.is_valid():
            try:
                return action()
            except Problem as problem:
                self.add_problem(problem)
        return None

    def add_problem(self, problem: Problem) -> None:
        self.add_error(*map_error_to_field(problem, self))

    def disable_fields(self, *names: str) -> None:
        for name in names:
            self.fields[name].disabled = True

    def is_collapsed(self, title: str | None, names: Sequence[str]) -> bool:
        """Returns whether the section with `title` and the fields `names` starts collapsed. Django expands one with
        an error.
        """
        return False

    def build_admin_form(self) -> AdminForm:
        sections = self.sections or [(None, list(self.fields))]
        fieldsets: Any = [
            (title, {"fields": names, "classes": ["collapse"] if self.is_collapsed(title, names) else []})
            for title, names in sections
        ]
        return AdminForm(self, fieldsets, {})  # type: ignore[arg-type]


class ModelForm(forms.ModelForm):
    """A form for Django's add and change views."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _set_board_widgets(self)

    def validate_field(self, name: str, check: Callable[[Any], Any]) -> Any:
        """Returns `check` applied to the value of the field `name`, converting a Problem to a ValidationError."""
        try:
            return check(self.cleaned_data[name])
        except Problem as problem:
            raise forms.ValidationError(capfirst(problem.detail) or "") from None


class ReasonForm(Form):
    reason = forms.CharField(
        max_length=MAX_REASON_LENGTH,
        widget=forms.Textarea({"rows": 2}),
        help_text="Kept in the moderation record, with your name and the time.",
    )

    def build_admin_form(self) -> AdminForm:
        self.fields["reason"] = self.fields.pop("reason")  # move it after the subclass's fields
        return super().build_admin_form()

    @property
    def moderator(self) -> Moderator:
        return Moderator(self.request.user.get_username(), self.cleaned_data["reason"])


def build_slug_field(help_text: str) -> forms.CharField:
    rule = "Lower-case letters, digits, - and _. It cannot be changed later."
    return forms.CharField(max_length=64, help_text=f"{help_text} {rule}")


def build_choice_field(choices: Mapping[str, str], **options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=list(choices.items()), **options)


class NumbersField(forms.CharField):
    """A list of numbers separated by commas or spaces."""

    def clean(self, value: Any) -> list[Number | None]:
        numbers = parse_number_list(super().clean(value))
        if numbers is None:
            raise forms.ValidationError(
                "Put a space between numbers. Write decimals with a point and thousands with no comma: 1000, 1.5, 0.25."
            )
        return [NumberField().clean(number) for number in numbers]


class TimeZoneField(forms.CharField):
    widget = SuggestingInput(lambda: sorted(get_time_zones()))

    @override
    def validate(self, value: str) -> None:
        super().validate(value)
        if value and value not in get_time_zones():
            raise forms.ValidationError("Enter an IANA time zone, such as Asia/Tokyo or UTC.")


class WallClockField(forms.DateTimeField):
    """A naive datetime. `localize_field` applies the time zone."""

    widget = forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S")

    def to_python(self, value: Any) -> datetime | None:
        parsed = super().to_python(value)
        if parsed and parsed.utcoffset():
            raise forms.ValidationError("Leave the offset out: the time zone decides it.")
        return parsed and parsed.replace(tzinfo=None)


def to_wall_clock(value: datetime, zone: str) -> datetime:
    return value.astimezone(ZoneInfo(zone)).replace(tzinfo=None, microsecond=0)


def localize_field(form: forms.BaseForm, field: str, zone: str) -> datetime | None:
    """Converts the value of `field` from `zone` to UTC. A nonexistent or ambiguous time is an error on the field."""
    if not (naive_time := form.cleaned_data.get(field)):
        return None
    try:
        with timezone.override(zone):
            return from_current_timezone(naive_time).astimezone(UTC)
    except forms.ValidationError as error:
        form.add_error(field, error)
    except OverflowError:
        form.add_error(field, "Enter a valid date and time.")
    return None


class BoardField(forms.ModelChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(Board.objects.all(), **options)


class BoardsField(forms.ModelMultipleChoiceField):
    widget: Any = forms.CheckboxSelectMultiple

    def __init__(self, **options: Any) -> None:
        super().__init__(Board.objects.all(), **options)


def _set_board_widgets(form: forms.BaseForm) -> None:
    """Gives the board fields of `form` autocomplete widgets if there are more than MAX_LISTED_BOARDS boards."""
    for field in form.fields.values():
        if isinstance(field, BoardField | BoardsField) and Board.objects.count() > MAX_LISTED_BOARDS:
            if isinstance(field, BoardField):
                field.widget = AutocompleteSelect(Merge._meta.get_field("board"), site)
            else:
                field.widget = AutocompleteSelectMultiple(Season._meta.get_field("boards"), site)
            field.widget.choices = field.choices


class SelectBoardForm(Form):
    board = BoardField()
