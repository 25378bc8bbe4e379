"""Late plays, plays with no time, and hidden players' plays: their results, and how much of the log they read."""

import random
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest
from django.core.management import call_command

from rankings.engine.sql import log
from rankings.engine.verify import find_differences
from rankings.models import Play

NOON = datetime(2090, 1, 9, 12, tzinfo=UTC)


def format_time(seconds):
    return (NOON + timedelta(seconds=seconds)).isoformat()


@pytest.fixture
def plays_read(monkeypatch):
    """Collects the id of each play that is read from the log."""
    play_ids, to_play = [], log.parse_play_row
    monkeypatch.setattr(log, "parse_play_row", lambda rules, row: play_ids.append(row[1]) or to_play(rules, row))
    return play_ids


def record_500_plays(board, player):
    plays = [{"id": n, "player": player, "score": 1, "played_at": format_time(n - 500)} for n in range(500)]
    board("POST", "/plays", plays).expect_status(200)


@pytest.mark.parametrize("operator", ["last", "ratio"])
def test_a_late_play_reads_only_the_plays_that_it_precedes(api, clock, plays_read, operator):
    board = api.create_board(operator=operator)
    record_500_plays(board, "a")
    board.record_play("a", 1, format_time(-3.5), id="late")
    assert sorted(plays_read) == ["497", "498", "499", "late"]
    assert list(find_differences(board.snapshot)) == []


def test_a_hidden_players_play_reads_no_log_and_shows_their_score(api, clock, plays_read):
    board = api.create_board(teams=True, segments=["country"])
    record_500_plays(board, "bot")
    api("PATCH", "/players/bot", {"hidden": True}).expect_status(200)
    plays_read.clear()
    result = board.record_play("bot", 7, id="next", team="t", segments={"country": "JP"})["results"][0]
    assert (result, plays_read) == ({"period": "all", "rank": None, "score": 507, "previous_score": 500}, [])
    assert board.list_rows() == board.list_rows(of="teams") == board.get("/periods")["periods"] == []
    board("PATCH", "/plays/0", {"voided": True, "reason": "test"}).expect_status(200)
    assert board.send_play("bot", 7, id="next").expect_status(200).json["results"][0]["score"] == 506
    api("PATCH", "/players/bot", {"hidden": False}).expect_status(200)
    assert (board.list_rows(), board.list_rows(segment="country:JP")) == ([(1, "bot", 506)], [(1, "bot", 7)])


def test_a_play_with_no_time_counts_after_one_dated_ahead_and_after_the_clock_steps_back(api, clock):
    board = api.create_board(operator="last", periods=["all", "day"])
    board.record_play("ahead", 1, format_time(240))
    board.record_play("ahead", 2)
    clock.set_time("01-10T12:00")
    board.record_play("back", 3)
    clock.set_time("01-09T12:01")
    assert [result["period"] for result in board.record_play("back", 4)["results"]] == ["all", "2090-01-09"]
    for _ in range(2):
        assert board.list_rows() == board.list_rows(period="day") == [(1, "back", 4), (2, "ahead", 2)]
        call_command("rebuild", stdout=StringIO())


def sort_plays(plays):
    """Takes one standing's `plays` in sequence order. Returns sorted (time, sequence number, score, attempts)."""
    rows = []
    for sequence_number, (played_at, has_explicit_time, score, attempts) in enumerate(plays):
        rows.append(
            (
                played_at if has_explicit_time else max([played_at] + [row[0] for row in rows]),
                sequence_number,
                score,
                attempts,
            )
        )
    return sorted(rows)


def aggregate_score(operator, rows):
    scores, attempts = [row[2] for row in rows], sum(row[3] for row in rows)
    if operator == "ratio":
        return sum(scores) / attempts if attempts else None
    return {"last": scores[-1], "best": max(scores), "sum": sum(scores)}[operator]


@pytest.mark.parametrize("operator", ["sum", "best", "last", "ratio"])
@pytest.mark.slow
@pytest.mark.database
def test_achieved_at_matches_the_model_for_any_play_order(api, clock, operator):
    rng, board = random.Random(operator), api.create_board(operator=operator, segments=["side"], decimals=6)
    history = {f"p{n}": [] for n in range(25)}
    for batch_index in range(14):
        plays = [
            {
                "id": f"{batch_index}-{n}",
                "player": rng.choice(list(history)),
                "score": rng.choice([0, 1, 1, 1, 2]),
                "attempts": rng.choice([0, 1, 1, 1]),
                "played_at": rng.choice([None, format_time(rng.randrange(-4, 3) * 100)]),
                "segments": {"side": rng.choice("ab")},
            }
            for n in range(12)
        ]
        board("POST", "/plays", plays).expect_status(200)
        times = dict(Play.objects.values_list("play_id", "played_at"))
        for play in plays:
            history[play["player"]].append((times[play["id"]], play["played_at"], play["score"], play["attempts"]))
        expected = {}
        for player, rows in ((player, sort_plays(plays)) for player, plays in history.items() if plays):
            values = [aggregate_score(operator, rows[: n + 1]) for n in range(len(rows))]
            last_change = max(n for n in range(len(rows)) if n == 0 or values[n] != values[n - 1])
            if values[-1] is not None:
                expected[player] = (pytest.approx(values[-1], abs=1e-6), rows[last_change][0])
        entries = board.get("/entries", limit=100)["entries"]
        assert {e["player"]: (float(e["score"]), datetime.fromisoformat(e["achieved_at"])) for e in entries} == expected
        assert list(find_differences(board.snapshot)) == []
