from importlib import import_module
from types import SimpleNamespace

from django.db import connection

from rankings.engine.verify import find_differences
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.rebuild import rebuild_board
from rankings.models import Ranking, Segment, Standing
from tests.fixtures import get_migration_apps, list_redis_keys, reset_process_state


def list_members(board, team="wolves", **query):
    return [(e["rank"], e["player"], e["score"]) for e in board.get(f"/teams/{team}", **query)["entries"]]


def create_team_board(api, **rules):
    board = api.create_board(**rules)
    board.record_play("ana", 40, "2026-01-05T12:00:00Z", team="wolves")
    for player, score, team in [("ana", 5, "wolves"), ("ben", 7, "wolves"), ("ana", 50, "a/b"), ("cy", 9, None)]:
        board.record_play(player, score, team=team, id=f"{player}-{score}")
    return board


def test_members_are_ranked_by_their_plays_for_the_team_in_the_period(api):
    board = create_team_board(api, teams=True, tiers=[{"name": "gold", "top": 1}])
    assert list_members(board) == [(1, "ana", 45), (2, "ben", 7)]
    assert list_members(board, period="week") == [(1, "ben", 7), (2, "ana", 5)]
    assert (list_members(board, "a%2Fb"), list_members(board, "nobody")) == ([(1, "ana", 50)], [])
    page = board.get("/teams/wolves", offset=1, limit=1)
    assert (page["total"], [entry["player"] for entry in page["entries"]]) == (2, ["ben"])
    assert board.get_entry("ana", segment="team:wolves")["tier"] is None
    assert not Segment.objects.exists()
    board("GET", "/teams/wolves", key=None).expect_status(401)


def test_moderation_updates_member_rankings(api):
    board = create_team_board(api, teams=True)
    board("PATCH", "/plays/ben-7", {"score": 70, "reason": "typo"}).expect_status(200)
    assert list_members(board) == [(1, "ben", 70), (2, "ana", 45)]
    api("PATCH", "/players/ben", {"hidden": True}).expect_status(200)
    board.record_play("ben", 1, team="wolves")
    assert list_members(board) == [(1, "ana", 45)]
    api("PATCH", "/players/ben", {"hidden": False, "name": "Ben"}).expect_status(200)
    assert [(e["name"], e["score"]) for e in board.get("/teams/wolves")["entries"]] == [("Ben", 71), ("ana", 45)]
    exported = api("GET", "/player-data/ben").expect_status(200).json["boards"][0]["teams"]
    assert {"period": "all", "team": "wolves", "score": 71} in exported
    api("DELETE", "/players/ben").expect_status(204)
    assert (list_members(board), Standing.objects.filter(entrant="ben").count()) == ([(1, "ana", 45)], 0)


def test_enabling_teams_builds_member_rankings_and_disabling_drops_them(api, work):
    board = create_team_board(api)
    assert board("GET", "/teams/wolves").expect_status(400).json["field"] == "team"
    board("PATCH", "", {"teams": True}).expect_status(200)
    assert list_members(board) == [(1, "ana", 45), (2, "ben", 7)]
    board("PATCH", "", {"teams": False}).expect_status(200)
    work()
    assert (Ranking.objects.exclude(scope="").count(), list_redis_keys("*team*")) == (0, [])


def test_verify_detects_a_missing_member_and_rebuild_restores_it(api):
    board = create_team_board(api, teams=True)
    Standing.objects.filter(entrant="ben", ranking__scope="team:wolves", ranking__period="all").delete()
    assert any(
        "all team:wolves: 'ben' has no standing" in difference for difference in find_differences(board.snapshot)
    )
    rebuild_board(board.snapshot.id)
    reset_process_state()
    assert (list_members(board), list(find_differences(board.snapshot))) == ([(1, "ana", 45), (2, "ben", 7)], [])


def test_upgrade_builds_member_rankings_while_accepting_plays(api, work):
    board = create_team_board(api, teams=True, public=True)
    Standing.objects.filter(ranking__scope__startswith="team:").delete()
    Ranking.objects.filter(scope__startswith="team:").delete()
    with open_board_transaction(board.snapshot.id) as board_tx:
        migration = import_module("rankings.migrations.0011_history_and_team_members")
        apps = get_migration_apps("0015_format_3_data")
        migration.count_team_members(apps, SimpleNamespace(connection=connection))
        board_tx.bump_revision()
    reset_process_state()
    assert board("GET", "/teams/wolves").expect_status(503).json["code"] == "refolding"
    assert "refolding" not in board.get("/entries", of="teams")
    assert api.client.get(f"/boards/{board.slug}/players/wolves?of=teams").status_code == 200
    assert board.record_play("ben", 1, team="wolves")["results"][0]["score"] == 8
    work()
    assert (list_members(board), list(find_differences(board.snapshot))) == ([(1, "ana", 45), (2, "ben", 8)], [])
