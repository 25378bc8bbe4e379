"""Resets the database between tests by restoring saved rows.

Django's flush recreates the permissions and groups each time, which took as long as the tests themselves.
"""

import pytest
from django.db import connection, transaction
from django.test import TransactionTestCase


@pytest.fixture(scope="session", autouse=True)
def _patch_fixture_teardown():
    flush = TransactionTestCase._fixture_teardown
    initial_rows = {}

    def reset_database(case):
        if initial_rows:
            _restore_rows(initial_rows)
        else:
            flush(case)
            initial_rows.update(_iter_table_rows())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", reset_database)
        yield


def _iter_table_rows():
    with connection.cursor() as cursor:
        for table in connection.introspection.django_table_names(only_existing=True):
            cursor.execute(f'SELECT * FROM "{table}"')
            yield table, cursor.fetchall()


def _restore_rows(rows_by_table):
    with transaction.atomic(), connection.cursor() as cursor:
        for table, rows in rows_by_table.items():
            cursor.execute(f'DELETE FROM "{table}"')
            if rows:
                row_placeholders = f"({', '.join(['%s'] * len(rows[0]))})"
                parameters = [cell for row in rows for cell in row]
                cursor.execute(f'INSERT INTO "{table}" VALUES {", ".join([row_placeholders] * len(rows))}', parameters)
