"""Idempotent claims, and the manual's example code for paying an award exactly once."""

import itertools
import re
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
from django.db.models import Q

from rankings.auth.keys import create_key
from rankings.models import Award, Board, Claim
from rankings.rules.awards import AwardIds
from tests.features.awards.conftest import THEN, WEEK, claim_award, finalize_period, list_awards

MANUAL = Path(__file__).parents[3] / "docs/awards.md"


def test_award_id_is_stable():
    assert (
        AwardIds.for_period("0123456789abcdef", "2026-W02", "").derive_id("country:JP", "山")
        == "fb36d296d7687051dc8e63b616e80650"
    )


def test_claim_is_immutable(api, podium):
    _, silver = list_awards(podium)
    claimed = claim_award(api, silver).expect_status(200).json["claim"]
    assert (claimed["id"], claimed["tier"], claimed["reward"]) == ("first", "silver", {"gems": 50})
    assert claim_award(api, silver, "second").expect_status(409).json["code"] == "already_claimed"
    podium.record_play("bo", 99, THEN)
    finalize_period(podium, top_ups="none")
    retried = claim_award(api, silver).expect_status(200).json
    assert (retried["tier"], retried["claim"]) == ("gold", claimed)
    assert list_awards(podium)[0] == retried
    podium.record_plays([("cy", 999), ("di", 999)], THEN)
    finalize_period(podium)
    assert claim_award(api, silver).expect_status(200).json == silver | {"claim": claimed}


def test_hidden_players_award_accepts_only_a_retried_claim(api, podium):
    gold, silver = list_awards(podium)
    claimed = claim_award(api, gold).expect_status(200).json
    for player in ("ana", "bo"):
        api("PATCH", f"/players/{player}", {"hidden": True}).expect_status(200)
    assert claim_award(api, gold).expect_status(200).json == claimed
    assert claim_award(api, silver).expect_status(404).json["code"] == "no_such_award"
    api("PATCH", "/players/bo", {"hidden": False}).expect_status(200)
    claim_award(api, silver).expect_status(200)


def test_claims_survive_season_deletion_and_a_new_season_has_new_ids(api, podium):
    times = (THEN, "2026-02-01T00:00:00Z")
    season = api.create_season(podium, *times, slug="s")
    finalize_period(podium, season)
    gold = list_awards(podium, season)[0]
    claimed = claim_award(api, gold).expect_status(200).json
    api("PATCH", "/seasons/s", {"boards": []}, delete_awards="true").expect_status(200)
    api("PATCH", "/seasons/s", {"boards": [podium.slug]}).expect_status(200)
    finalize_period(podium, season)
    assert list_awards(podium, season)[0] == claimed
    api("DELETE", "/seasons/s", delete_awards="true").expect_status(204)
    assert claim_award(api, gold).expect_status(200).json == claimed
    podium.record_play("ana", 1, times[1])
    finalize_period(podium, api.create_season(podium, times[1], "2026-03-01T00:00:00Z", slug="s"))
    new_award = list_awards(podium, season)[0]
    assert (new_award["id"] == gold["id"], new_award["claim"]) == (False, None)


def test_erasure_redacts_a_claim(api, podium):
    gold, _ = list_awards(podium)
    claim_award(api, gold, "pay-ana").expect_status(200)
    exported = api("GET", "/player-data/ana").expect_status(200).json
    assert ([award["id"] for award in exported["awards"]], exported["claims"][0]["claim"]["id"]) == (
        [gold["id"]],
        "pay-ana",
    )
    api("DELETE", "/players/ana").expect_status(204)
    assert not Award.objects.filter(Q(player="ana") | Q(public_id=gold["id"])).exists()
    nonempty_fields = {name for name, value in Claim.objects.values().get().items() if value}
    assert nonempty_fields == {"award_id", "board_id", "erased_digest"}
    retry = claim_award(api, gold, "pay-ana").expect_status(200).json
    assert (retry["erased"], retry["claim"]["reward"]) == (True, None)
    podium.record_play("ana", 99, THEN)
    finalize_period(podium)
    assert list_awards(podium)[0]["claim"] == {"id": None, "at": None, "tier": None, "reward": None}
    claim_award(api, gold, "again").expect_status(409)


def test_claims_require_a_key_that_can_access_the_board(api, podium):
    gold, _ = list_awards(podium)
    restricted_key = create_key("outsider", "write", Board.objects.filter(slug=api.create_board().slug))[1]
    read_key = create_key("reader", "read")[1]
    assert [claim_award(api, gold, key=key).status for key in (None, read_key, restricted_key)] == [401, 403, 403]
    listed = [
        podium("GET", "/awards", period=WEEK, key=key).json["awards"][0] for key in (None, restricted_key, read_key)
    ]
    assert ["claim" in award for award in listed] == [False, False, True]
    api("GET", "/awards", player="ana", key=None).expect_status(401)
    assert api("GET", "/awards", player="ana", key=restricted_key).expect_status(200).json["awards"] == []
    for body in ({}, {"claim_id": ""}, {"claim_id": "x" * 129}, {"claim_id": "a\0"}):
        api("POST", f"/awards/{gold['id']}/claim", body).expect_status(400)
    for unknown_id in ("0" * 32, "%00", "gold"):
        claim_award(api, {"id": unknown_id}).expect_status(404)
    assert not Claim.objects.exists()


class Crash(BaseException):
    pass


def create_crash_tracer(step):
    """Returns a trace function that raises Crash before the example's line event number `step`."""
    steps = itertools.count()

    def trace_line(frame, event, _):
        if frame.f_code.co_filename != str(MANUAL):
            return None
        if event == "line" and next(steps) == step:
            raise Crash
        return trace_line

    return trace_line


@pytest.mark.slow
def test_manual_example_pays_once_after_a_crash_at_any_line(api, nations, http, tmp_path):
    example = {}
    exec(compile(re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[1], MANUAL, "exec"), example)
    finalize_period(nations)
    headers = {"Authorization": f"Bearer {api.key}"}
    client = httpx.Client(transport=http._transport, base_url="http://localhost/api/v1", headers=headers)

    def run_payer(path, trace_line=None):
        """Returns the wallet rows, or None after a crash. Closing rolls back an open transaction, as SIGKILL would."""
        with closing(sqlite3.connect(path)) as db, suppress(Crash):
            db.executescript("PRAGMA synchronous = OFF;" + example["SCHEMA"])
            previous_tracer = sys.gettrace()
            sys.settrace(trace_line)
            try:
                example["pay"](client, db, "a")
            finally:
                sys.settrace(previous_tracer)
            return db.execute("SELECT * FROM wallet").fetchall()
        return None

    for step in itertools.count():
        Claim.objects.all().delete()
        database_path = tmp_path / f"{step}.db"
        if run_payer(database_path, create_crash_tracer(step)) is not None:
            break
        assert run_payer(database_path) == [("a", 507)], step
    assert step > 30
    assert run_payer(tmp_path / "another-payer.db") == []
    Claim.objects.all().delete()  # simulates restoring an earlier backup
    assert run_payer(database_path) == [("a", 507)]
