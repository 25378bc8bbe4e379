"""Inserts of more than `ROWS_PER_INSERT` rows."""

import pytest
from django.db import IntegrityError, transaction

from players.models import Player
from rankings.engine.sql.bulk import ROWS_PER_INSERT, SMALL_BATCH_SIZE
from rankings.engine.sql.database import Database
from rankings.engine.sql.entrants import INSERT_PLAYERS

ROW_COUNT = SMALL_BATCH_SIZE + ROWS_PER_INSERT + 7
ROWS = [(f"p{index:04}", f"'?{index}", "", index == 3, -(2**62)) for index in range(ROW_COUNT)]


@pytest.mark.django_db(transaction=True)
def test_constant_and_variable_columns_are_stored_and_conflicts_skipped():
    with transaction.atomic():
        assert INSERT_PLAYERS.insert_and_count(Database(), [*ROWS, ROWS[0]]) == ROW_COUNT
    assert list(Player.objects.order_by("pk").values_list("pk", "name", "search_name", "hidden", "named_at")) == ROWS


@pytest.mark.django_db(transaction=True)
def test_invalid_row_rolls_back_the_insert():
    with pytest.raises(IntegrityError), transaction.atomic():
        INSERT_PLAYERS(Database(), [*ROWS[:-20], ("invalid", None, "", False, 0), *ROWS[-20:]])
    assert not Player.objects.exists()
