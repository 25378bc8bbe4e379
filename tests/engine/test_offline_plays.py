"""`age_seconds` on a token's play. The `clock` fixture starts at noon on Monday 2090-01-09."""

import pytest

from rankings.engine.verify import find_differences
from rankings.models import Play, Seat
from rankings.models.log import build_period_filter
from rankings.rules.periods import to_micros
from tests.players import create_guest

HOUR = 3600
CLIENT_PLAYS = {"per_minute": 1000, "allow": ["segments"]}


@pytest.fixture
def board(api, clock):
    clock.set_time("01-10T12:00")
    periods = ["all", "week", "day"]
    return api.create_board(public=True, operator="sum", periods=periods, segments=["land"], client_plays=CLIENT_PLAYS)


def get_scores(board, **query):
    periods = ("all", "week", "day")
    return [[score for _, _, score in board.list_rows(period=period, **query)] for period in periods]


@pytest.mark.parametrize(
    ("age_seconds", "expected"),
    [
        (0, [[7], [7], [7]]),
        (12 * HOUR - 60.5, [[7], [7], [7]]),
        (12 * HOUR + 60, [[7], [7], []]),
        (36 * HOUR + 60, [[7], [], []]),
        (2**31 - 1, [[7], [], []]),
    ],
)
def test_play_counts_only_in_running_periods_that_had_begun(api, board, age_seconds, expected):
    reply = (
        create_guest(api).send_play(board, 7, age_seconds=age_seconds, segments={"land": "JP"}).expect_status(201).json
    )

    assert len(reply["results"]) == sum(map(len, expected))
    assert get_scores(board) == get_scores(board, segment="land:JP") == expected
    assert board.list_rows(period="2090-01-09") == board.list_rows(period="2090-W01") == []
    assert list(find_differences(board.snapshot)) == []
    # The ORM filter selects the same periods as the write path.
    _, *dated_rankings = board.snapshot.list_rankings_at(to_micros(Play.objects.get().played_at))
    counts = [Play.objects.filter(build_period_filter(ranking.period)).count() for ranking in dated_rankings]
    assert counts == [len(scores) for scores in expected[1:]]


def test_age_survives_moderation_merging_and_a_rule_change(api, board, work):
    guest = create_guest(api)
    guest.send_play(board, 1).expect_status(201)
    guest.send_play(board, 10, age_seconds=24 * HOUR).expect_status(201)
    logged = board.get("/plays")["plays"][0]
    assert (logged["age_seconds"], logged["played_at"][:10]) == (24 * HOUR, "2090-01-10")

    board("PATCH", f"/plays/{logged['id']}", {"score": 20, "reason": "test"}).expect_status(200)
    assert get_scores(board) == [[21], [21], [1]]
    for hidden in (True, False):
        api("PATCH", f"/players/{guest.player}", {"hidden": hidden}).expect_status(200)
    assert get_scores(board) == [[21], [21], [1]]
    api("POST", "/player-merges", {"player": guest.player, "into": "ana"}).expect_status(200)
    assert get_scores(board) == [[21], [21], [1]]
    board("PATCH", "", {"operator": "best"}).expect_status(200, 202)
    work()
    assert get_scores(board) == [[20], [20], [1]]
    assert list(find_differences(board.snapshot)) == []


def test_play_older_than_every_period_is_rejected_unless_duplicate(api, clock):
    board = api.create_board(public=True, periods=["day"], client_plays=CLIENT_PLAYS)
    guest = create_guest(api)

    error = guest.send_play(board, 5, id="a", age_seconds=24 * HOUR).expect_status(409).json
    assert (error["code"], error["field"], Play.objects.count()) == ("no_period", "age_seconds", 0)
    first = guest.send_play(board, 5, id="a", age_seconds=5).expect_status(201).json
    assert guest.send_play(board, 5, id="a", age_seconds=24 * HOUR).expect_status(200).json == first | {
        "duplicate": True
    }


def test_play_from_before_a_league_period_gets_no_seat(api, clock):
    league = {"period": "week", "divisions": ["Bronze", "Silver"]}
    board = api.create_board(public=True, periods=["all", "week"], league=league, client_plays=CLIENT_PLAYS)
    guest = create_guest(api)

    guest.send_play(board, 5, age_seconds=24 * HOUR).expect_status(201)
    assert Seat.objects.count() == 0
    guest.send_play(board, 5, age_seconds=HOUR).expect_status(201)
    assert Seat.objects.count() == 1
    assert list(find_differences(board.snapshot)) == []


def test_run_start_dates_the_play_instead_of_its_age(api, clock):
    board = api.create_board(public=True, periods=["day"], client_plays={"max_per_second": 10})
    guest = create_guest(api)
    clock.set_time("01-10T00:10")
    run = guest.start_run(board)
    clock.set_time("01-10T00:40")

    guest.send_play(board, 5, id=run["id"], age_seconds=29 * 60).expect_status(201)
    assert board.list_rows() == [(1, guest.player, 5)]


@pytest.mark.parametrize("age_seconds", [-1, 2**31, "5", True])
def test_invalid_age_is_rejected(api, board, age_seconds):
    assert (
        create_guest(api).send_play(board, 1, age_seconds=age_seconds).expect_status(400).json["field"] == "age_seconds"
    )
