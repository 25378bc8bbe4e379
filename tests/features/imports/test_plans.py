"""A plan for a new table stays cached while an import fills it, so it must also suit a large table."""

import re

import pytest
from django.db import connection

from rankings.engine.sql import log
from rankings.features.imports import sql as imports_sql
from rankings.features.imports.sql import open_index_snapshot


@pytest.mark.usefixtures("postgres_server")
@pytest.mark.parametrize("lookup", [log.PLAYS_BY_ID, imports_sql.IMPORTED_BY_ID])
@pytest.mark.parametrize("plays", [0, 1, 500])
def test_plays_are_found_by_the_index_of_ids(api, lookup, plays):
    with connection.cursor() as cursor:
        cursor.execute("REINDEX TABLE rankings_play")  # or it is not new: earlier tests have left pages in its indexes
    board = api.create_board()
    board_id = board.snapshot.id
    if plays:
        board.record_plays([(f"p{number}", 1) for number in range(plays)])
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE rankings_play")  # the statistics now say that no play was imported
    with open_index_snapshot(board_id) as database:
        plan = database.fetch_rows(f"EXPLAIN {lookup.postgres_text}", f"{{{board_id}}}", "{a}")
    assert re.findall(r"(?:using|Index Scan on) (play_\w+)", str(plan)) == ["play_id_once"], plan
