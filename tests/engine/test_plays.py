import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.db import connection

from players.models import Player
from rankings.auth import keys
from rankings.engine.redis import connection as redis
from rankings.engine.sql.bulk import Insert
from rankings.engine.sql.database import Database
from rankings.engine.write import new_rankings
from rankings.engine.write.record import Submission, record_submissions
from rankings.models import Play
from rankings.rules.plays import SentPlay, check_play

MAX_SCORE = 2**53 - 1


def test_reply_has_a_result_for_each_period(api):
    board = api.create_board(operator="best", decimals=1)
    board.record_play("a", 100, (datetime.now(UTC) - timedelta(days=7)).isoformat())
    board.record_play("b", 20)
    week = "{}-W{:02}".format(*datetime.now(UTC).isocalendar())
    assert board.record_play("a", "10.5", id=7) == {
        "id": "7",
        "player": "a",
        "score": Decimal("10.5"),
        "duplicate": False,
        "results": [
            {"period": "all", "rank": 1, "score": 100, "previous_score": 100},
            {"period": week, "rank": 2, "score": Decimal("10.5"), "previous_score": None},
        ],
    }


def test_reused_id_is_a_duplicate_or_a_conflict(api):
    board = api.create_board(periods=["all"])
    board.record_play("a", 5, "2026-01-01T09:00:00+09:00", id="x", name="First")
    for played_at in (None, "2026-01-01T00:00:00Z"):
        retry = board.send_play("a", "5.0", played_at, id="x", name="Second").expect_status(200).json
        assert retry["results"] == [{"period": "all", "rank": 1, "score": 5, "previous_score": None}]
    for other, play in {"player": ("b", 5), "score": ("a", 6), "time": ("a", 5, "2026-01-02T00:00:00Z")}.items():
        assert f"another {other}" in board.send_play(*play, id="x").expect_status(409).json["detail"]
    assert (board.list_rows(), board.get_entry("a")["name"]) == ([(1, "a", 5)], "First")


def test_retry_is_a_duplicate_even_if_the_play_is_now_invalid(api):
    board = api.create_board()
    board.record_play("a", 50, "2026-01-01T00:00:00Z", id="x")
    board("PATCH", "", {"late_limit": 60, "max_score": 10}).expect_status(200)
    assert board.send_play("a", 50, "2026-01-01T00:00:00Z", id="x").expect_status(200).json["duplicate"]
    assert board.send_play("a", 5, "2026-01-01T00:00:00Z").expect_status(409).json["code"] == "too_late"


@pytest.mark.parametrize(
    ("invalid_fields", "field"),
    [
        ({"score": None}, "score"),
        ({"score": True}, "score"),
        ({"score": 0.5}, "score"),
        ({"score": 101}, "score"),
        ({"player": "a\tb"}, "player"),
        ({"player": ".."}, "player"),
        ({"name": "x" * 129}, "name"),
        ({"played_at": "2026-01-01T00:00:00"}, "played_at"),
        ({"played_at": "0001-01-01T00:00:00+09:00"}, "played_at"),
        ({"played_at": "2999-01-01T00:00:00Z"}, "played_at"),
        ({"attempts": -1}, "attempts"),
        ({"tiebreaks": {"laps": 1}}, "tiebreaks.laps"),
        ({"segments": {"country": ""}}, "segments.country"),
        ({"facts": {"kills": 1}}, "facts"),
        ({"team_name": "Reds"}, "team_name"),
        ({"metadata": {"x": "y" * 20_000}}, "metadata"),
        ({"metadata": json.loads("[" * 17 + "]" * 17)}, "metadata"),
        ({"playedAt": "now"}, "playedAt"),
        ({"id": "1"}, "id"),
    ],
)
def test_invalid_play_rejects_its_list_and_reports_its_index(api, invalid_fields, field):
    board = api.create_board(max_score=100, segments=["country"])
    reply = board(
        "POST",
        "/plays",
        [{"id": "1", "player": "a", "score": 1}, {"id": "2", "player": "b", "score": 1} | invalid_fields],
    )
    assert (reply.expect_status(400, 409).json["index"], reply.json["field"]) == (1, field)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert not Play.objects.exists()


def test_malformed_bodies_are_rejected(api):
    board = api.create_board()
    play = b'{"id": "1", "player": "a", "score": %s}'
    invalid_scores = [
        b"1e99999999999999999999",
        b"9" * 5000,
        b'"1e99999999999999999999"',
        b'1, "metadata": "\xff"',
        b'1, "metadata": [1e999]',
    ]
    for body in [b"", b"{", b"\xff", b"null", b"[" * 50_000, *(play % score for score in invalid_scores)]:
        board("POST", "/plays", body).expect_status(400)
    board("POST", "/plays", b" " * (8 * 2**20 + 1)).expect_status(413)
    assert board("POST", "/plays", []).expect_status(200).json == {"accepted": 0, "duplicates": 0}


def test_special_characters_round_trip(api):
    ids = ['q"uote', "back\\slash", "{a,b}", "NULL", "null", " pad ", "$1", "100%", "a\u2028b", "🏆", "'; --", "007"]
    board = api.create_board(segments=["guild"], teams=True)
    for n, text in enumerate(ids):
        board.record_play(
            text, 99 - n, id=text, name=text + "!", team=text, segments={"guild": text}, metadata={text: "\n\0"}
        )
    expected = [(n + 1, text, 99 - n) for n, text in enumerate(ids)]
    assert board.list_rows() == board.list_rows(of="teams") == expected
    for text in ids:
        entry = board.get_entry(text, segment=f"guild:{text}", include="metadata")
        assert (entry["rank"], entry["name"], entry["metadata"]) == (1, text + "!", {text: "\n\0"})


def test_rejected_play_does_not_affect_others_in_its_group_commit(api):
    board = api.create_board()
    board.record_play("full", MAX_SCORE, id="taken")
    snapshot = board.snapshot
    inputs = [("1", "a", 1), ("2", "full", 1), ("taken", "b", 1), ("3", "c", 2)]
    group = [Submission(snapshot, [check_play(snapshot.rules, SentPlay(*play))]) for play in inputs]
    outcomes = record_submissions(snapshot.id, group)
    assert [each.error and each.error.code for each in outcomes] == [None, "out_of_range", "id_conflict", None]
    assert board.list_rows() == [(1, "full", MAX_SCORE), (2, "c", 2), (3, "a", 1)]


def test_concurrent_plays_on_boards_that_share_players_each_count_once(api):
    boards = [api.create_board(periods=["all"]) for _ in range(3)]

    def send_play(n):
        try:
            return boards[n % 3].send_play(f"p{n % 4}", 1, id=n % 60, name=f"name {n}").expect_status(200, 201)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        replies = [reply.json for reply in pool.map(send_play, range(120)) if reply.status == 201]
    assert sorted(reply["results"][0]["score"] for reply in replies) == sorted([1, 2, 3, 4, 5] * 12)
    assert [[score for *_, score in board.list_rows()] for board in boards] == [[5] * 4] * 3
    assert len({board.get_entry("p0")["name"] for board in boards}) == 1


def test_name_in_a_play_propagates_to_every_board(api):
    one, other = api.create_board(teams=True), api.create_board()
    one.record_play("a", 1, "2026-01-05T00:00:00Z", team="t", team_name="Old")
    other.record_play("a", 1, name="Ana")
    one.record_play("b", 1, team="t", team_name="New")
    assert one.get_entry("a", period="2026-W02")["name"] == "Ana"
    assert one.get_entry("t", period="2026-W02", of="teams")["name"] == "New"


def test_the_server_scores_facts_and_rescores_them_when_weights_change(api):
    board = api.create_board(scoring={"kills": 100, "deaths": -0.5}, decimals=1)
    assert board.record_play("a", None, id="1", facts={"kills": 3, "deaths": 1})["score"] == Decimal("299.5")
    board("PATCH", "", {"scoring": {"kills": 1, "deaths": -0.25}}).expect_status(400)
    board("PATCH", "", {"scoring": {"kills": 1, "deaths": -1}}).expect_status(200)
    assert board.list_rows() == [(1, "a", 2)]
    board("PATCH", "/plays/1", {"facts": {"kills": 9}, "reason": "replay"}).expect_status(200)
    board.send_play("a", None, id="1", facts={"kills": 3, "deaths": 1}).expect_status(200)
    assert board.list_rows() == [(1, "a", 9)]


def test_the_log_pages_by_cursor(api):
    board = api.create_board()
    board.record_plays([("a", 1), ("b", 2), ("a", 3), ("a", 4)])
    first = board.get("/plays", player="a", limit=2)
    second = board.get("/plays", player="a", limit=2, cursor=first["next_cursor"])
    assert [play["score"] for play in first["plays"] + second["plays"]] == [4, 3, 1]
    assert second["next_cursor"] is None


def test_a_segment_has_a_limited_number_of_values(api, monkeypatch):
    monkeypatch.setattr(new_rankings, "MAX_SEGMENT_VALUES", 2)
    board = api.create_board(segments=["guild"])
    statuses = [board.send_play("a", 1, segments={"guild": guild}).status for guild in "xyzx"]
    assert (statuses, board.list_rows()) == ([201, 201, 400, 201], [(1, "a", 3)])


def test_each_read_is_one_redis_command_and_no_sql(api, monkeypatch):

    monkeypatch.setattr(keys, "CACHE_SECONDS", 60)
    keys._key_cache.clear()
    board = api.create_board()
    board.record_plays((f"p{n}", n) for n in range(30))
    reads = [lambda: board.get("/entries", offset=10), lambda: board.request_player("p7", around=5).expect_status(200)]
    for read in reads:
        read()
    commands, call = [], redis.execute_command
    monkeypatch.setattr(redis, "execute_command", lambda *arguments: commands.append(arguments[0]) or call(*arguments))
    monkeypatch.setattr(Database, "fetch_rows", lambda *_: pytest.fail("The read executed an SQL query"))
    for read in reads:
        read()
    assert len(commands) == len(reads)


def test_bulk_insert_preserves_special_characters(api):
    texts = ["line\nbreak\t\x01", "back\\nslash", '"quoted", {x}', "NULL", ""]
    insert = Insert("players_player", "id text, name text, search_name text, hidden boolean")
    for n, text in enumerate(texts):
        insert(Database(), [(str(n), text, "", False)])
    assert list(Player.objects.order_by("pk").values_list("name", flat=True)) == texts
