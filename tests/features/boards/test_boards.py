from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from rankings.engine import board_cache
from rankings.engine.redis.connection import execute_command
from rankings.engine.redis.keys import build_ranking_keys
from rankings.features.boards import service as board_setup
from rankings.features.demo import service as demo_service
from rankings.models import Board, Play, Ranking, Standing
from tests.features.boards.test_admin import EVERY_RULE
from tests.fixtures import list_redis_keys


def test_created_board_returns_its_input_fields(api):
    tiers = [{"name": "gold", "top_percent": 0.5, "reward": {"gems": 1.5}}]
    api("POST", "/boards", {"slug": "x", "decimals": 2, "max_score": 9.99, "tiers": tiers}).expect_status(201)
    serialized = api("GET", "/boards/x").json
    assert (serialized["name"], serialized["periods"], serialized["max_score"]) == (
        "x",
        ["all", "week"],
        Decimal("9.99"),
    )
    assert serialized["tiers"] == [{"name": "gold", "top_percent": Decimal("0.5"), "reward": {"gems": Decimal("1.5")}}]
    assert api("POST", "/boards", {"slug": "x"}).expect_status(409).json["code"] == "slug_taken"
    for invalid_fields in [
        {"slug": "A b"},
        {"slug": "y\n"},
        {},
        {"slug": "y", "name": "a\0"},
        {"slug": "y", "colour": 1},
    ]:
        api("POST", "/boards", invalid_fields).expect_status(400)


def test_board_response_is_valid_as_a_create_or_update_body(api):
    board = api.create_board(name="Arena", public=True, **EVERY_RULE)
    response = board("GET").expect_status(200)
    assert board("PATCH", "", response.text.encode()).expect_status(200).json == response.json
    copy = api("POST", "/boards", response.text.replace(board.slug, "copy").encode()).expect_status(201).json
    assert copy == response.json | {"slug": "copy", "created_at": copy["created_at"]}
    assert board("PATCH", "", {"refolding": "soon"}).expect_status(400).json["field"] == "refolding"


def test_changes_that_would_lose_data_are_rejected(api):
    board = api.create_board(decimals=3, operator="best")
    board.record_plays([("a", "1.001"), ("b", 2**53 // 1500), ("b", 2**53 // 1500)])
    for change, expected_text in [
        ({"decimals": 0}, "1.001"),
        ({"decimals": 4}, "largest"),
        ({"operator": "sum"}, "'b'"),
    ]:
        assert expected_text in board("PATCH", "", change).expect_status(400).json["detail"]
    assert board.get_entry("a")["score"] == Decimal("1.001")


def test_stale_board_cache_is_refreshed_on_the_next_request(api):
    board = api.create_board()
    board.record_plays([("a", 6), ("a", 6), ("b", 10)])
    stale_snapshot = board.snapshot
    board("PATCH", "", {"operator": "best", "decimals": 1, "periods": ["all", "year"]}).expect_status(200)
    for request in [
        lambda: board.list_rows()[0] == (1, "b", 10),
        lambda: board.list_rows(period="year"),
        lambda: board.record_play("c", 0.5),
        lambda: board.record_play("d", 1)["score"] == 1,
    ]:
        board_cache._by_slug[board.slug] = stale_snapshot
        assert request()
    assert board.list_rows()[2:] == [(3, "d", 1), (4, "c", Decimal("0.5"))]


def test_deleted_board_leaves_no_rows_or_redis_keys(api, work, monkeypatch):
    monkeypatch.setattr(board_setup, "INLINE_REBUILD_LIMIT", 0)
    board = api.create_board(segments=["country"])
    board.record_plays([("a", 1), ("b", 2)], segments={"country": "JP"})
    uid = board.snapshot.uid
    board("DELETE").expect_status(204)
    board("GET", "/entries").expect_status(404)
    assert api.create_board(slug=board.slug).list_rows() == []
    work()
    assert (list_redis_keys(f"*{uid}*"), Play.objects.count(), Standing.objects.count()) == ([], 0, 0)
    assert Board.with_deleted.count() == 1


CORRUPTIONS = {
    "a lost standing": (lambda keys: Standing.objects.filter(entrant="p3").delete(), "'p3' has no standing"),
    "a changed play": (lambda keys: Play.objects.filter(player="p3").update(score=77), "the log gives 77"),
    "a lost play": (lambda keys: Play.objects.filter(player="p3").delete(), "the log gives no standing"),
    "a wrong total": (lambda keys: Ranking.objects.update(total=9), "its total is 9"),
    "a wrong index": (
        lambda keys: execute_command("HSET", keys.entrants, "p149", "x"),
        "Redis lacks the entry that SQL has for 'p149'",
    ),
    "a swapped member": (
        lambda keys: execute_command("ZADD", keys.order, 0, execute_command("ZPOPMIN", keys.order)[0] + b"x"),
        "Redis has an entry for 'p149'",
    ),
    "a wrong score table": (lambda keys: execute_command("HSET", keys.tail, 0, bytes(512)), "score table"),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.slow
@pytest.mark.database
def test_verify_reports_corruption_and_rebuild_repairs_it(api, work, corruption):
    board = api.create_board(periods=["all"], keep_top=5, teams=True)
    board.record_plays(((f"p{n}", n) for n in range(150)), team="t")
    work()
    call_command("verify", stdout=StringIO())
    corrupt_data, message = CORRUPTIONS[corruption]
    corrupt_data(build_ranking_keys(board.snapshot.uid, "all|0|"))
    with pytest.raises(CommandError):
        call_command("verify", board.slug, stdout=(report := StringIO()))
    assert message in report.getvalue()
    call_command("rebuild", stdout=StringIO())
    call_command("verify", stdout=StringIO())
    assert board.get_entry("p149")["rank"] == 1


@pytest.mark.slow
def test_demo_is_created_once_and_accepts_more_plays(api, work):
    demo_service.create_demo()
    demo_service.create_demo()
    demo_service.send_demo_plays()
    work()
    assert Play.objects.filter(board__slug="demo").count() in (2001, 2002)
    assert api("GET", "/boards/demo/entries", key=None).json["total"] == 200
    assert api("GET", "/boards/demo/entries", key=None, period="merge:form").json["entries"]
    assert [season["status"] for season in api("GET", "/seasons").json["seasons"]] == ["running", "ended"]
