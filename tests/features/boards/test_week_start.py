"""The board rule `week_starts_on`."""

import pytest

from rankings.rules.periods import WEEKDAYS


@pytest.mark.parametrize(("offset", "weekday"), list(enumerate(WEEKDAYS)))
def test_a_week_is_named_for_the_iso_week_of_its_first_day(api, offset, weekday):
    board = api.create_board(periods=["week"], week_starts_on=weekday)
    # 2020-W53 runs from Monday 28 December.
    first_day = f"2020-12-{28 + offset}" if offset < 4 else f"2021-01-0{offset - 3}"
    assert board.get("/entries", period="2020-W53")["starts_at"] == f"{first_day}T00:00:00Z"
    for time_of_day, week in [("00:00:00+00:01", "2020-W53"), ("00:00:00Z", "2021-W01")]:
        assert board.record_play("ana", 1, f"2021-01-{4 + offset:02}T{time_of_day}")["results"][0]["period"] == week


def test_changing_week_start_rebuilds_only_weeks_and_is_rejected_once_they_have_awards(api):
    board = api.create_board(periods=["week", "day"], tiers=[{"name": "gold", "top": 1}])
    board.record_play("saturday", 1, "2026-01-10T12:00:00Z")
    board.record_play("sunday", 1, "2026-01-11T12:00:00Z")
    day_generation = board.snapshot.layout.get_generation("2026-01-10")
    board("PATCH", "", {"week_starts_on": "sunday"}).expect_status(200)
    assert [board.list_rows(period=f"2026-W0{n}") for n in (1, 2)] == [[(1, "saturday", 1)], [(1, "sunday", 1)]]
    assert board.snapshot.layout.get_generation("2026-01-10") == day_generation
    board("POST", "/awards/finalize", period="2026-W02").expect_status(200)
    assert board("PATCH", "", {"week_starts_on": "monday"}).expect_status(409).json["code"] == "has_awards"
    board("PATCH", "", {"week_starts_on": "sunday", "name": "Still Sunday"}).expect_status(200)
