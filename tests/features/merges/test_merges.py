import random
from decimal import Decimal

import pytest

from rankings.engine import verify
from rankings.engine.read.selection import select_ranking
from rankings.engine.redis.connection import execute_command
from rankings.features.exports.service import export_ranking
from rankings.features.merges import combining, compute, results
from rankings.models import Merge, Ranking, Standing
from rankings.rules.clock import get_time as clock_now
from tests.fixtures import flush_redis, list_redis_keys

WEEKS = {"2026-08-17": Decimal(1), "2026-08-10": Decimal("0.5"), "2026-08-03": Decimal("0.125")}
THREE_WEEKS = {"slug": "m", "period": "week", "until": "2026-W34", "weights": [1, 0.5, 0.125]}


@pytest.mark.parametrize("aggregate", ["sum", "best"])
@pytest.mark.slow
@pytest.mark.database
def test_a_merge_is_exact_over_many_shards(api, work, monkeypatch, aggregate):
    monkeypatch.setattr(combining, "SHARD_SCORES", 7)
    monkeypatch.setattr(compute, "READ_BATCH_SIZE", 60)
    monkeypatch.setattr(compute, "WRITE_BATCH_SIZE", 9)
    board, rng, weighted, latest = api.create_board(decimals=1), random.Random(3), {}, {}
    for day, weight in reversed(WEEKS.items()):
        scores = [(f"{'pé山'[n % 3]}{n}", Decimal(rng.randint(-9, 9)) / 10) for n in rng.sample(range(300), 170)]
        board.record_plays([(player, str(score)) for player, score in scores], f"{day}T00:00:00Z")
        for sequence_number, (player, score) in enumerate(scores):
            weighted.setdefault(player, []).append(weight * score)
            latest[player] = (day, sequence_number)
    board("POST", "/merges", THREE_WEEKS | {"aggregate": aggregate}).expect_status(201)
    assert board("GET", "/entries", period="merge:m").expect_status(503).headers["Retry-After"]
    work()
    totals = {player: (sum if aggregate == "sum" else max)(parts) for player, parts in weighted.items()}
    order = sorted(totals, key=lambda player: (-totals[player], latest[player]))
    assert board.list_rows(period="merge:m") == [(n + 1, player, totals[player]) for n, player in enumerate(order)]
    assert list_redis_keys("*shard*") == []


def test_best_aggregate_uses_the_lowest_score_if_order_is_low(api, work):
    board = api.create_board(operator="best", order="low", keep_top=1, ties="shared")
    board.record_plays([("a", 90), ("b", 80)], "2026-08-10T00:00:00Z")
    board.record_plays([("a", 70), ("c", 95)], "2026-08-17T00:00:00Z")
    board("POST", "/merges", THREE_WEEKS).expect_status(400)
    board("POST", "/merges", THREE_WEEKS | {"weights": [1, 1], "aggregate": "best"}).expect_status(201)
    work()
    assert board.list_rows(period="merge:m") == [(1, "a", 70)]
    entry = board.get_entry("c", period="merge:m")
    assert (entry["rank"], entry["score"], entry["outside_top"]) == (3, 95, True)
    board("PATCH", "", {"periods": ["all"]}).expect_status(400)


def test_a_rolling_merge_follows_plays_moderation_and_the_calendar(api, clock, work):
    board = api.create_board(periods=["day"])
    board.record_plays([("a", 1), ("cheat", 9)])
    board("POST", "/merges", {"slug": "m", "period": "day", "weights": [1, 1]}).expect_status(201)
    work()
    first = board.get("/entries", period="merge:m")
    clock.set_time("01-09T12:01")
    work()
    assert board.get("/entries", period="merge:m") == first
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    work()
    assert board.list_rows(period="merge:m") == [(1, "a", 1)]
    clock.set_time("01-10T12:00")
    work()
    board.record_play("b", 2)
    clock.set_time("01-10T12:00:35")
    work()
    assert board.list_rows(period="merge:m") == [(1, "b", 2), (2, "a", 1)]
    clock.set_time("01-11T00:00")
    work()
    assert board.list_rows(period="merge:m") == [(1, "b", 2)]
    clock.set_time("01-11T00:06")
    work()
    assert len(list_redis_keys("*:order:merge:*")) == 1


def test_inexact_merge_reports_an_error(api, work):
    board = api.create_board()
    board.record_play("a", 2**52, "2026-08-17T00:00:00Z")
    board("POST", "/merges", THREE_WEEKS).expect_status(201)
    work()
    assert "exact" in board.get("/merges/m")["error"]
    assert not compute.find_due_merges(clock_now()).exists()
    assert board("GET", "/entries", period="merge:m").expect_status(503).json["code"] == "merge_failed"
    board("PATCH", "/merges/m", {"weights": [1, 1]}).expect_status(200)
    work()
    assert board.list_rows(period="merge:m") == [(1, "a", 2**52)]


def test_merge_survives_a_flush_and_is_recomputed_under_new_rules(api, work):
    board = api.create_board()
    board.record_plays([("a", 6), ("a", 6), ("b", 10)], "2026-08-17T00:00:00Z")
    board("POST", "/merges", THREE_WEEKS).expect_status(201)
    work()
    flush_redis()
    assert board.list_rows(period="merge:m") == [(1, "a", 12), (2, "b", 10)]
    board("PATCH", "", {"operator": "best"}).expect_status(200)
    work()
    compute.compute_merge(Merge.objects.get().pk)
    assert board.list_rows(period="merge:m") == [(1, "b", 10), (2, "a", 6)]
    board("DELETE", "/merges/m").expect_status(204)
    work()
    assert list_redis_keys("*merge:m*") == []
    assert not Ranking.objects.filter(period="merge:m").exists()


@pytest.mark.parametrize(
    "invalid_fields",
    [{"weights": [0]}, {"weights": [0.0001]}, {"weights": [1] * 61}, {"period": "day"}, {"until": "2026-08"}],
)
def test_invalid_merges_are_rejected(api, invalid_fields):
    assert api.create_board()("POST", "/merges", THREE_WEEKS | invalid_fields).expect_status(400).json["field"] == next(
        iter(invalid_fields)
    )


MERGE_PERIOD = "merge:m"
TWO_DAYS = {"slug": "m", "period": "day", "weights": [1, 1]}


def list_merged_rows(board):
    return [(e["rank"], e["name"], e["score"]) for e in board.get("/entries", period=MERGE_PERIOD)["entries"]]


def refresh_merge(board):
    board("POST", "/merges/m/refresh").expect_status(202)
    compute.compute_merge(Merge.objects.get().pk)


def patch_before_write(monkeypatch, action):
    """Calls `action` before each `StandbyResult.write_keys`, after the job has read the batch."""
    write = results.StandbyResult.write_keys

    def write_after_action(standby, keys):
        action()
        write(standby, keys)

    monkeypatch.setattr(results.StandbyResult, "write_keys", write_after_action)


@pytest.fixture
def merged_board(api, clock, work):
    board = api.create_board(periods=["day"], public=True)
    for player, score in {"cheat": 9, "gone": 7, "rude": 5, "a": 1}.items():
        board.record_play(player, score, name=player.title())
    board("POST", "/merges", TWO_DAYS).expect_status(201)
    work()
    return board


def apply_moderation(api):
    api("PATCH", "/players/cheat", {"hidden": True}).expect_status(200)
    api("PATCH", "/players/rude", {"name": "Polite"}).expect_status(200)
    api("DELETE", "/players/gone").expect_status(204)


def test_a_merge_keeps_only_its_top_in_redis(api, work):
    board = api.create_board(keep_top=3, ties="shared")
    board.record_plays([(f"p{n}", n) for n in range(1, 301)], "2026-08-17T00:00:00Z")
    board("POST", "/merges", THREE_WEEKS | {"weights": [2]}).expect_status(201)
    for _ in range(2):
        work()
        assert [execute_command("ZCARD", key) for key in list_redis_keys("*:order:merge:*")] == [103]
        assert board.list_rows(period=MERGE_PERIOD) == [(1, "p300", 600), (2, "p299", 598), (3, "p298", 596)]
        entry = board.get_entry("p10", period=MERGE_PERIOD)
        assert (entry["rank"], entry["score"], entry["outside_top"], entry["rank_exact"]) == (291, 20, True, True)
        flush_redis()
        assert board.get("/rank", score=20, period=MERGE_PERIOD)["rank"] == 291


def test_hiding_renaming_and_erasing_update_every_view_immediately(api, http, merged_board, work):
    refresh_merge(merged_board)
    apply_moderation(api)
    assert list_merged_rows(merged_board) == [(1, "Polite", 5), (2, "A", 1)]
    page = http.get(f"/boards/{merged_board.slug}/", params={"period": MERGE_PERIOD}).text
    for text in (page, b"".join(export_ranking(select_ranking(merged_board.snapshot, MERGE_PERIOD))).decode()):
        assert [name for name in ("Cheat", "Gone", "Rude", "Polite") if name in text] == ["Polite"]
    assert not Standing.objects.filter(entrant="gone").exists()
    api("PATCH", "/players/cheat", {"hidden": False}).expect_status(200)
    work()
    assert list_merged_rows(merged_board) == [(1, "Cheat", 9), (2, "Polite", 5), (3, "A", 1)]
    assert list(verify.find_differences(merged_board.snapshot)) == []


def test_running_computation_does_not_restore_hidden_or_erased_players(api, merged_board, monkeypatch):
    actions = [lambda: (apply_moderation(api), merged_board.record_play("gone", 2, "2020-01-01T00:00:00Z"))]
    patch_before_write(monkeypatch, lambda: actions and actions.pop()())
    refresh_merge(merged_board)
    assert not actions and list_merged_rows(merged_board) == [(1, "Polite", 5), (2, "A", 1)]


def test_old_result_is_served_until_the_new_one_is_complete(merged_board, monkeypatch):
    refresh_merge(merged_board)
    old, observed_rows = list_merged_rows(merged_board), []
    merged_board.record_plays([("a", 20), ("rude", 20), ("new", 3)])
    monkeypatch.setattr(compute, "WRITE_BATCH_SIZE", 1)
    patch_before_write(monkeypatch, lambda: observed_rows.append(list_merged_rows(merged_board)))
    refresh_merge(merged_board)
    assert observed_rows == [old] * 3
    assert [score for _, _, score in list_merged_rows(merged_board)] == [25, 21, 9, 7, 3]


def test_after_new_plays_only_their_players_are_read(merged_board, monkeypatch):
    merge_id, read_players = Merge.objects.get().pk, []
    merged_board.record_play("a", 1)
    compute.compute_merge(merge_id)
    monkeypatch.setattr(
        compute,
        "compute_merged_keys",
        lambda *arguments: read_players.extend(arguments[2]) or combining.compute_merged_keys(*arguments),
    )
    merged_board.record_play("new", 8)
    compute.compute_merge(merge_id)
    assert sorted(read_players) == ["a", "new"]
    assert list_merged_rows(merged_board) == [
        (1, "Cheat", 9),
        (2, "new", 8),
        (3, "Gone", 7),
        (4, "Rude", 5),
        (5, "A", 2),
    ]


@pytest.mark.parametrize("weights", [[1, 1], [3]])
def test_superseded_run_stops_writing(merged_board, monkeypatch, weights):
    def run_newer_computation():
        merged_board.record_play("a", 99)
        merged_board("PATCH", "/merges/m", {"weights": weights}).expect_status(200)
        refresh_merge(merged_board)

    actions = [run_newer_computation]
    patch_before_write(monkeypatch, lambda: actions and actions.pop()())
    refresh_merge(merged_board)
    assert [score for _, _, score in list_merged_rows(merged_board)] == [weights[0] * score for score in (100, 9, 7, 5)]


@pytest.mark.slow
@pytest.mark.database
def test_both_results_follow_random_plays_and_moderation(api, clock, merged_board):
    rng, merge_id, ids = random.Random(5), Merge.objects.get().pk, []
    for step in range(25):
        player = f"p{rng.randrange(5)}"
        ids.append(f"random-{step}")
        merged_board.record_play(player, rng.randint(-5, 9), id=ids[-1])
        if (action := rng.randrange(6)) == 0:
            merged_board(
                "PATCH", f"/plays/{rng.choice(ids)}", {"voided": rng.random() < 0.7, "reason": "x"}
            ).expect_status(200)
        elif action < 3:
            api("PATCH", f"/players/{player}", {"hidden": rng.random() < 0.5, "name": f"Name {step}"}).expect_status(
                200
            )
        compute.compute_merge(merge_id)
        assert merged_board.get("/entries", period=MERGE_PERIOD)["entries"] == merged_board.get("/entries")["entries"]
