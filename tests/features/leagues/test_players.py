import pytest

from rankings.audit import Moderator
from rankings.engine.verify import find_differences
from rankings.features.leagues.division_moves import move_player
from rankings.models import Moderation
from rankings.models.leagues import Cohort, DivisionMove, Seat
from rankings.rules.cohort_results import unpack_result
from rankings.rules.problems import Problem
from tests.features.leagues.conftest import FIRST, IN_SECOND, IN_THIRD, SECOND, get_seat, get_table, list_divisions


def move_to_division(board, player, division):
    move_player(board.snapshot.id, player, division, Moderator("mod", "Asked for it"))


def merge_players(board, source, target):
    board.api("POST", "/player-merges", {"player": source, "into": target}).expect_status(200)


def test_division_move_applies_only_to_the_next_seat(league, clock):
    board = league({"a": 3, "b": 2})
    move_to_division(board, "b", "gold")
    move_to_division(board, "a", "bronze")
    assert get_table(board, "b") == [(1, "a", "up"), (2, "b", "stay")]
    record = Moderation.objects.get(player="b")
    assert (record.before, record.after, record.reason) == (
        {"division": "bronze"},
        {"division": "gold"},
        "Asked for it",
    )
    clock.set_time(IN_SECOND)
    board.record_plays([("a", 1), ("b", 1)])
    assert list_divisions(board, "ab") == ["bronze", "gold"]
    clock.set_time(IN_THIRD)
    assert list_divisions(board, "ab") == ["silver", "gold"]
    for player, division in (("stranger", "gold"), ("a", "tin")):
        with pytest.raises(Problem):
            move_to_division(board, player, division)


def test_export_includes_seats_and_erasure_deletes_them(api, league, clock):
    board = league({"a": 3, "b": 2, "c": 1})
    clock.set_time(IN_SECOND)
    board.record_plays([("a", 1), ("b", 1), ("c", 1), ("d", 1)])
    move_to_division(board, "b", "gold")
    assert len(get_table(board, "c")) == 3
    (exported,) = api("GET", "/player-data/b").expect_status(200).json["boards"]
    assert exported["league"] == {
        "seats": [
            {"period": SECOND, "division": "bronze", "cohort": 2, "rank": None, "zone": None, "score": None},
            {"period": FIRST, "division": "bronze", "cohort": 1, "rank": 2, "zone": "stay", "score": 2},
        ],
        "moved_to": "gold",
    }
    api("DELETE", "/players/b").expect_status(204)
    assert not (Seat.objects.filter(player="b").exists() or DivisionMove.objects.exists())
    assert [bool(key) for key in unpack_result(Cohort.objects.earliest("pk").result).sort_keys] == [True, False, True]
    assert get_table(board, "a", period=FIRST) == [(1, "a", "up"), (3, "c", "stay")]
    board.record_play("b", 9)
    assert (get_table(board, "c"), get_table(board, "b")) == ([(1, "c", "up"), (2, "d", "stay")], [(1, "b", "up")])
    assert list(find_differences(board.snapshot)) == []


@pytest.mark.parametrize(("source", "target"), [("a", "b"), ("b", "a")])
def test_merging_keeps_the_earlier_seat_and_the_higher_division(league, clock, source, target):
    board = league({"a": 3, "b": 2, "c": 1})
    clock.set_time(IN_SECOND)
    board.record_plays([("b", 1), ("c", 5), ("a", 1)])
    merge_players(board, source, target)
    assert get_table(board, target, period=FIRST) == [(1, target, "up"), (3, "c", "stay")]
    assert (get_seat(board, target)["division"], [entrant for _, entrant, _ in get_table(board, "c")]) == (
        "bronze",
        ["c", target],
    )
    assert not Seat.objects.filter(player=source).exists()
    board.record_play(source, 1)
    assert (
        Seat.objects.filter(league_period__period=SECOND).count() == 2 and list(find_differences(board.snapshot)) == []
    )
    clock.set_time(IN_THIRD)
    assert list_divisions(board, [target]) == ["silver"]


def test_merging_counts_a_promotion_that_has_yet_to_be_settled(league, clock):
    board = league({"b": 2, "a": 3})
    clock.set_time(IN_SECOND)
    merge_players(board, "a", "b")
    assert (get_table(board, "b", period=FIRST), list_divisions(board, "b")) == ([(2, "b", "stay")], ["silver"])
