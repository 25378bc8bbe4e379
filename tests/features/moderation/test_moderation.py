from django.apps import apps

from rankings.engine.redis.connection import execute_command
from tests.fixtures import list_redis_keys


def test_an_audit_record_contains_the_previous_value(api):
    board = api.create_board(max_score=100)
    board.record_play("a", 90, id="x/1", name="Ana")
    board("PATCH", "/plays/x%2F1", {"score": 101, "reason": "typo"}).expect_status(400)
    board("PATCH", "/plays/x%2F1", {"score": 9}).expect_status(400)
    board("PATCH", "/plays/nope", {"score": 9, "reason": "typo"}).expect_status(404)
    board("PATCH", "/plays/x%2F1", {"score": 9, "reason": "typo"}).expect_status(200)
    api("PATCH", "/players/a", {"name": "Bea", "reason": "asked"}).expect_status(200)
    records = api("GET", "/moderation", player="a").json["records"]
    assert [(record["action"], record["reason"], record["before"]) for record in records] == [
        ("rename", "asked", {"name": "Ana"}),
        ("correct", "typo", {"voided": False, "score": 90}),
    ]
    assert records[0]["actor"].startswith("key tests")


def test_a_void_that_would_overflow_changes_nothing(api):
    board = api.create_board()
    board.record_play("a", 2**53 - 1)
    board.record_play("a", -5, id="minus")
    board.record_play("a", 5)
    board("PATCH", "/plays/minus", {"voided": True, "reason": "x"}).expect_status(400)
    assert (board.get("/plays/minus")["voided"], board.list_rows()) == (False, [(1, "a", 2**53 - 1)])


def test_a_hidden_player_sees_their_score_and_no_rank(api):
    board = api.create_board(periods=["all"])
    board.record_play("a", 5)
    api("PATCH", "/players/a", {"hidden": True}).expect_status(200)
    assert board.record_play("a", 2)["results"] == [{"period": "all", "rank": None, "score": 7, "previous_score": 5}]
    assert board.record_play("a", 1)["results"][0]["score"] == 8
    assert board.list_rows() == []


def dump_sql_and_redis():
    rows = [row for model in apps.get_models() for row in model._base_manager.values_list()]
    readers = {
        b"hash": ("HGETALL",),
        b"zset": ("ZRANGE", 0, -1),
        b"string": ("GET",),
        b"list": ("LRANGE", 0, -1),
        b"set": ("SMEMBERS",),
    }
    for key in list_redis_keys("*"):
        command, *arguments = readers[execute_command("TYPE", key)]
        rows.append((key, execute_command(command, key, *arguments)))
    return repr([[bytes(cell) if isinstance(cell, memoryview) else cell for cell in row] for row in rows])


def test_erasure_leaves_no_id_or_name_anywhere(api, work):
    board = api.create_board(tiers=[{"name": "all", "top": 9}], teams=True, segments=["country"], finalize_after=None)
    play = {"id": "match-zq7", "name": "Xylo", "team": "t", "segments": {"country": "JP"}, "metadata": {"by": "zq7"}}
    board.record_play("zq7", 9, "2026-01-05T00:00:00Z", **play)
    board.record_play("other", 1, "2026-01-05T00:00:00Z", team="t")
    board("POST", "/merges", {"slug": "m", "period": "week", "weights": [1], "until": "2026-W02"}).expect_status(201)
    board("POST", "/awards/finalize", period="2026-W02").expect_status(200)
    board("PATCH", "/plays/match-zq7", {"score": 8, "reason": "Xylo cheated"}).expect_status(200)
    api("PATCH", "/players/zq7", {"name": "Yarrow"}).expect_status(200)
    work()
    board("PATCH", "", {"ties": "shared"}).expect_status(200)
    exported = api("GET", "/player-data/zq7").expect_status(200).json
    assert (exported["name"], len(exported["awards"]), len(exported["moderation"])) == ("Yarrow", 1, 2)
    assert exported["boards"][0]["plays"][0]["metadata"] == {"by": "zq7"}
    assert all(word in dump_sql_and_redis() for word in ("zq7", "Xylo", "Yarrow"))

    api("DELETE", "/players/zq7", reason="xylo (zq7) asked").expect_status(204)
    assert board.send_play("zq7", 9, "2026-01-05T00:00:00Z", **play).expect_status(200).json["duplicate"]
    work()
    assert [word for word in ("zq7", "Xylo", "xylo", "Yarrow") if word in dump_sql_and_redis()] == []
    awards = board.get("/awards", period="2026-W02")
    assert (awards["total"], [(a["rank"], a["player"]) for a in awards["awards"]]) == (1, [(2, "other")])
    assert board.list_rows(of="teams") == [(1, "t", 1)]
