"""Checks that the current code reads and updates the data that each release stored.

The tests that compare come first. Each later test changes a separate part of the install.
"""

import csv
import io
import json
import re
from datetime import UTC, datetime

import httpx
import pytest
from standardwebhooks import Webhook

from tests.admin_client import FormValues
from tests.fixtures import Api, BoardApi
from tests.servers import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def api(install):
    return Api(install.stack.http, install.before["keys"]["admin"])


def open_admin_client(install, group):
    cookies = {"sessionid": install.before["sessions"][group]}
    return httpx.Client(base_url=f"{install.stack.url}/admin/", cookies=cookies, trust_env=False, timeout=30)


def read_json(api, path):
    """Returns the JSON at `path`, retrying while a pending job makes it a 503."""

    def get_response():
        response = api.client.get(f"/api/v1{path}", headers={"Authorization": f"Bearer {api.key}"})
        return response.status_code != 503 and [response]

    (response,) = wait_until(get_response)
    assert response.status_code == 200, f"{path}: {response.text}"
    return response.json()


def drop_new_fields(now, before):
    """Drops the fields that the release did not have."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {name: drop_new_fields(now[name], before[name]) for name in before if name in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return [drop_new_fields(*pair) for pair in zip(now, before, strict=True)]
    return now


def drop_fields(reply, *names):
    if isinstance(reply, dict):
        return {name: drop_fields(value, *names) for name, value in reply.items() if name not in names}
    return [drop_fields(item, *names) for item in reply] if isinstance(reply, list) else reply


def normalize_reply(path, reply):
    """Drops what CHANGELOG.md lists as changed, and the timestamps of recomputed results."""
    if re.search("segment=|of=teams|merge", path):
        return drop_fields(reply, "tier", "computed_at")
    if path == "/boards/shadowed":
        return drop_fields(reply, "tiers")
    if path.startswith("/player-data/"):  # the release gave standings in whatever order the database found them
        boards = [board | {"standings": sorted(board["standings"], key=str)} for board in reply["boards"]]
        return reply | {"boards": boards}
    return reply


def get_scores(board, **query):
    return {player: score for _, player, score in board.list_rows(**query)}


class UpgradeChecks:
    """Checks of the data in release_data.py. pytest runs them before a subclass's own."""

    def test_api_replies_are_unchanged(self, install, api):
        for path, before in install.before["replies"].items():
            assert normalize_reply(path, drop_new_fields(read_json(api, path), before)) == normalize_reply(
                path, before
            ), path

    def test_command_outputs_are_unchanged(self, install):
        for line, before in install.before["outputs"].items():
            now = install.stack.run(*line.split()).stdout
            if line.startswith("export"):
                now, before = (list(csv.DictReader(io.StringIO(text))) for text in (now, before))
                assert before and drop_new_fields(now, before) == before, line
            else:
                rows = re.compile(r"^ +\d+ .*\.csv$", re.MULTILINE)
                assert len(rows.findall(before)) >= 6
                assert [row.split() for row in rows.findall(now)] == [row.split() for row in rows.findall(before)]

    def test_keys_and_view_tokens_keep_their_access(self, install, api):
        keys, tokens = install.before["keys"], install.before["view_tokens"]
        statuses = {name: api("GET", "/boards/trial/entries", key=key).status for name, key in keys.items()}
        assert statuses == {"admin": 200, "read": 200, "tied": 403, "expired": 401, "revoked": 401}
        api("GET", "/boards/arena/plays", key=keys["tied"]).expect_status(200)
        BoardApi(api, "trial").send_play("ana", 1, key=keys["read"]).expect_status(403)
        pages = {name: api.client.get("/boards/trial/", params={"view": token}) for name, token in tokens.items()}
        assert {name: page.status_code for name, page in pages.items()} == {"valid": 200, "revoked": 404}

    def test_staff_users_stay_logged_in_and_keep_their_permissions(self, install):
        script = (
            "import json; print(json.dumps({u.username: list(u.get_all_permissions()) for u in User.objects.all()}))"
        )
        script = f"from django.contrib.auth.models import User; {script}"
        now = json.loads(install.stack.run("shell", "--no-imports", "-c", script).stdout)
        for group, before in install.before["permissions"].items():
            assert set(before) <= set(now[group]), group
        assert now["own"] == ["rankings.view_webhook"]
        assert all(".view_" in permission for permission in now["viewer"])
        with open_admin_client(install, "viewer") as viewer:
            assert viewer.get("rankings/webhook/").status_code == 403
        with open_admin_client(install, "manager") as manager:
            lists = set(re.findall(r'href="/admin/(\w+/\w+/)"', manager.get("").text))
            assert {"rankings/awardlist/", "rankings/import/", "rankings/moderation/"} <= lists
            for path in lists:
                listed = manager.get(path)
                assert listed.status_code == 200, path
                for row in re.findall(rf'href="/admin/({path}[^/"]+/change/)', listed.text)[:12]:
                    assert manager.get(row).status_code == 200, row

    def test_a_retry_is_a_duplicate_and_new_plays_add_up(self, api):
        arena = BoardApi(api, "arena")
        before = get_scores(arena)
        retry = arena.send_play("ana", 3, id="retried", segments={"country": "JP"}, team="team-0").expect_status(200)
        assert retry.json["duplicate"]
        arena.send_play("ana", 4, id="retried").expect_status(409)
        arena.send_play("gone", 75, "2024-01-03T12:00:00Z", id="old-6").expect_status(200, 409)
        arena.record_plays([("ana", 10), ("cheat", 10)])
        assert get_scores(arena) == before | {"ana": before["ana"] + 10}
        arena("PATCH", "/plays/old-1", {"voided": False, "reason": "No glitch"}).expect_status(200)
        api("PATCH", "/players/cheat", {"hidden": False}).expect_status(200)
        assert get_scores(arena) == before | {"ana": before["ana"] + 110, "cheat": 80 + 50 + 10}

    def test_a_merge_follows_new_plays(self, api):
        arena = BoardApi(api, "arena")
        read_json(api, "/boards/arena/entries?period=merge:form")
        before = get_scores(arena, period="merge:form")["ben"]
        arena.record_play("ben", 10, "2024-01-03T12:00:00Z")
        arena("POST", "/merges/form/refresh").expect_status(202)
        wait_until(lambda: get_scores(arena, period="merge:form")["ben"] == before + 5)

    def test_a_pending_upload_is_imported(self, install, api):
        with open_admin_client(install, "manager") as manager:
            path = "rankings/import/6/preview/"
            assert manager.post(path, data=FormValues(manager.get(path).text).values | {"start": "Import"}).is_redirect
        wait_until(lambda: get_scores(BoardApi(api, "uploads")) == {"ana": 7})

    def test_an_interrupted_import_is_finished_and_undone_as_one(self, install, api):
        board = BoardApi(api, "halted")
        assert len(board.list_rows()) == 4
        install.stack.run("import_plays", "halted", "interrupted.csv")
        assert get_scores(board) == {f"p{number}": number for number in range(1, 13)}
        install.stack.run("undo_import", 5)
        assert board.list_rows() == []

    def test_old_imports_are_undone_and_restored(self, install, api):
        board = BoardApi(api, "files")
        assert get_scores(board) == {"ana": 10, "ben": 20, "dee": 1, "eli": 4}
        install.stack.run("import_plays", "files", "replaced.csv")
        assert get_scores(board) == {"ana": 10, "ben": 20, "dee": 1, "eli": 4}
        for number in (1, 4):
            install.stack.run("undo_import", number)
        install.stack.run("import_plays", "files", "undone.csv")
        assert get_scores(board) == {"cy": 300, "dee": 1, "eli": 2}

    def test_an_unfinished_rebuild_is_finished(self, api):
        wait_until(lambda: not read_json(api, "/boards/refolding/entries").get("refolding"))
        assert get_scores(BoardApi(api, "refolding")) == {f"r{number}": number + 10 for number in range(10)}

    def test_a_deleted_boards_slug_starts_empty(self, api):
        assert api.create_board(slug="deleted").list_rows() == []

    def test_a_pending_webhook_is_sent_and_an_ended_season_is_finalized(self, install, api, receiver):
        signer = Webhook(install.before["replies"]["/webhooks"]["webhooks"][0]["secret"])

        def get_announced_periods():
            return {signer.verify(body, headers)["data"]["period"] for body, headers in list(receiver.messages)}

        wait_until(lambda: get_announced_periods() >= {"2024-W02", "season:closing"})
        awards = read_json(api, "/boards/closing/awards?period=season:closing")["awards"]
        assert [(award["player"], award["tier"]) for award in awards] == [("ben", "Gold")]
        assert awards[0]["claim"] is None

    def test_the_log_the_standings_and_redis_agree(self, install):
        wait_until(lambda: "being replayed" not in install.stack.run("verify", check=False).stdout)
        assert "arena: the log, the standings and Redis agree" in install.stack.run("verify").stdout
        assert "Traceback" not in install.stack.log


class TestUpgradeFrom010(UpgradeChecks):
    version = "0.1.0"
    empty_tables = []

    def test_awards_finalized_before_the_upgrade_cannot_be_paid_again(self, api):
        awards = read_json(api, "/boards/arena/awards?period=2024-W01")["awards"]
        assert {award["claim"]["id"] for award in awards} == {"legacy"}
        again = api("POST", f"/awards/{awards[0]['id']}/claim", {"claim_id": "again"}).expect_status(409)
        assert again.json["code"] == "already_claimed"

    def test_only_the_shadowed_tier_is_removed(self, install, api):
        bronze, _gold = install.before["replies"]["/boards/shadowed"]["tiers"]
        assert read_json(api, "/boards/shadowed")["tiers"] == [bronze]

    def test_a_hidden_players_standing_is_rebuilt_from_the_log(self, install, api):
        def has_finished_rebuilds():
            script = "from rankings.models import Rebuild; print(Rebuild.objects.count())"
            return install.stack.run("shell", "--no-imports", "-c", script).stdout.strip() == "0"

        wait_until(has_finished_rebuilds)
        assert BoardApi(api, "hidden").record_play("bot", 1)["results"][0]["score"] == 31

    def test_a_late_play_is_ordered_among_converted_plays(self, api):
        board = BoardApi(api, "late")
        board.record_play("ana", 3, "2024-01-05T00:00:00Z")
        entry = board.get_entry("ana")
        assert (entry["score"], entry["achieved_at"][:10]) == (2, "2024-01-07")

    def test_a_board_with_a_shadowed_tier_still_works(self, api):
        board = BoardApi(api, "shadowed")
        board.record_play("ben", 150)
        board("PATCH", "", {"name": "Renamed"}).expect_status(200)
        assert get_scores(board) == {"ana": 2000, "ben": 150}

    def test_awards_that_were_finalized_count_as_claimed_in_later_revisions_too(self, api):
        arena = BoardApi(api, "arena")
        finalized = arena.get("/awards", period="season:winter")["awards"]
        assert finalized and all(award["claim"]["id"] == "legacy" for award in finalized)
        assert [(a["claim"]["tier"], a["claim"]["reward"]) for a in finalized] == [
            (a["tier"], a["reward"]) for a in finalized
        ]
        api("POST", f"/awards/{finalized[0]['id']}/claim", {"claim_id": "new"}).expect_status(409)
        api("PATCH", "/seasons/winter", {"tiers": [{"name": "All", "top_percent": 100}]}).expect_status(200)
        arena("POST", "/awards/finalize", period="season:winter", tiers="current", top_ups="none").expect_status(200)
        revised = arena.get("/awards", period="season:winter")["awards"]
        assert {award["id"] for award in revised if award["claim"]} == {award["id"] for award in finalized}
        assert len(revised) > len(finalized)


class TestUpgradeFrom020(UpgradeChecks):
    version = "0.2.0"
    empty_tables = ["PendingName", "LinkEntry", "SentForm"]  # These hold only short-lived rows.

    def test_tokens_keep_their_players(self, install, api):
        replies = {role: api("GET", "/me", key=guest["token"]) for role, guest in install.before["guests"].items()}
        assert replies["held"].json["player"] == install.before["guests"]["held"]["player"]
        assert replies["merged"].json["player"] == "account"
        replies["revoked"].expect_status(401)
        assert api("POST", "/tokens", {"name": "troll"}, key=None).expect_status(400).json["code"] == "name_refused"

    def test_a_held_play_can_be_approved_with_its_replay(self, install, api):
        board, player = BoardApi(api, "arcade"), install.before["guests"]["held"]["player"]
        (play,) = board.get("/plays", held="true")["plays"]
        board("PATCH", f"/plays/{play['id']}", {"held": False}).expect_status(200)
        assert board.list_rows()[0] == (1, player, 150)
        assert board("GET", f"/replays/{player}").expect_status(200).text == "run"

    def test_a_play_sent_while_hidden_is_reviewed_after_unhiding(self, install, api):
        board, player = BoardApi(api, "arcade"), install.before["guests"]["hidden"]["player"]
        api("PATCH", f"/players/{player}", {"hidden": False}).expect_status(200)
        assert player not in get_scores(board)
        assert [play["score"] for play in board.get("/plays", held="true")["plays"]] == [999]

    def test_a_claimed_award_is_topped_up(self, api):
        api("PATCH", "/players/doped", {"hidden": True}).expect_status(200)
        BoardApi(api, "prizes")("POST", "/awards/finalize", period="2024-W01", top_ups="difference").expect_status(200)
        awards = api("GET", "/awards", player="honest", claimed="false").expect_status(200).json["awards"]
        assert [award["reward"] for award in awards] == [{"gems": 400}]

    def test_an_openskill_draw_is_rated_again(self, api):
        board = BoardApi(api, "skill-draw")
        wait_until(lambda: list(get_scores(board)) == ["s1", "s2", "s3", "s4", "s5"])
        assert get_scores(board)["s2"] == get_scores(board)["s3"]

    def test_an_unfinished_rating_recomputation_is_finished(self, api):
        wait_until(lambda: get_scores(BoardApi(api, "rerating")) == {"ben": 1501, "ana": 1499})

    def test_a_scorekeeper_link_still_opens(self, install, api):
        assert (
            api.client.get("/scorekeeper/", params={"token": install.before["scorekeeper_secret"]}).status_code == 200
        )

    def test_erasure_redacts_a_match_that_was_corrected_before_the_upgrade(self, api):
        api("DELETE", "/players/mistyped").expect_status(204)
        assert "mistyped" not in api("GET", "/boards/table/matches").text + api("GET", "/moderation").text
        assert get_scores(BoardApi(api, "table")) == {"ash": 3, "elm": 0}

    def test_overlapping_imports_keep_a_shared_play_and_exclude_an_erased_player(self, install, api):
        board = BoardApi(api, "overlap")
        (install.stack.directory / "later.csv").write_text("id,player,score\no4,forgotten,4\no5,lee,1\n")
        install.stack.run("import_plays", "overlap", "later.csv")
        install.stack.run("undo_import", 7)
        assert get_scores(board) == {"kay": 1, "lee": 4}

    def test_a_promotion_applies_to_the_next_season(self, api):
        board = BoardApi(api, "cohorts")
        api.create_season(board, datetime.now(UTC).isoformat(), "2900-01-01T00:00:00Z")
        board.record_plays([("c0", 1), ("c2", 1)])
        assert [board.get(f"/league/{player}")["division"] for player in ("c0", "c2")] == ["bronze", "silver"]
