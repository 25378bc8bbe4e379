"""The undocumented parts of Django's admin that ours uses. Each test fails if Django changes its part."""

import inspect
import re
from pathlib import Path

import django.contrib.admin
import pytest
from django.contrib.admin import ModelAdmin
from django.contrib.admin.helpers import AdminForm
from django.contrib.admin.views.main import ChangeList
from django.contrib.admin.widgets import AutocompleteSelect, AutocompleteSelectMultiple
from django.db import connection
from django.forms.utils import from_current_timezone

from rankings.models import Webhook
from rankings.web.admin.lists import UncountedList
from rankings.web.admin.site import site

DJANGO_TEMPLATES = Path(django.contrib.admin.__file__).parent / "templates" / "admin"


@pytest.mark.parametrize(
    ("function", "expected_parameters"),
    [
        (ModelAdmin.changeform_view, "self request object_id form_url extra_context"),
        (ModelAdmin.render_change_form, "self request context add change form_url obj"),
        (ModelAdmin.save_form, "self request form change"),
        (ModelAdmin.response_post_save_add, "self request obj"),
        (ModelAdmin.response_post_save_change, "self request obj"),
        (ModelAdmin.get_model_perms, "self request"),
        (ModelAdmin.get_object, "self request object_id from_field"),
        (ModelAdmin.log_addition, "self request obj message"),
        (ModelAdmin.log_change, "self request obj message"),
        (ModelAdmin.log_deletions, "self request queryset"),
        (ChangeList.get_ordering, "self request queryset"),
        (ChangeList.get_ordering_field_columns, "self"),
        (ChangeList.get_query_string, "self new_params remove"),
        (ChangeList.get_results, "self request"),
        (AdminForm.__init__, "self form fieldsets prepopulated_fields readonly_fields model_admin"),
        (AutocompleteSelect.__init__, "self field admin_site attrs choices using"),
        (AutocompleteSelectMultiple.__init__, "self field admin_site attrs choices using"),
        (from_current_timezone, "value"),
    ],
)
def test_signature_is_unchanged(function, expected_parameters):
    assert list(inspect.signature(function).parameters) == expected_parameters.split()


def test_uncounted_list_sets_every_attribute_that_django_does_except_the_paginator():
    django_source, source = inspect.getsource(ChangeList.get_results), inspect.getsource(UncountedList.get_results)
    assert set(re.findall(r"self\.(\w+) = ", django_source)) - set(re.findall(r"self\.(\w+)", source)) == {"paginator"}


@pytest.mark.parametrize(
    ("template", "expected_texts"),
    [
        ("base.html", ["block responsive", "block nav-breadcrumbs", "block breadcrumbs", "block extrastyle"]),
        ("change_form.html", ["block object-tools", "block form_top"]),
        (
            "change_list.html",
            ["block object-tools", "block search", "block filters", "block result_list", "block pagination"],
        ),
        ("includes/fieldset.html", ["heading_level", "id_prefix", "id_suffix", "form-row", " field-"]),
        ("app_list.html", ["show_changelinks", "app.app_url"]),
    ],
)
def test_template_has_the_blocks_and_variables_that_ours_use(template, expected_texts):
    source = (DJANGO_TEMPLATES / template).read_text()
    assert [text for text in expected_texts if text not in source] == []


def test_change_form_context_has_the_keys_that_idempotency_and_the_tools_use(manager):
    assert {"adminform", "original"} <= manager.get("auth/user/add/").context_data.keys()


def test_djangos_add_view_saves_inside_a_transaction(manager, monkeypatch):
    """This is why ServiceModelAdmin replaces the view: a service function must control its own transactions."""
    model_admin, in_transaction = site.get_model_admin(Webhook), []

    def save_model(request, webhook, form, change):
        in_transaction.append(connection.in_atomic_block)
        webhook.save()

    monkeypatch.setattr(model_admin, "save_model", save_model)
    manager.run_action("rankings/webhook/add/", url="https://hooks.invalid/", events="period.ended")
    assert in_transaction == [True]
