from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, BrokenBarrierError

import pytest
from django.db import connection

from rankings.audit import Moderator
from rankings.features.imports.erased_ids import clear_erased_ids, find_erased_ids
from rankings.features.players.erasure import erase_player
from rankings.models import Board, Import, Moderation, SearchTerm
from tests.features.players.test_erasure_scan import find_tables_containing, make_match, make_sides


def list_reasons(api, player):
    return [record["reason"] for record in api("GET", "/moderation", player=player).expect_status(200).json["records"]]


def void_plays(board, player, reason):
    board("POST", "/voids", {"player": player, "period": "all", "reason": reason}).expect_status(200)


def test_the_id_and_every_name_are_redacted_in_other_records(api):
    board = api.create_board()
    board.record_play("mk77", 1, name="山田太郎")
    board.record_play("mk77", 1, name="Ａce")
    api("PATCH", "/players/mk77", {"name": "Marta Nowak"}).expect_status(200)
    board.record_play("friend", 1)
    void_plays(board, "friend", "Alt account of mk77 (Marta Nowak, ace), 山田太郎さん")
    api("DELETE", "/players/mk77").expect_status(204)
    assert list_reasons(api, "friend") == ["Alt account of … (…, …), …さん"]


def test_the_name_stays_in_a_record_about_another_player_with_that_name(api):
    board = api.create_board()
    board.record_plays([("u1", 1), ("u2", 1)], name="Alex")
    void_plays(board, "u2", "Alex cheated with player u1")
    api("DELETE", "/players/u1").expect_status(204)
    assert list_reasons(api, "u2") == ["Alex cheated with player …"]


def test_concurrent_erasures_of_players_whose_records_mention_each_other(api):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one writer at a time.")
    for player, other in (("mk77", "zq88"), ("zq88", "mk77")):
        api("PATCH", f"/players/{player}", {"hidden": True, "reason": f"Alt of {other}"}).expect_status(200)
    barrier = Barrier(2)

    def wait_after_update(execute, statement, *args):
        """Without ordered locks, both erasures reach the barrier after updating their own record, and deadlock."""
        result = execute(statement, *args)
        if statement.startswith('UPDATE "rankings_moderation" SET "player"'):
            with suppress(BrokenBarrierError):
                barrier.wait(timeout=0.5)
        return result

    def erase_in_thread(player):
        try:
            with connection.execute_wrapper(wait_after_update):
                erase_player(player, Moderator("tester"))
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(erase_in_thread, ["mk77", "zq88"]))
    assert list(Moderation.objects.values_list("player", "reason")) == [("", "")] * 4


def test_only_files_that_are_named_after_the_player_are_renamed(api):
    own, other = api.create_board(), api.create_board()
    own.record_play("3", 1, name="Final")
    own.record_play("mk77", 1)
    for board in (own, other):
        for file_name in ("round-3.csv", "final.csv", "mk77.csv"):
            Import.objects.create(board=Board.objects.get(slug=board.slug), file_name=file_name, state="done")
    for player in ("3", "mk77"):
        api("DELETE", f"/players/{player}", reason=f"{player} asked").expect_status(204)
    names = list(Import.objects.order_by("pk").values_list("file_name", flat=True))
    assert names == ["round-3.csv", "….csv", "….csv", "round-3.csv", "final.csv", "….csv"]
    assert [record["reason"] for record in api("GET", "/moderation").json["records"]] == ["… asked"] * 2


def test_a_team_with_the_same_id_can_still_be_searched_for(api, work):
    board = api.create_board(teams=True)
    board.record_play("x", 1, name="Xavier", team="x", team_name="Crew")
    work()
    api("DELETE", "/players/x").expect_status(204)
    assert list(SearchTerm.objects.values_list("term", flat=True)) == ["crew"]


@pytest.mark.parametrize(
    ("player", "match_id", "metadata", "keeps_id", "expected_metadata"),
    [
        ("1", "round-12", {"table": 1, "court": "1"}, True, {"table": 1, "court": "1"}),
        ("1", "round-1", {"player": 1, "set": 1}, True, {"player": "…", "set": 1}),
        ("ana", "banana-cup", {"note": "Montana"}, True, {"note": "Montana"}),
        ("ana", "ana-maria-1", {"by": "ana-maria, Ana"}, True, {"by": "ana-maria, …"}),
        ("ana", "ana_v_x", {"elo": {"ana": 1, "ana-maria": 2}}, False, {"elo": {"…": 1, "ana-maria": 2}}),
        ("4711", "m47110", [4711, 47110, "4711", 'a "4711"'], True, ["…", 47110, "…", 'a "…"']),
    ],
)
def test_only_whole_mentions_are_redacted_in_a_shared_match(
    api, player, match_id, metadata, keeps_id, expected_metadata
):
    board = api.create_board(operator="rating")
    match = make_match(match_id, player, "ana-maria", metadata=metadata)
    board("POST", "/matches", match).expect_status(201)
    api("DELETE", f"/players/{player}").expect_status(204)
    assert board("POST", "/matches", match).expect_status(200).json["duplicate"]
    (stored,) = board.get("/matches")["matches"]
    assert (stored["id"] == match_id, stored["metadata"]) == (keeps_id, expected_metadata)


def test_a_retry_of_a_corrected_match_does_not_restore_its_erased_player(api):
    board, match = api.create_board(operator="rating"), make_match("ana-v-mk77", "ana", "mk77")
    board("POST", "/matches", match).expect_status(201)
    board("PATCH", "/matches/ana-v-mk77", {"sides": make_sides("ana", "ben"), "reason": "typo"}).expect_status(200)
    api("DELETE", "/players/mk77").expect_status(204)
    assert board("POST", "/matches", match).expect_status(200).json["duplicate"]
    assert find_tables_containing("mk77") == []
    assert [player for _, player, _ in board.list_rows()] == ["ana", "ben"]


def test_a_board_stores_an_erased_id_until_a_direct_play_or_a_clear(api):
    board, other_board, players = api.create_board(), api.create_board(), {"ana", "ben", "cy"}
    board.record_plays([(player, 1) for player in players])
    for player in players:
        api("DELETE", f"/players/{player}").expect_status(204)
    other_board.record_play("cy", 1)
    assert find_erased_ids(board.snapshot, {*players, "di"}) == players
    assert find_erased_ids(other_board.snapshot, players) == set()
    board.record_play("ana", 2)
    clear_erased_ids(board.snapshot, ["ben"])
    assert find_erased_ids(board.snapshot, players) == {"cy"}
    api("DELETE", "/players/ana").expect_status(204)
    assert find_erased_ids(board.snapshot, players) == {"ana", "cy"}
