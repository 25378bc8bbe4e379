"""Ratings that were stored by an earlier release or Python version."""

from functools import reduce
from importlib import import_module
from operator import add

import msgspec
import pytest
from django.db import connection

from rankings.engine.verify import find_differences
from rankings.engine.write.board_transaction import unpack_aggregate
from rankings.models import RatingRecomputation, Standing
from rankings.rules import ratings
from tests.fixtures import get_migration_apps

# In each match, the first three players beat the last three.
TEAM_MATCHES = ["cbeadf", "gfecbd", "cgfeda", "eabcdg", "gceabf"]
PYTHON_3_11_RATINGS = {
    "a": 1469.1910314909123,
    "b": 1500.450611463003,
    "c": 1514.5633787224508,
    "d": 1436.0302027803139,
    "e": 1548.4822941269128,
    "f": 1500.2279231206826,
    "g": 1531.0545582957245,
}


def post_match(board, match_id, places_by_side, played_at=None):
    sides = [{"players": list(players), "place": place} for players, place in places_by_side.items()]
    board("POST", "/matches", {"id": match_id, "sides": sides, "played_at": played_at}).expect_status(201)


def create_elo_board(api, monkeypatch, sum_function):
    board = api.create_board(operator="rating", periods=["all"])
    with monkeypatch.context() as patch:
        patch.setattr(ratings, "sum", sum_function, raising=False)
        for index, players in enumerate(TEAM_MATCHES):
            post_match(board, f"m{index}", {players[:3]: 1, players[3:]: 2})
    return board


def sum_like_python_3_11(values):
    return reduce(add, values, 0)


def get_stored_ratings(board):
    standings = Standing.objects.filter(board_id=board.snapshot.id)
    return {standing.entrant: unpack_aggregate(standing.tally).rating[0] for standing in standings}


def test_verify_accepts_ratings_from_python_3_11(api, monkeypatch):
    board = create_elo_board(api, monkeypatch, sum_like_python_3_11)
    assert get_stored_ratings(board) == PYTHON_3_11_RATINGS
    assert get_stored_ratings(create_elo_board(api, monkeypatch, sum)) != PYTHON_3_11_RATINGS
    assert list(find_differences(board.snapshot)) == []
    post_match(board, "after-upgrade", {"abc": 1, "def": 2})
    assert list(find_differences(board.snapshot)) == []


@pytest.mark.parametrize(("rating_error", "score_error"), [(1e-7, 0), (0, 1)])
def test_verify_reports_a_wrong_standing(api, monkeypatch, rating_error, score_error):
    board = create_elo_board(api, monkeypatch, sum_like_python_3_11)
    standing = Standing.objects.get(entrant="a")
    aggregate = unpack_aggregate(standing.tally)
    aggregate = msgspec.structs.replace(
        aggregate, rating=(aggregate.rating[0] + rating_error,), score=aggregate.score + score_error
    )
    Standing.objects.filter(pk=standing.pk).update(tally=msgspec.msgpack.encode(aggregate))
    assert any(difference.startswith("all: 'a' has") for difference in find_differences(board.snapshot))


def test_verify_reports_wrong_intermediate_ratings(api, monkeypatch):
    board = create_elo_board(api, monkeypatch, lambda values: sum(values) * (1 + 1e-5))
    assert any("matches are stored with ratings" in difference for difference in find_differences(board.snapshot))


def test_migration_queues_only_rankings_with_a_multi_side_draw(api, monkeypatch, work):
    board = api.create_board(operator="rating", rating={"system": "openskill"}, decimals=2, periods=["all", "month"])
    places = {"a": 1, "b": 2, "c": 2, "d": 4, "e": 5}
    with monkeypatch.context() as patch:
        patch.setattr(ratings, "has_multi_side_draw", lambda _: False)
        post_match(board, "draw", places, "2026-01-10T00:00:00Z")
    post_match(board, "two-sides", {"uv": 1, "wx": 1}, "2026-02-10T00:00:00Z")
    post_match(board, "retirements", {"uv": 1, "w": None, "x": None}, "2026-02-11T00:00:00Z")
    post_match(api.create_board(operator="rating"), "elo", places)
    assert [player for _, player, _ in board.list_rows(period="2026-01")][:2] == ["a", "d"]

    apps = get_migration_apps("0015_format_3_data")
    with connection.schema_editor() as editor:
        import_module("rankings.migrations.0015_format_3_data").queue_openskill_reratings(apps, editor)
    assert RatingRecomputation.objects.count() == 2
    work()
    assert [places[player] for _, player, _ in board.list_rows(period="2026-01")] == [1, 2, 2, 4, 5]
    assert list(find_differences(board.snapshot)) == []
