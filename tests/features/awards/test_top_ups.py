"""Top-ups for claimed awards that get a better tier."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from rankings.features.awards import finalization, staleness
from rankings.models import Award, Claim
from rankings.rules.awards import get_top_up_id
from rankings.rules.problems import Invalid
from rankings.rules.tiers import Tier
from rankings.rules.top_ups import Payment, compute_top_up, is_underpaid
from tests.features.awards.conftest import GOLD, SILVER, THEN, WEEK, claim_award, finalize_period, list_awards

BRONZE = {"name": "bronze", "top": 3, "reward": {"gems": 5}}


def list_unclaimed(api, player):
    return api("GET", "/awards", player=player, claimed="false").expect_status(200).json["awards"]


def claim_gems(api, player):
    replies = [claim_award(api, award).expect_status(200).json for award in list_unclaimed(api, player)]
    return [reply["claim"]["reward"]["gems"] for reply in replies]


def merge_players(api, player, into):
    api("POST", "/player-merges", {"player": player, "into": into}).expect_status(200)


def is_stale(board, period=WEEK):
    stale = board.get("/awards", period=period)["stale"]
    assert board.get("/entries", period=period)["stale"] == stale
    return stale


@pytest.fixture
def board(api):
    """A finalized week in which ana has gold, bo silver and cy bronze."""
    board = api.create_board(operator="best", tiers=[GOLD, SILVER, BRONZE], public=True)
    board.record_plays([("ana", 30), ("bo", 20), ("cy", 10)], THEN)
    finalize_period(board)
    return board


@pytest.fixture
def promoted(api, board):
    """bo has claimed silver, and now leads."""
    assert claim_gems(api, "bo") == [50]
    board.record_play("bo", 99, THEN)
    return board


@pytest.mark.parametrize(
    ("claimed", "reward", "expected"),
    [
        ([100], 500, 400),
        ([0.1], 0.3, 0.2),
        ([{"gems": 100}], {"gems": 500, "title": "Champion"}, {"gems": 400, "title": "Champion"}),
        ([{"gems": 100, "xp": 9}, {"gems": 50}], {"gems": 500, "xp": 1, "keys": 2}, {"gems": 350, "xp": 0, "keys": 2}),
        ([{"vip": True}, None], {"vip": True}, {"vip": True}),
        (["Runner-up"], 500, 500),
    ],
)
def test_difference_subtracts_top_level_numbers(claimed, reward, expected):
    payments = [Payment("id", "silver", claimed_reward) for claimed_reward in claimed]
    assert compute_top_up("difference", "id", Tier("gold", reward=reward), payments).reward == expected


@pytest.mark.parametrize(
    ("claimed", "reward"), [(1, [2]), ({"a": 1}, {"a": {"b": 2}}), ({"a": [1]}, {}), (1, {"a": 2})]
)
def test_difference_rejects_rewards_that_it_cannot_subtract(claimed, reward):
    with pytest.raises(Invalid, match="top_ups"):
        compute_top_up("difference", "id", Tier("gold", reward=reward), [Payment("id", "silver", claimed)])


@pytest.mark.parametrize(("reward", "expected"), [(100, False), (None, False), (500, True)])
def test_renamed_tier_is_better_only_with_another_reward(reward, expected):
    assert is_underpaid([Tier("renamed", reward=reward)], 0, "", [Payment("id", "silver", 100)]) == expected


def test_top_up_id_is_stable():
    assert get_top_up_id("fb36d296d7687051dc8e63b616e80650", 1) == "fb36d296b78dd61a4046d0ccaca88587"


@pytest.mark.parametrize(("mode", "expected"), [("difference", [450]), ("full", [500]), ("none", [])])
def test_finalizing_requires_a_mode_and_pays_it_once(api, promoted, mode, expected):
    problem = promoted("POST", "/awards/finalize", period=WEEK).expect_status(409).json
    assert (problem["code"], "1 in all" in problem["detail"]) == ("top_ups_required", True)
    assert (
        finalize_period(promoted, top_ups=mode)["revision"] == finalize_period(promoted, top_ups=mode)["revision"] == 2
    )
    assert (finalize_period(promoted)["revision"], is_stale(promoted)) == (2, False)
    assert claim_gems(api, "bo") == expected
    assert (finalize_period(promoted, top_ups=mode)["revision"], claim_gems(api, "bo")) == (2, [])


def test_top_up_follows_its_award_in_the_list(api, promoted):
    finalize_period(promoted, top_ups="difference")
    award, top_up, *others = list_awards(promoted)
    assert top_up == award | {
        "id": get_top_up_id(award["id"], 1),
        "top_up_of": award["id"],
        "reward": {"gems": 450},
        "full_reward": {"gems": 500},
        "already_claimed": {"gems": 50},
        "claim": None,
    }
    assert [other["player"] for other in others] == ["ana", "cy"]
    staleness.check_lists(promoted.snapshot.id)
    assert not is_stale(promoted)


def test_second_top_up_subtracts_the_first(api, board):
    paid = claim_gems(api, "cy")
    for score in (25, 35):
        board.record_play("cy", score, THEN)
        finalize_period(board, top_ups="difference")
        paid += claim_gems(api, "cy")
    assert paid == [5, 45, 450]
    assert [award["claim"]["reward"]["gems"] for award in list_awards(board, player="cy")] == paid


def test_later_revision_withdraws_an_unclaimed_top_up(api, promoted):
    finalize_period(promoted, top_ups="difference")
    (top_up,) = list_unclaimed(api, "bo")
    promoted.record_play("ana", 100, THEN)
    finalize_period(promoted)
    claim_award(api, top_up).expect_status(404)
    promoted.record_play("bo", 101, THEN)
    finalize_period(promoted, top_ups="difference")
    assert [award["id"] for award in list_unclaimed(api, "bo")] == [top_up["id"]]


def test_top_up_mode_can_be_changed(api, promoted):
    finalize_period(promoted, top_ups="none")
    assert finalize_period(promoted, top_ups="difference")["revision"] == 3
    assert claim_gems(api, "bo") == [450]


def test_claim_during_finalizing_gets_its_top_up(api, board, monkeypatch):
    silver, write_list = list_awards(board)[1], finalization._write_list
    board.record_play("bo", 99, THEN)
    monkeypatch.setattr(
        finalization, "_write_list", lambda *args: claim_award(api, silver).expect_status(200) and write_list(*args)
    )
    finalize_period(board, top_ups="difference")
    assert claim_gems(api, "bo") == [450]


@pytest.mark.parametrize(("player", "into"), [("ana", "bo"), ("bo", "ana")])
def test_merge_that_underpays_is_stale_until_a_mode_is_selected(api, board, player, into):
    assert claim_gems(api, "bo") + claim_gems(api, "cy") == [50, 5]
    merge_players(api, "cy", "bo")
    merge_players(api, player, into)
    assert is_stale(board)
    board("POST", "/awards/finalize", period=WEEK).expect_status(409)
    finalize_period(board, top_ups="difference")
    assert (claim_gems(api, into), is_stale(board)) == ([445], False)


def test_merge_withdraws_a_top_up_that_omits_a_claim(api, promoted):
    claim_gems(api, "cy")
    finalize_period(promoted, top_ups="difference")
    merge_players(api, "cy", "bo")
    assert (list_unclaimed(api, "bo"), is_stale(promoted)) == ([], True)
    finalize_period(promoted, top_ups="difference")
    assert claim_gems(api, "bo") == [445]


def test_merge_into_a_new_id_keeps_the_top_up(api, promoted):
    finalize_period(promoted, top_ups="difference")
    merge_players(api, "bo", "account")
    assert (is_stale(promoted), claim_gems(api, "account")) == (False, [450])
    finalize_period(promoted, top_ups="difference")
    assert claim_gems(api, "account") == []


@pytest.mark.parametrize(("mode", "expected"), [("difference", [450]), ("none", [])])
def test_automatic_revision_that_underpays_is_stale(api, clock, work, mode, expected):
    board = api.create_board(periods=["all"], tiers=[GOLD, SILVER], finalize_after=0)
    season = api.create_season(board, "2090-01-09T00:00:00Z", "2090-01-10T00:00:00Z", slug="s")
    board.record_play("ana", 2)
    board.record_play("bo", 1)
    clock.set_time("01-10T00:01")
    work()
    assert claim_gems(api, "bo") == [50]
    api("PATCH", "/seasons/s", {"ends_at": "2090-01-11T00:00:00Z"}).expect_status(200)
    board.record_play("bo", 9)
    clock.set_time("01-11T00:01")
    work()
    board.record_play("cy", 0, "2090-01-10T12:00:00Z")
    staleness.check_lists(board.snapshot.id)
    assert (is_stale(board, season), claim_gems(api, "bo")) == (True, [])
    board("POST", "/awards/finalize", period=season).expect_status(409)
    finalize_period(board, season, top_ups=mode)
    assert (is_stale(board, season), claim_gems(api, "bo")) == (False, expected)


def test_erasure_removes_top_ups(api, promoted):
    finalize_period(promoted, top_ups="difference")
    (top_up,) = list_unclaimed(api, "bo")
    claim_award(api, top_up).expect_status(200)
    api("DELETE", "/players/bo").expect_status(204)
    assert claim_award(api, top_up).expect_status(200).json["erased"]
    assert not any(model.objects.filter(top_up__isnull=False).exists() for model in (Award, Claim))


@pytest.mark.parametrize(("mode", "expected", "absent"), [("difference", "500", "450"), ("none", "50", "500")])
def test_player_page_shows_the_total_reward(promoted, http, mode, expected, absent):
    finalize_period(promoted, top_ups=mode)
    html = http.get(f"/boards/{promoted.slug}/players/bo").text
    (line,) = re.findall(r"<b>gold</b><small>(.*?)</small>", html)
    assert expected in line and absent not in line


def test_manual_example_pays_every_ranking_and_top_up(api, nations, http):
    example, manual = {}, Path(__file__).parents[3] / "docs/awards.md"
    exec(re.search(r"```python\n(.*?)```", manual.read_text("utf-8"), re.S)[1], example)
    nations("PATCH", "", {"tiers": [GOLD, SILVER, *nations.get("")["tiers"][1:]]}).expect_status(200)
    headers = {"Authorization": f"Bearer {api.key}"}
    client = httpx.Client(transport=http._transport, base_url="http://localhost/api/v1", headers=headers)
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(example["SCHEMA"])
        for _ in range(2):
            finalize_period(nations, top_ups="difference")
            example["pay_everyone"](client, database, nations.slug, WEEK)
            nations.record_play("b", 1000, THEN)
        assert dict(database.execute("SELECT * FROM wallet")) == {"a": 507, "b": 507}
    assert all(award["claim"] for award in list_awards(nations, of="all"))
