"""Prevents a stale form from overwriting a concurrent change.

The page contains a hash of each displayed value. On submission the hashes identify the fields that the user
edited, and those that changed concurrently. If any changed concurrently nothing is saved: the form is rendered
again with the stored values, the user's edits, and an error for each conflict.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, override

from django import forms
from django.db.models import Model, QuerySet
from django.http import QueryDict
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString
from django.utils.text import Truncator

HASHES_FIELD = "_shown"


class TrackedField(forms.BoundField):
    """A bound field whose `data` is the stored value if that changed concurrently and the user did not edit it."""

    form: OptimisticLockMixin

    @property
    def data(self) -> Any:
        if self.name in self.form.conflicting_fields and self.name not in self.form.edited_fields:
            return self.stored_value
        return self.input_value

    @property
    def input_value(self) -> Any:
        return super().data

    @property
    def stored_value(self) -> Any:
        return self.field.prepare_value(self.initial)

    def hash_value(self, value: Any) -> str:
        """Hashes the cleaned `value`, so that the stored 5 and the input "5" have the same hash."""
        try:
            value = self.field.clean(value)
        except forms.ValidationError:
            value = str(value or "")
        if isinstance(self.field, forms.MultipleChoiceField):
            value = sorted(value)
        return hashlib.sha256(json.dumps(value, default=_to_json_value).encode()).hexdigest()[:16]

    def format_stored_value(self) -> str:
        if isinstance(self.field, forms.BooleanField):
            return "ticked" if self.stored_value else "unticked"
        if self.name in self.form.stored_value_texts:
            return self.form.stored_value_texts[self.name]
        values = self.stored_value if isinstance(self.stored_value, list | tuple) else [self.stored_value]
        labels = {str(value): label for value, label in getattr(self.field, "choices", ())}
        texts = [labels.get(str(value), _format_row(value)) for value in values if value not in (None, "")]
        return f"“{Truncator(', '.join(map(str, texts))).chars(200)}”" if texts else "empty"


def _to_json_value(value: Any) -> Any:
    if isinstance(value, QuerySet):
        return sorted(row.pk for row in value)
    return value.pk if isinstance(value, Model) else str(value)


def _format_row(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(str(cell) for cell in value.values() if cell not in (None, ""))
    return str(value)


class OptimisticLockMixin(forms.BaseForm):
    """A form whose `initial` values are the stored values. A callable initial value is a default, and is not
    tracked.
    """

    bound_field_class = TrackedField
    # By field name, the text that replaces the stored value in a conflict message.
    stored_value_texts: Mapping[str, str] = {}

    def _list_tracked_fields(self) -> list[Any]:
        return [
            self[name]
            for name, field in self.fields.items()
            if not (field.disabled or isinstance(field, forms.FileField))
            and not callable(self.initial.get(name, field.initial))
        ]

    @cached_property
    def _stored_hashes(self) -> dict[str, str]:
        return {
            bound_field.name: bound_field.hash_value(bound_field.stored_value)
            for bound_field in self._list_tracked_fields()
        }

    @cached_property
    def _input_hashes(self) -> dict[str, str]:
        return {
            bound_field.name: bound_field.hash_value(bound_field.input_value)
            for bound_field in self._list_tracked_fields()
        }

    @cached_property
    def _displayed_hashes(self) -> dict[str, Any]:
        return self._stored_hashes | QueryDict(self.data.get(HASHES_FIELD, "")).dict()

    @cached_property
    def edited_fields(self) -> set[str]:
        """The names of the fields whose input differs from the displayed value."""
        return {name for name, input_hash in self._input_hashes.items() if input_hash != self._displayed_hashes[name]}

    @cached_property
    def conflicting_fields(self) -> list[str]:
        """The names of the fields whose stored value differs from both the displayed value and the input."""
        if not self.is_bound:
            return []
        return [
            name
            for name, stored_hash in self._stored_hashes.items()
            if stored_hash not in (self._displayed_hashes[name], self._input_hashes[name])
        ]

    def render_hashes_input(self) -> SafeString:
        return format_html('<input type="hidden" name="{}" value="{}">', HASHES_FIELD, urlencode(self._stored_hashes))

    def filter_edited(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Removes unedited fields from `values`, so that saving cannot overwrite a change made during this request."""
        return {name: value for name, value in values.items() if name in self.edited_fields or name not in self.fields}

    @override
    def full_clean(self) -> None:
        super().full_clean()
        for name in self.conflicting_fields:
            bound_field: Any = self[name]
            stored_text = bound_field.format_stored_value()
            conflict = f"“{bound_field.label}” was changed while this form was open, and is now {stored_text}."
            outcome = (
                "Sending the form again replaces that with yours." if name in self.edited_fields else "That is kept."
            )
            self.add_error(None, f"{conflict} {outcome}")
