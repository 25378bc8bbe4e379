"""Imports that were stored when a play knew only the import that brought it."""

from importlib import import_module
from pathlib import Path

from django.apps import apps
from django.db import connection

from rankings import migrations
from rankings.models import Import
from rankings.models.imports import Hold
from tests.features.imports.test_importing import undo_import
from tests.features.imports.test_second_uploads import build_dated_csv, get_totals


def rerun_migration():
    """Deletes the data that the older schema lacked, and runs the migration that derives it."""
    Hold.objects.all().delete()
    Import.objects.update(turn=0, replaced_numbers=[])
    (path,) = Path(migrations.__file__).parent.glob("*_import_holds.py")
    with connection.schema_editor() as editor:
        import_module(f"rankings.migrations.{path.stem}").find_holds(apps, editor)


def test_older_imports_can_be_replaced_and_undone(api, load):
    board, versions = api.create_board(), [[("a", 1, 1), ("b", score, 1)] for score in (900, 90, 9)]
    first, second, third = (load(board, build_dated_csv(*rows), earlier="replace").record for rows in versions)
    rerun_migration()
    fourth = load(board, build_dated_csv(("a", 2, 1), ("b", 9, 1)), earlier="replace").record
    assert get_totals(board) == {"a": 2, "b": 9}
    for record, left in ((fourth, 9), (second, 9), (third, 900)):
        undo_import(record)
        assert get_totals(board) == {"a": 1, "b": left}
    undo_import(first)
    assert get_totals(board) == {}
