"""After an erasure, no table and no Redis key contains the player's ids or names."""

import hashlib

import pytest
from django.db import connection

from rankings.audit import Moderator
from rankings.engine.verify import find_differences
from rankings.engine.write import rebuild
from rankings.engine.write.batch_sizing import BatchSizer
from rankings.features.leagues.division_moves import move_player
from rankings.models import Rebuild
from tests.features.moderation.test_moderation import dump_sql_and_redis

NAMES = ("Quillon Vex", "Zarnoth", "Oxbrell")
FINISHED_DAY = "2026-01-05T12:00:00Z"


def find_tables_containing(text):
    """Searches every table of the database, whether or not it has a model, ignoring letter case."""
    tables = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            cells = [bytes(cell) if isinstance(cell, memoryview) else cell for row in cursor.fetchall() for cell in row]
            if text.lower() in repr(cells).lower():
                tables.append(table)
    return tables


def make_match(match_id, winner, loser, **fields):
    return {"id": match_id, "sides": make_sides(winner, loser)} | fields


def make_sides(winner, loser):
    return [{"players": [winner], "place": 1}, {"players": [loser], "place": 2}]


def create_history(api, load, work, player, token):
    """Uses every feature that stores a player. Returns the boards."""
    scores = api.create_board(
        periods=["all", "week"],
        tiers=[{"name": "gold", "top": 5, "reward": {"gems": 5}}],
        teams=True,
        segments=["country"],
        finalize_after=None,
    )
    details = {"team": "red", "segments": {"country": "JP"}}
    scores.record_play(player, 9, FINISHED_DAY, id=f"{player}-1", name=NAMES[0], metadata={"by": player}, **details)
    scores.record_play(player, 3, **details)
    scores.record_play("rival", 1, FINISHED_DAY, **details)
    scores("POST", "/merges", {"slug": "form", "period": "week", "weights": [1], "until": "2026-W02"}).expect_status(
        201
    )
    scores("POST", "/awards/finalize", period="2026-W02").expect_status(200)
    award = scores.get("/awards", period="2026-W02")["awards"][0]
    api("POST", f"/awards/{award['id']}/claim", {"claim_id": f"claim-{player}"}).expect_status(200, 201)
    scores("PATCH", f"/plays/{player}-1", {"score": 8, "reason": f"{NAMES[0]} mistyped"}).expect_status(200)

    reviewed = api.create_board(public=True, operator="best", client_plays={"review_top": 3}, keep_replays=3)
    reviewed("POST", "/runs", key=token).expect_status(201)
    reviewed("POST", "/plays", {"id": f"held-{player}", "score": 50, "replay": "AAAA"}, key=token).expect_status(202)

    league = api.create_board(periods=["week"], league={"period": "week", "divisions": ["bronze", "silver"]})
    league.record_play(player, 4)
    move_player(league.snapshot.id, player, "silver", Moderator("tester", "promotion"))

    ladder, corrected = api.create_board(operator="rating"), api.create_board(operator="rating")
    for board in (ladder, corrected):
        metadata = {"white": NAMES[0], "ratings": {player: 1500}, "table": "north"}
        board("POST", "/matches", make_match(f"{player}-v-rival", player, "rival", metadata=metadata)).expect_status(
            201
        )
    ladder("POST", "/voids", {"player": "rival", "period": "all", "reason": f"Alt of {player.upper()}"}).expect_status(
        200
    )
    correction = {"sides": make_sides("other", "rival"), "reason": f"Not {player}"}
    corrected("PATCH", f"/matches/{player}-v-rival", correction).expect_status(200)

    imported, imported_matches = api.create_board(), api.create_board(operator="rating")
    load(imported, f"player,name,score\n{player},{NAMES[1]},5\nrival,,1\n", name=f"{player}.csv")
    for loser in (player, "other"):
        rows = f"id,played_at,winner,loser\nfinal-{player},{FINISHED_DAY},rival,{loser}\n"
        load(imported_matches, rows, earlier="replace")

    api("PATCH", f"/players/{player}", {"name": NAMES[2]}).expect_status(200)
    for hidden in (True, False):
        api("PATCH", f"/players/{player}", {"hidden": hidden}).expect_status(200)
    work()
    scores("PATCH", "", {"ties": "shared"}).expect_status(200)
    return [scores, reviewed, league, ladder, corrected, imported, imported_matches]


@pytest.mark.parametrize("by_guest", [False, True])
def test_no_table_contains_an_erased_id_or_name(api, load, work, by_guest):
    api.create_board(public=True, client_plays={})
    guest = api("POST", "/tokens", {}, key=None).expect_status(201).json
    player = guest["player"]
    boards = create_history(api, load, work, player, guest["token"])
    personal_texts = [player, *NAMES, hashlib.sha256(f"kept out:{player}".encode()).hexdigest()[:32]]
    if not by_guest:
        boards[-2].record_play("former-account", 1)
        api("POST", "/player-merges", {"player": "former-account", "into": player}).expect_status(200)
        api("PATCH", "/players/rival", {"name": "Rival", "reason": f"Friend of {NAMES[1]}"}).expect_status(200)
        personal_texts.append("former-account")
    expected_tables = {"journalentry", "claim", "award", "seat", "divisionmove", "hold", "import", "run", "searchterm"}
    assert {f"rankings_{table}" for table in expected_tables} <= set(find_tables_containing(player))

    (api("DELETE", "/me", key=guest["token"]) if by_guest else api("DELETE", f"/players/{player}")).expect_status(204)

    assert {text: tables for text in personal_texts if (tables := find_tables_containing(text))} == {}
    work()
    assert [text for text in personal_texts if text in dump_sql_and_redis()] == []
    assert [difference for board in boards for difference in find_differences(board.snapshot)] == []


def test_a_rebuild_cursor_does_not_keep_an_erased_id(api, work, monkeypatch):
    monkeypatch.setattr(rebuild, "INLINE_REBUILD_LIMIT", 0)
    monkeypatch.setattr(BatchSizer, "get_batch_size", lambda *_: 2)
    board = api.create_board()
    board.record_plays([("ana", 1), ("mk77", 2), ("zoe", 3)])
    board("PATCH", "", {"operator": "best"}).expect_status(200)
    rebuild.rebuild_batch(board.snapshot.id, BatchSizer())
    assert Rebuild.objects.get().after == "mk77"
    api("DELETE", "/players/mk77").expect_status(204)
    assert find_tables_containing("mk77") == []
    work()
    assert (board.list_rows(), Rebuild.objects.count()) == ([(1, "zoe", 3), (2, "ana", 1)], 0)


def test_purging_deleted_boards_leaves_only_the_players_own_rows(api, load, work):
    api.create_board(public=True, client_plays={})
    guest = api("POST", "/tokens", {}, key=None).expect_status(201).json
    for board in create_history(api, load, work, guest["player"], guest["token"]):
        board("DELETE").expect_status(204)
    work()
    expected_tables = {"players_player", "players_knownname", "rankings_playertoken", "rankings_moderation"}
    assert set(find_tables_containing(guest["player"])) == expected_tables


def test_the_export_has_the_fields_of_every_feature_in_a_fixed_order(api, load, work):
    api.create_board(public=True, client_plays={})
    guest = api("POST", "/tokens", {}, key=None).expect_status(201).json
    create_history(api, load, work, guest["player"], guest["token"])
    exported = api("GET", f"/player-data/{guest['player']}").expect_status(200).json
    assert " ".join(exported) == (
        "player merged_ids name earlier_names name_locked hidden boards "
        "awards claims tokens runs refused_plays history moderation"
    )
    assert {" ".join(board) for board in exported["boards"]} == {
        "board plays replays standings teams",
        "board plays league replays standings teams",
        "board plays matches replays standings teams",
    }
